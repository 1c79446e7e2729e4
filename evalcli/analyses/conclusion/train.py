"""Verdicts that hold only because the dummies learnt from unlike rows, as after down-sampling."""

from collections.abc import Sequence

from evalcli.analyses.conclusion.evidence import SIGNS_OF_SKILL, Contest, held, reported, shown_with
from evalcli.analyses.conclusion.finding import Finding
from evalcli.analyses.conclusion.wording import against
from evalcli.analyses.study import Study
from evalcli.errors import listing
from evalcli.inference.dummies import best_dummy, dummy_requests
from evalcli.inference.estimators import estimate
from evalcli.metrics.kinds import Metric
from evalcli.results import BASELINE, Results

NEGLIGIBLE_SHIFT = 0.02  # of the mean, as a share of the least that the model gains in mae
_RANKS = {"worse": 0, "unclear": 1, None: 1, "better": 2}


def overturned(study: Study, report: Results) -> list[Contest]:
    """Where the evaluated truth's own dummy gives a worse verdict; the lead metric first."""
    if study.train is None or _is_unshifted(study, report):
        return []
    names = {study.lead.name, *SIGNS_OF_SKILL, *shown_with(report, BASELINE, "better", "unclear")}
    metrics = [m for m in study.metrics if m.name in names and reported(report, m.name).verdict]
    metrics.sort(key=lambda metric: metric.name != study.lead.name)
    dummies = study.task.dummies(study.sample, study.plan.settings, None)
    points = estimate(study.sample, [each for m in metrics for each in dummy_requests(m, dummies)])
    doubtful = [
        metric
        for metric in metrics
        if (best := best_dummy(metric, dummies, points))
        and not _is_safe(metric, reported(report, metric.name), best[0].value.item(0))
    ]
    return [
        contest
        for contest in held(study, doubtful, dummies)
        if _RANKS[contest.verdict] < _RANKS[reported(report, contest.name).verdict]
    ]


def _is_unshifted(study: Study, report: Results) -> bool:
    """Whether a regression's two means agree so well that its own median is not worth finding."""
    gap = reported(report, "mae").dummy.difference
    if study.train is None or study.task.has_classes or gap is None or gap.high is None:
        return False
    shift = abs(study.train.mean(None) - study.sample.mean(None)).max()
    return bool(shift < NEGLIGIBLE_SHIFT * -gap.high)


def _is_safe(metric: Metric, contest: Contest, own_dummy: float) -> bool:
    """Whether the values alone settle it, which saves working out the variances."""
    gap = contest.dummy.difference
    if own_dummy == contest.dummy.value:
        return True
    if gap is None or gap.low is None or gap.high is None or not 0 < abs(own_dummy) < 1e100:
        return False
    gain = metric.merit(contest.own.value) - metric.merit(own_dummy)
    return bool(gain > 3 * (gap.high - gap.low))


def finding(contests: Sequence[Contest]) -> Finding:
    (name, own, dummy), *others = contests
    how = "worse" if dummy.verdict == "worse" else "not clearly better"
    more = f" The verdict also drops on {listing((c.name for c in others), 3)}." if others else ""
    return Finding(
        "flattered_by_train",
        f"The dummies from --train flatter it: against one fitted to these rows it is {how} on "
        f"{name} ({against(own, dummy)}).{more}",
    )
