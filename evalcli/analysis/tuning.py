"""The best of all distinct scores as the threshold: on all rows, and without each fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from evalcli.analysis.folds import FOLDS, Split
from evalcli.analysis.intervals import counts_interval
from evalcli.analysis.rules import Bound, Objective
from evalcli.metrics.kinds import OfCounts
from evalcli.summaries.confusion import Counts
from evalcli.summaries.moments import MASS
from evalcli.summaries.ranking import Range, Ranking
from evalcli.summaries.rows import Array
from evalcli.summaries.steps import cells, flagged_from, points

TIE = 1e-12  # relative; merits this close differ only by rounding


class Choice(NamedTuple):
    threshold: float  # infinite for "flag nothing"
    miss: float  # by how much it breaks the constraints
    merit: float
    attained: tuple[float, ...]  # each constraint's value


@dataclass(frozen=True)
class Goal:
    objective: Objective
    z: float
    inflation: Array  # for each class: how many times grouping widens a variance

    def best(self, thresholds: Array, table: Array, case: int) -> Choice:
        """Of ascending thresholds with their (layers, 4, thresholds) counts."""
        objective = self.objective
        merit = objective.sign * objective.metric.on(Counts(*table[MASS]))
        merit[~np.isfinite(merit)] = -np.inf
        if objective.metric.low < 0 < objective.metric.high < np.inf:
            merit[np.abs(merit) < TIE * objective.metric.high] = 0
        attained = [self._attained(bound, table, case) for bound in objective.bounds]
        miss = np.zeros(len(thresholds) if attained else 1)
        for bound, values in zip(objective.bounds, attained, strict=True):
            miss += np.where(bound.holds(values), 0, np.maximum(bound.shortfall(values), 1e-300))
        miss[np.isnan(miss)] = np.inf
        at = _best(miss, merit)
        least = float(miss.min())
        return Choice(thresholds[at], least, merit[at], tuple(values[at] for values in attained))

    def _attained(self, bound: Bound, table: Array, case: int) -> Array:
        metric: OfCounts = bound.metric  # type: ignore[assignment]
        if bound.end is None:
            return metric.on(Counts(*table[MASS]))  # type: ignore[no-any-return]
        return counts_interval(metric, table, self.z, self.inflation[case])[bound.end == "high"]


def _best(miss: Array, merit: Array) -> int:
    """The least miss, then the greatest merit, then the last."""
    nearest = miss == miss.min()
    top = merit.max(where=nearest, initial=-np.inf) if len(miss) > 1 else merit.max()
    tied = (merit >= top - TIE * abs(top)) & nearest
    return len(merit) - 1 - int(tied[::-1].argmax())


def choose(ranking: Ranking, goal: Goal, with_folds: bool = False) -> list[list[Choice]]:
    """For each class: the choice on all rows, then the one made without each fold."""
    weights = ranking.weights[None]
    if with_folds:
        rests = np.moveaxis(np.array(list(ranking.walk(_fold_weights))), 0, -1)
        weights = np.concatenate([weights, rests])
    above, totals = ranking.beyond(weights, upward=True), ranking.by_case(weights)
    found = list(ranking.walk(partial(_visit, goal, above, totals)))
    chosen = []
    for case, span in enumerate(np.split(np.arange(len(found)), ranking.layout.first[1:-1])):
        own = []
        for subset, total in enumerate(totals[..., case]):
            nothing = goal.best(np.array([np.inf]), cells(np.zeros((*total.shape, 1)), total), case)
            own.append(_best_of([*(found[i][subset] for i in span if found[i]), nothing]))
        chosen.append(own)
    return chosen


def _best_of(choices: Sequence[Choice]) -> Choice:
    miss, merit = np.array([(choice.miss, choice.merit) for choice in choices]).T
    return choices[_best(miss, merit)]


def _fold_weights(part: Range) -> Array:
    scores, loads = points(part)
    split = Split(scores, loads)
    return np.array([split.without(fold).sum(axis=-1) for fold in range(FOLDS)])


def _visit(goal: Goal, above: Array, totals: Array, part: Range) -> list[Choice]:
    scores, loads = points(part)
    if not len(scores):
        return []
    split = Split(scores, loads) if len(above) > 1 else None
    choices = []
    for subset in range(len(above)):
        own = split.without(subset - 1) if split and subset else loads
        flagged = flagged_from(own, above[subset, ..., part.index])
        choices.append(goal.best(scores, cells(flagged, totals[subset, ..., part.case]), part.case))
    return choices
