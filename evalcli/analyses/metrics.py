"""The model's metrics, each dummy's, and the comparisons with the best dummy and the rivals."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite

from evalcli.analyses.study import Study
from evalcli.inference.table import Table
from evalcli.metrics.kinds import Metric
from evalcli.results import BASELINE, Comparison, Results
from evalcli.tasks.base import REFITTED

_NOT_TRAINED = "It learnt from these rows, not from --train."


def extended(study: Study, results: Results) -> Results:
    in_sample, judged = study.tables
    names = [metric.name for metric in study.metrics]
    versus = comparisons(study, judged, study.metrics)
    lacking = [
        study.data.models[r].name for r in study.rivals if not study.pairings(study.metrics, [r])
    ]
    return replace(
        with_baselines(study, results, judged),
        metrics={name: in_sample.measured[name, 0].estimates()[0] for name in names},
        versus=versus,
    ).noting(*(f"{name} has none of these metrics to compare." for name in lacking))


def with_baselines(study: Study, results: Results, table: Table) -> Results:
    """With the dummies' values that the table holds."""
    found: dict[str, dict[str, float | None]] = {dummy.name: {} for dummy in study.dummies}
    found |= {name: dict(values) for name, values in results.baselines.items()}
    reported = {metric.name for metric in study.metrics}
    for (metric, dummy), values in table.baselines.items():
        if metric in reported:
            value = values.item(0)
            found.setdefault(dummy, {})[metric] = value + 0.0 if isfinite(value) else None
    refitted = {
        name: f"{results.dummies.get(name.removesuffix(REFITTED), '')} {_NOT_TRAINED}".lstrip()
        for name in found
        if name.endswith(REFITTED)
    }
    return replace(results, baselines=found, dummies={**results.dummies, **refitted})


def comparisons(
    study: Study, table: Table, metrics: Sequence[Metric], index: int = 0
) -> dict[str, dict[str, Comparison]]:
    """What the table holds of the first model against the others, in one slice."""
    others: dict[int | None, str] = {None: BASELINE}
    others |= {rival: study.data.models[rival].name for rival in study.rivals}
    return {
        name: {
            metric.name: gap.comparison(index)
            for metric in metrics
            if (gap := table.differences.get((metric.name, 0, other)))
        }
        for other, name in others.items()
    }
