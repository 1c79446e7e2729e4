"""Whether the model does better than the dummies, which ignore their input."""

from collections.abc import Iterator, Sequence

from evalcli.analyses.conclusion import train
from evalcli.analyses.conclusion.evidence import RANKING, Contest, contests, reported, shown_with
from evalcli.analyses.conclusion.finding import Finding
from evalcli.analyses.conclusion.labels import shift_of
from evalcli.analyses.conclusion.wording import against, dummy_in_words, figures, percents
from evalcli.analyses.study import Study
from evalcli.errors import listing
from evalcli.results import BASELINE, Results
from evalcli.results.numbers import number
from evalcli.summaries.confusion import Counts
from evalcli.summaries.moments import COUNT, WEIGHT, layer

LOOKS_REVERSED = 0.3  # ROC AUC, on too few rows for a verdict
_NOT_BETTER = ("worse", "unclear")


def findings(study: Study, report: Results) -> Iterator[Finding]:
    if not study.dummies:
        yield from _share_right(report)
    elif cause := _one_class(study):
        yield cause
    elif not study.sample.shared(shift_of):  # which has its own sentence
        found = contests(study, report)
        yield from _reversed(study, found) or _against_dummies(study, report, found)


def _share_right(report: Results) -> Iterator[Finding]:
    """All that can be said of a column of right and wrong."""
    own = reported(report, "accuracy").own
    if own.value is not None:
        value, *ends = percents(*(x for x in (own.value, own.low, own.high) if x is not None))
        interval = f" (plausibly {' to '.join(ends)})" if ends else ""
        yield Finding("share_right", f"It is right on {value} of {_whole(report)}{interval}.")


def _whole(report: Results) -> str:
    return "the weight" if "weight" in report.input else "the rows"


def _one_class(study: Study) -> Finding | None:
    if not (study.task.has_positive_class or study.task.is_exclusive):
        return None
    sizes = layer(study.sample.truth, COUNT)[0].round().tolist()
    if study.task.has_positive_class:
        sizes.insert(0, round(layer(study.sample.totals, COUNT)[0]) - sizes[0])
    present = [label for label, size in zip(study.data.labels, sizes, strict=True) if size > 0]
    if len(present) > 1:
        return None
    return Finding(
        "one_class",
        f"The truth holds only one class ({listing(present)}), so these rows cannot show that it "
        "tells two apart.",
    )


def _reversed(study: Study, found: Sequence[Contest]) -> list[Finding]:
    ranking = next((contest for contest in found if contest.name in RANKING), None)
    if ranking is None or (auc := ranking.own.value) is None:
        return []
    if auc >= (0.5 if ranking.verdict == "worse" else LOOKS_REVERSED):
        return []
    doubt = "" if ranking.verdict == "worse" else ", though on few rows"
    return [below_chance(study, auc, doubt)]


def below_chance(study: Study, auc: float, doubt: str = "") -> Finding:
    fault, options = "reversed or mixed up", "--classes"
    if study.task.has_positive_class:
        fault, options = "reversed", "--positive, --classes"
    sentence = (
        f"It ranks below chance (ROC AUC {number(auc)}{doubt}), so its scores may be {fault}. "
        f"Check which class they belong to ({options})."
    )
    return Finding("reversed", sentence)


def _against_dummies(study: Study, report: Results, found: Sequence[Contest]) -> Iterator[Finding]:
    lead = found[0]
    judged = [contest for contest in found if contest.verdict]
    won = [contest for contest in judged if contest.verdict == "better"]
    overturned = train.overturned(study, report)
    if overturned:
        yield train.finding(overturned)
    if not judged:
        why = lead.own.reason or lead.dummy.reason or "no dummy has a value to beat"
        yield Finding("no_verdict", f"No verdict against the dummies on {lead.name}: {why}.")
        return
    if not won:
        yield _no_skill(study, report, judged)
        yield from _swapped(study, judged)
        return
    accuracy = reported(report, "accuracy")
    if lead.verdict in _NOT_BETTER and lead.name != accuracy.name:
        yield Finding("lead_like_dummy", f"{_like_a_dummy(study, lead)}.")
    if accuracy.verdict in _NOT_BETTER:
        yield Finding("accuracy_like_dummy", f"{_like_a_dummy(study, accuracy)}.")
    behind = shown_with(report, BASELINE, "worse")
    others = [name for name in behind if name not in (lead.name, accuracy.name)]
    if others and lead.name != "pinball":  # a quantile is not meant to be near the truth
        yield _dummy_ahead(report, others)
    flattered = [contest.name for contest in overturned]
    if best := next((contest for contest in won if contest.name not in flattered), None):
        if lead.verdict in _NOT_BETTER or lead.name in flattered:
            scores = f"{best.name} is {against(best.own, best.dummy)} for the best dummy"
            yield Finding("some_skill", f"It does use its input: {scores}.")
        else:
            is_clean = not (behind or overturned) and best is lead
            yield Finding("beats_dummies", _beats_dummies(study, report, best, is_clean))


