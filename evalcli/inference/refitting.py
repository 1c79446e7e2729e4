"""Dummies that learnt from unlike rows, as after down-sampling, are easy to beat.

So with --train a verdict must also hold against dummies refitted to the evaluated truth. Where
one of those gives a worse verdict, it is the best dummy. Every other figure stays as it was.
"""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from evalcli.data.rows import Array
from evalcli.inference.differences import Difference
from evalcli.inference.rescaling import tabulate_at_any_scale
from evalcli.inference.sample import Sample
from evalcli.inference.table import Entry, Pairing, Questions, Table
from evalcli.metrics.kinds import OfRanks
from evalcli.tasks.base import REFITTED, Dummy


def with_refitted(table: Table, sample: Sample, dummies: Sequence[Dummy]) -> Table:
    """The table, with each verdict against the best dummy no better than it is against these."""
    doubtful = [
        Pairing(gap.pair.metric, model, None)
        for (_, model, other), gap in table.differences.items()
        # No dummy ranks better than another.
        if other is None and (gap.verdict >= 0).any() and not isinstance(gap.pair.metric, OfRanks)
    ]
    if not doubtful:
        return table
    questions = Questions([Entry(metric, model) for metric, model, _ in doubtful], doubtful)
    refitted = tabulate_at_any_scale(sample, questions, dummies)
    lowered = {
        key: _harsher(table.differences[key], gap)
        for key, gap in refitted.differences.items()
        if _is_harsher(table.differences[key], gap).any()
    }
    used = {name for gap in lowered.values() for name in gap.pair.dummies or ()}
    values = {
        (metric, name + REFITTED): own
        for (metric, name), own in refitted.baselines.items()
        if name + REFITTED in used
    }
    return table.updated(Table(differences=lowered, baselines=values))


def _is_harsher(trained: Difference, refitted: Difference) -> Array:
    """(slices,). No verdict, as against a perfect dummy, is no win."""
    return np.isfinite(refitted.theirs) & (np.nan_to_num(refitted.verdict) < trained.verdict)


def _harsher(trained: Difference, refitted: Difference) -> Difference:
    """In each slice, the one with the worse verdict."""
    choice = _is_harsher(trained, refitted)
    figures = {
        each.name: np.where(choice, getattr(refitted, each.name), getattr(trained, each.name))
        for each in fields(Difference)
        if each.name != "pair"
    }
    pairs = zip(choice, refitted.pair.dummies or (), trained.pair.dummies or (), strict=True)
    names = [f"{new}{REFITTED}" if is_new else old for is_new, new, old in pairs]
    return Difference(trained.pair._replace(dummies=names), **figures)
