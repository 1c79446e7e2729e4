"""How the model stands against its rivals on the lead metric, allowing for their number."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evalcli.analyses.conclusion.evidence import shown_with
from evalcli.analyses.conclusion.finding import Finding
from evalcli.analyses.conclusion.skill import LOOKS_REVERSED
from evalcli.analyses.conclusion.wording import figures
from evalcli.analyses.study import Study
from evalcli.errors import listing
from evalcli.inference.multiplicity import holm
from evalcli.results import BASELINE, LAST_VALUE, Comparison, Estimate, Results
from evalcli.results.numbers import number

# The share of the risk of a false claim that the other metrics may add to the lead metric's.
RISK_ELSEWHERE = 0.2


class _Duel(NamedTuple):
    rival: str
    metric: str
    own: Estimate
    other: Comparison

    @property
    def basis(self) -> str:
        return self.metric + " (unpaired)" * (self.other.paired is False)

    @property
    def figures(self) -> str:
        ours, theirs = figures(self.own, self.other)
        is_hidden = ours == theirs and self.other.verdict != "unclear"
        return f"{ours} against {theirs}" + f" (a gap of {_gap(self):.2g})" * is_hidden


def findings(study: Study, report: Results) -> Iterator[Finding]:
    names = [name for name in report.versus if name not in (BASELINE, LAST_VALUE)]
    # A rival that lacks the lead metric, as one without scores may, meets the task's next.
    metrics = [study.lead.name, *study.task.lead_metrics]
    duels = [duel for name in names for duel in _duels(report, name, metrics)[:1]]
    sure = _beyond_chance(duels, 1 - report.confidence) if len(duels) > 1 else duels
    lost, won = ([d for d in sure if d.other.verdict == way] for way in ("worse", "better"))
    if lost:
        yield Finding("worse_than_rival", _decided("Worse", lost, max(lost, key=_gap)))
    if won:
        yield Finding("better_than_rival", _decided("Better", won, min(won, key=_gap)))
    unclear = [duel for duel in duels if duel not in (*lost, *won)]
    sentences = [_too_close(unclear, len(duels))] if unclear else []
    if apart := [name for name in names if name not in {duel.rival for duel in duels}]:
        sentences.append(f"No verdict on {study.lead.name} against {listing(apart, 3)}.")
    if sentences:
        yield Finding("rival_unclear", " ".join(sentences))
    yield from _ahead_elsewhere(report, won, unclear)
    yield from _reversed(report, names)


def _gap(duel: _Duel) -> float:
    return abs((duel.other.difference or Estimate(0)).value or 0)


def _duels(report: Results, rival: str, metrics: Sequence[str]) -> list[_Duel]:
    """On those of the metrics that have a verdict."""
    versus, own = report.versus[rival], report.quoted
    judged = (name for name in metrics if name in versus and versus[name].verdict)
    return [_Duel(rival, name, own[name], versus[name]) for name in judged]


def _beyond_chance(duels: Sequence[_Duel], risk: float) -> list[_Duel]:
    adjusted = holm([np.nan if d.other.p_value is None else d.other.p_value for d in duels])
    return [duel for duel, p_value in zip(duels, adjusted, strict=True) if p_value < risk]


def _named(duels: Sequence[_Duel]) -> str:
    """Such as "a, b on roc_auc and c on balanced_accuracy"."""
    return " and ".join(
        f"{listing((duel.rival for duel in duels if duel.basis == basis), 3)} on {basis}"
        for basis in dict.fromkeys(duel.basis for duel in duels)
    )


def _decided(how: str, duels: Sequence[_Duel], strongest: _Duel) -> str:
    whose = f" for {listing([strongest.rival])}" if len(duels) > 1 else ""
    return f"{how} than {_named(duels)}: {strongest.figures}{whose}."


def _too_close(duels: Sequence[_Duel], rivals: int) -> str:
    furthest = max(duels, key=_gap)
    allowance = f"Allowing for {rivals:,} rivals, no" if rivals > 1 else "No"
    whose = f" for {listing([furthest.rival])}" if len(duels) > 1 else ""
    sentence = f"{allowance} clear difference from {_named(duels)}: {furthest.figures}{whose}."
    if least := furthest.other.detectable:
        test = "Against it alone, these" if rivals > 1 else "These"
        sentence += f" {test} rows would show a gap of {number(least)} four times in five."
    return sentence


def _ahead_elsewhere(
    report: Results, won: Sequence[_Duel], unclear: Sequence[_Duel]
) -> Iterator[Finding]:
    """Any loss qualifies a win. Beside a draw it is a claim of its own, one among many tests."""

    def others(duel: _Duel) -> list[_Duel]:
        shown = shown_with(report, duel.rival, "worse", "unclear", "better")
        return _duels(report, duel.rival, [name for name in shown if name != duel.metric])

    risk = RISK_ELSEWHERE * (1 - report.confidence)
    found = [other for duel in won for other in others(duel)]
    found += _beyond_chance([other for duel in unclear for other in others(duel)], risk)
    if lost := [duel for duel in found if duel.other.verdict == "worse"]:
        first, *rest = (duel for duel in lost if duel.rival == lost[0].rival)
        more = f", and on {listing((duel.metric for duel in rest), 3)}" if rest else ""
        yield Finding(
            "rival_ahead_elsewhere", f"But worse than {_named([first])} ({first.figures}){more}."
        )


def _reversed(report: Results, rivals: Sequence[str]) -> Iterator[Finding]:
    for rival, _, _, other in (d for name in rivals for d in _duels(report, name, ["roc_auc"])):
        if other.verdict == "better" and (other.value or 0) < LOOKS_REVERSED:
            yield Finding(
                "rival_reversed",
                f"But {listing([rival])} ranks far below chance (ROC AUC {number(other.value)}), "
                "so its scores may be reversed.",
            )
            return