def _like_a_dummy(study: Study, contest: Contest) -> str:
    ours, theirs = figures(contest.own, contest.dummy)
    standing = f"With {contest.name} at {ours}"
    if contest.name == "accuracy":
        ours, theirs = percents(contest.own.value or 0, contest.dummy.value or 0)
        standing = f"At {ours} accuracy"
    how = "worse"
    if contest.verdict != "worse":
        how = "no better" if ours == theirs else "not clearly better"
    return f"{standing} it is {how} than {dummy_in_words(study, contest.dummy.name)} ({theirs})"


def _no_skill(study: Study, report: Results, judged: Sequence[Contest]) -> Finding:
    first, *others = judged
    sentence = _like_a_dummy(study, first)
    if _gives_one_answer(study):
        sentence = f"It gives every row the same label, as a dummy does. {sentence}"
    if others:
        names = " or ".join(contest.name for contest in others)
        is_worse = all(contest.verdict == "worse" for contest in others)
        sentence += f". {'It is worse than' if is_worse else 'Nor is it shown to beat'} a dummy on "
        sentence += names
    if ahead := shown_with(report, BASELINE, "better"):
        sentence += f". It is ahead only on {listing(ahead, 3)}"
    return Finding("no_skill", f"{sentence}.")


def _gives_one_answer(study: Study) -> bool:
    if not study.has_labels or study.task.has_label_sets:
        return False
    counts = Counts(*study.held_out(study.sample).confusion(0)[WEIGHT, :, 0])
    return bool(((counts.cleared == 0) | (counts.flagged == 0)).all())


def _swapped(study: Study, judged: Sequence[Contest]) -> Iterator[Finding]:
    """Without scores, mcc is what shows a reversal."""
    if study.task.has_positive_class and not study.capabilities[0].scores:
        for name, own, dummy in judged:
            if name == "mcc" and dummy.verdict == "worse":
                yield Finding(
                    "swapped_labels",
                    f"It is below chance (mcc {number(own.value)}): are the two labels swapped?",
                )


def _dummy_ahead(report: Results, names: Sequence[str]) -> Finding:
    name, own, dummy = reported(report, names[0])
    more = f", and on {listing(names[1:], 3)}" if names[1:] else ""
    return Finding(
        "dummy_ahead_elsewhere", f"Worse than a dummy on {name} ({against(own, dummy)}){more}."
    )


def _beats_dummies(study: Study, report: Results, won: Contest, is_clean: bool) -> str:
    """It names the metric, unless that is the usual one and no other speaks against it."""
    ours, theirs = figures(won.own, won.dummy)
    accuracy = reported(report, "accuracy")
    if is_clean and won.name in study.task.lead_metrics and accuracy.verdict == "better":
        ours, theirs = percents(accuracy.own.value or 0, accuracy.dummy.value or 0)
        doing = dummy_in_words(study, accuracy.dummy.name)
        return f"It beats the dummies: right on {ours} of {_whole(report)}; {doing} gets {theirs}."
    if is_clean and won.name == "mae":
        doing = dummy_in_words(study, won.dummy.name).removeprefix("always predicting ")
        return f"It beats the dummies: off by {ours} on average, against {theirs} for {doing}."
    if won.name == "cost":
        return f"It costs {ours} a row, against {theirs} for the best dummy."
    return f"It beats the dummies on {won.name}: {ours} against {theirs} for the best."
