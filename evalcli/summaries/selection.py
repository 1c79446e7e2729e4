"""Exact weighted quantiles without sorting the rows or bringing them together.

A sample suggests a narrow bracket around each slice's quantiles. A pass then weighs what lies
outside it and returns the few values inside.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evalcli.execution.parts import Parts
from evalcli.summaries.moments import View
from evalcli.summaries.rows import Array, Rows, take
from evalcli.summaries.sorting import ascending

SAMPLE = 2**16  # values to bring back for choosing a bracket
ENOUGH = 2**19  # a bracket that holds no more than this is brought back whole


class _Found(NamedTuple):
    weights: Array  # (5, slices): under the bracket, on its low end, inside, on its high end, over
    inside: Array  # how many values, in each slice
    values: Array  # those inside, or a sample of them
    mass: Array
    slice: Array


def quantiles(
    parts: Parts[Rows], of: Callable[[View], Array], levels: Array, lengths: Array
) -> Array:
    """For (slices, levels): the value with that share of the weight up to it.

    Where a level falls exactly between two values, their mean. `lengths` counts each slice's rows.
    """
    slices = len(levels)
    low, high = np.full(slices, -np.inf), np.full(slices, np.inf)
    answer = np.full(levels.shape, np.nan)
    waiting = np.flatnonzero(lengths)
    expected, limit = lengths.astype(float), np.full(slices, float(SAMPLE))
    while len(waiting):
        whole = expected <= np.maximum(limit / len(waiting), 512)
        stride = (
            np.where(whole, 1, expected // max(SAMPLE // len(waiting), 256)).astype(np.intp) | 1
        )
        found = list(parts.gather(partial(_look, of, low.copy(), high.copy(), stride)))
        weights, inside = (np.sum([piece[k] for piece in found], axis=0) for k in (0, 1))
        values, mass, owner = (np.concatenate([piece[k] for piece in found]) for k in (2, 3, 4))
        order = np.argsort(owner, kind="stable")
        spans = list(pairwise(np.searchsorted(owner[order], np.arange(slices + 1))))
        unsettled = []
        for index in waiting:
            own = order[slice(*spans[index])]
            inner, ranked = ascending(values.take(own))
            masses = mass.take(own).take(ranked)
            under, on_low, within, on_high, _ = weights[:, index]
            total = weights[:, index].sum()
            line = np.concatenate([[-np.inf, low[index]], inner, [high[index], np.inf]])
            scaled = masses * (within / masses.sum() if stride[index] > 1 and len(own) else 1)
            ends = np.cumsum(np.concatenate([[under, on_low], scaled, [on_high]]))
            slack = 1e-13 * total
            goals = np.clip(levels[index] * total, 2 * slack, total - 2 * slack)
            lower, upper = ends.searchsorted([goals - slack, goals + slack])
            missed = lower.min() == 0 or upper.max() == len(ends)
            if stride[index] == 1 and not missed:
                answer[index] = line[lower] / 2 + line[upper] / 2
                low[index] = high[index] = np.inf
                continue
            margin = 0 if stride[index] == 1 else int(2 * np.sqrt(len(own))) + 1
            start = max(lower.min() - margin, min(lower.min(), 1))
            stop = min(upper.max() + margin, max(upper.max(), len(line) - 2))
            low[index], high[index] = line[start], line[stop]
            # A bracket that no longer shrinks is brought back whole, however large.
            limit[index] = max(ENOUGH, 2 * limit[index])
            held = inside[index] * min((stop - start) / max(len(own), 1), 1)
            expected[index] = lengths[index] if missed else held
            unsettled.append(index)
        waiting = np.array(unsettled, np.intp)
    return answer


def truth_of(view: View) -> Array:
    """For `quantiles`: the true values, or whatever has been put in their place."""
    return view.rows.truth  # type: ignore[no-any-return]


def _look(
    of: Callable[[View], Array], low: Array, high: Array, stride: Array, rows: Rows
) -> _Found:
    if (skip := int(stride.min())) > 1 and (np.isneginf(low) & np.isposinf(high)).all():
        # With no bracket yet there is nothing to weigh exactly, so a sample of the rows will do.
        found = _look(of, low, high, stride // skip, take(rows, slice(0, None, skip)))
        return found._replace(weights=found.weights * skip, inside=found.inside * skip)
    view = View(rows, len(low))
    values = view.full(of(view))
    under, over = values < view.per_row(low), values > view.per_row(high)
    at = np.flatnonzero(under == over)
    near = View(take(Rows(values, (), mass=view.mass, slice=view.slice), at), len(low))
    values = near.rows.truth
    past_bottom, before_top = values > near.per_row(low), values < near.per_row(high)
    within = past_bottom & before_top
    zones = (near.total(zone, near.mass) for zone in (~past_bottom, within, past_bottom > within))
    weights = np.array([view.total(under, view.mass), *zones, view.total(over, view.mass)])
    at = np.flatnonzero(within)
    if near.slice is None:
        at = at[:: stride[0]]
    elif stride.max() > 1:
        at = at[np.arange(len(at)) % stride[near.slice[at]] == 0]
    owner = np.zeros(len(at), np.uint16) if near.slice is None else near.slice[at].astype(np.uint16)
    mass = np.ones(len(at)) if near.mass is None else near.mass[at]
    return _Found(weights, near.total(within), values[at], mass, owner)
