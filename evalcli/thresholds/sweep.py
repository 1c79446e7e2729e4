"""Counts and metrics at many thresholds: the same formulas, given a threshold axis."""

from collections.abc import Sequence

import numpy as np

from evalcli.data.rows import Array, Rows
from evalcli.inference.estimators.counts import pooled_value
from evalcli.inference.intervals import finite
from evalcli.inference.sample import Sample
from evalcli.metrics.budgets import NetBenefit
from evalcli.metrics.kinds import Metric, OfCounts
from evalcli.results.budgets import TREAT_ALL
from evalcli.summaries.confusion import Counts
from evalcli.summaries.moments import WEIGHT
from evalcli.summaries.ranking import Range
from evalcli.summaries.roc_points import cells, flagged_from, points
from evalcli.summaries.spaced import spaced_quantiles
from evalcli.thresholds.cut import as_stored

GRID = np.arange(1, 20) / 20


def sweep(
    sample: Sample, metrics: Sequence[Metric], at: Sequence[float] | None, probabilities: bool
) -> dict[str, Array]:
    """`at` is None for the usual grid, and empty for every distinct score."""
    ranking = sample.ranking(0)
    if at is None:
        thresholds = GRID if probabilities and not sample.logits else _score_quantiles(sample)
    elif at:
        thresholds = np.unique(at)
    else:
        scores, flagged = zip(*ranking.walk(flagged_at_each), strict=True)
        thresholds = np.concatenate(scores)
        if sample.outputs == 1:
            table = cells(np.concatenate(flagged, axis=-1), ranking.totals[..., 0])
            return columns(sample, metrics, thresholds, table[WEIGHT, ..., None])
        thresholds = np.unique(thresholds)
    tables = [counts_at(sample, 0, label, thresholds) for label in range(sample.outputs)]
    return columns(sample, metrics, thresholds, np.stack(tables, axis=-1))


def flagged_at_each(part: Range) -> tuple[Array, Array]:
    scores, weight_sums = points(part)
    return scores, flagged_from(weight_sums, part.above)


def counts_at(sample: Sample, model: int, label: int, thresholds: Array) -> Array:
    """(4, thresholds)"""
    ranking = sample.ranking(model)
    flagged = ranking.at_or_above(as_stored(sample.data.models[model], thresholds), label)
    return cells(flagged, ranking.totals[..., label])[WEIGHT]  # type: ignore[no-any-return]


def columns(
    sample: Sample, metrics: Sequence[Metric], thresholds: Array, table: Array
) -> dict[str, Array]:
    """From (4, thresholds, classes). The counts of several labels are added up."""
    total = table.sum(axis=-1)
    found = {"threshold": thresholds + 0.0}
    found.update(zip(("tn", "fp", "fn", "tp"), sample.amounts(total), strict=True))
    for metric in metrics:
        if isinstance(metric, NetBenefit):
            found |= _decision_curve(metric.at(thresholds, sample.logits), Counts(*total))
        elif isinstance(metric, OfCounts) and metric.average:
            found[metric.name] = pooled_value(metric, table, every_class=True)
        elif isinstance(metric, OfCounts):
            found[metric.name] = finite(metric.on(Counts(*table[..., sample.output_of(metric)])))
    return found


def _decision_curve(metric: NetBenefit, counts: Counts) -> dict[str, Array]:
    """The model's net benefit, and that of flagging every row. Flagging none has 0."""
    none = np.zeros_like(counts.tp)
    everyone = Counts(tn=none, fp=counts.negatives, fn=none, tp=counts.positives)
    return {metric.name: finite(metric.on(counts)), TREAT_ALL: finite(metric.on(everyone))}


def _score_quantiles(sample: Sample) -> Array:
    """Scores that occur, so that each can be passed back to --threshold."""
    return np.unique(spaced_quantiles(sample.data.parts, _scores, GRID + 1e-11))


def _scores(rows: Rows) -> Array:
    assert rows.models[0].score is not None
    return rows.models[0].score
