"""Where the model does worse: than on the other rows, than it used to, or than a rival."""

from collections.abc import Iterator, Mapping, Sequence

from evalcli.analyses.conclusion.finding import Finding
from evalcli.analyses.slices.weakness import confounder
from evalcli.analyses.study import Study
from evalcli.errors import listing
from evalcli.inference.multiplicity import holm
from evalcli.results import BASELINE, Estimate, Results, Slice, slice_name
from evalcli.results.numbers import Scale
from evalcli.results.slices import Trend


def findings(study: Study, report: Results) -> Iterator[Finding]:
    weak = [each for each in report.slices or () if each.shortfall]
    moving = {by: t for by, t in (report.trends or {}).items() if t.verdict in ("better", "worse")}
    if weak:
        yield Finding("weak_slice", _weak(report, weak))
    if moving:
        yield Finding("trend", _trend(moving))
    if lost := _lost(report):
        yield Finding("lost_in_slice", lost)
    if not (weak or moving or lost):
        yield Finding("no_weak_slice", _none_weak(study))


def _none_weak(study: Study) -> str:
    lead = study.lead
    if lead.better is None or lead.interval_method is None:
        reason = "has no interval" if lead.better else "is neither good nor bad"
        return f"The slices are not tested on {lead.name}, which {reason}."
    cause = confounder(study, lead)
    allowing = f", allowing for its {cause}" if cause else ""
    return f"No slice is shown to do worse than the others{allowing}."


def _weak(report: Results, weak: Sequence[Slice]) -> str:
    first, *more = sorted(weak, key=lambda each: _rank(report, each))
    assert first.shortfall
    shortfall, own = first.shortfall, first.metrics[first.shortfall.metric]
    figure = Scale(own)
    against = f"{figure(shortfall.rest)} in the other slices"
    if shortfall.expected is not None and figure(shortfall.expected) != figure(shortfall.rest):
        against = f"{figure(shortfall.expected)} expected for its {shortfall.allowing_for}"
    also = f" Also for {listing([slice_name(each.by) for each in more], 2)}." if more else ""
    return (
        f"It does worse for {slice_name(first.by)}: {shortfall.metric} {figure(own.value)}, "
        f"against {against}.{also}"
    )


def _rank(report: Results, each: Slice) -> tuple[bool, float]:
    """Those that fail on the lead metric first, by how far they fall short."""
    assert each.shortfall
    name, expected = each.shortfall.metric, each.shortfall.expected
    reference = each.shortfall.rest if expected is None else expected
    return name != report.lead_metric, -abs((each.metrics[name].value or 0.0) - reference)


def _trend(moving: Mapping[str, Trend]) -> str:
    """Decay over time comes first, then the largest change."""

    def rank(by: str) -> tuple[bool, bool, float]:
        own = moving[by]
        return not own.is_over_time, own.verdict != "worse", -abs(own.change.value or 0.0)

    by, *more = sorted(moving, key=rank)
    trend = moving[by]
    [(column, first)], [last] = trend.slices[0].by.items(), trend.slices[-1].by.values()
    figure = Scale(Estimate(max(trend.first or 0.0, trend.last or 0.0, key=abs)))
    way = "over time" if trend.is_over_time else f"as {column} rises"
    also = f" It also changes with {listing(more, 2)}." if more else ""
    return (
        f"It gets {trend.verdict} {way}: {trend.metric} goes from about {figure(trend.first)} "
        f"in {first} to {figure(trend.last)} in {last}.{also}"
    )


def _lost(report: Results) -> str | None:
    """Where a rival is ahead, allowing for all the slices and rivals; unless it is everywhere."""
    lead = str(report.lead_metric)
    compared = [
        (each, rival, comparisons[lead])
        for each in report.slices or ()
        for rival, comparisons in (each.versus or {}).items()
        if rival != BASELINE and lead in comparisons and comparisons[lead].p_value is not None
    ]
    p_values = holm([theirs.p_value or 0.0 for *_, theirs in compared]).tolist()
    lost = [
        (each, rival, theirs)
        for (each, rival, theirs), p_value in zip(compared, p_values, strict=True)
        if theirs.verdict == "worse" and p_value < 1 - report.confidence
    ]
    if len(lost) in (0, len(compared)):
        return None
    lost.sort(key=lambda item: -abs((item[2].difference and item[2].difference.value) or 0.0))
    (first, rival, theirs), *more = lost
    figure = Scale(first.metrics[lead])
    names = [slice_name(each.by) for each, other, _ in more if other == rival]
    also = f" Also for {listing(names, 2)}." if names else ""
    return (
        f"It loses to {rival} for {slice_name(first.by)}: {lead} "
        f"{figure(first.metrics[lead].value)} against {figure(theirs.value)}.{also}"
    )
