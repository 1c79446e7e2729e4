"""Metrics that are a quantile of a term: the median error, the largest one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from evalcli.analysis.distributions import critical
from evalcli.analysis.fits.fit import Fit, Spread
from evalcli.analysis.intervals import Ends, finite
from evalcli.analysis.sample import Player, Reader, Sample
from evalcli.metrics.kinds import OfOrder
from evalcli.summaries.moments import MASS, View
from evalcli.summaries.rows import Array, Rows
from evalcli.summaries.selection import quantiles

Term = Callable[[View], Array]


def fit(sample: Sample, requests: Sequence[tuple[OfOrder, Player]]) -> list[Fit]:
    terms = [partial(_term, metric.function, sample.reader(player)) for metric, player in requests]
    tops = [term for term, (metric, _) in zip(terms, requests, strict=True) if metric.level == 1]
    found = sample.data.parts.gather(partial(_largest, tops, sample.slices)) if tops else [[]]
    largest = dict(zip(tops, np.max(list(found), axis=0), strict=True))
    return [
        Fit(finite(largest[term]), sample.size) if term in largest else _fit(sample, metric, term)
        for term, (metric, _) in zip(terms, requests, strict=True)
    ]


def _term(function: Callable[[Any], Array], read: Reader, view: View) -> Array:
    return function(read(view))


def _largest(terms: Sequence[Term], slices: int, rows: Rows) -> list[Array]:
    view = View(rows, slices)
    return [view.extremes(term(view))[1] for term in terms]


def _fit(sample: Sample, metric: OfOrder, term: Term) -> Fit:
    # Woodruff's method: an interval for the share of rows below the quantile, mapped to values.
    level = metric.level
    reach = critical(sample.confidence) * np.sqrt(level * (1 - level) / sample.size)
    levels = np.clip(level + np.outer(finite(reach, 1.0), [-1, 0, 1]), 0, 1)
    low, value, high = quantiles(sample.data.parts, term, levels, sample.lengths).T

    def interval(spread: Spread) -> Ends:
        widen = critical(sample.confidence, np.minimum(spread.freedom, sample.size - 1))
        widen *= np.sqrt(spread.inflation) / critical(sample.confidence)
        return value + (low - value) * widen, value + (high - value) * widen

    sparsity = (high - low) / (levels[:, 2] - levels[:, 0]) / sample.totals[MASS]
    influence = partial(_influence, term, level, value, sparsity)
    return Fit(finite(value), sample.size, interval, influence, on_rows=True)


def _influence(term: Term, level: float, value: Array, sparsity: Array, view: View) -> Any:
    values, middle = term(view), view.per_row(value)
    side = (values > middle).view(np.int8) - (values < middle).view(np.int8)
    pull = side * view.per_row(sparsity / 2)
    return pull if level == 0.5 else pull + view.per_row(sparsity * (level - 0.5))
