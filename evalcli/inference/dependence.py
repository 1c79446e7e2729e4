"""Rows that are not independent: influence is added up within a cluster before it is squared.

A cluster is a group (Liang and Zeger 1986) or a block of time. The result is a design effect: the
variance as a multiple of that for independent rows (Kish 1965). It is never under 1.

Cluster sums have the shape (4 + blocks, ...): the groups' totals to the powers 2, 3 and 4, the
squared totals of each group within each block, and then each block's total.
"""

import numpy as np

from evalcli.data.rows import Array
from evalcli.inference.distributions import critical
from evalcli.inference.sample import Sample
from evalcli.summaries.compact import distinct
from evalcli.summaries.moments import WEIGHT, View, dot

SECOND, THIRD, FOURTH, CROSSED, BLOCKS = range(5)


def cluster_sums(view: View, blocks: int, influence: Array) -> Array:
    """(4 + blocks, slices)"""
    sums = np.zeros((BLOCKS + blocks, view.slices))
    weighted = influence if view.weight_sum is None else influence * view.weight_sum
    if view.rows.group is not None:
        owner, unit = view.units
        totals = np.bincount(unit, weighted)
        squared = totals * totals
        for power, (a, b) in enumerate(((totals, totals), (squared, totals), (squared, squared))):
            sums[power] = (
                dot(a, b) if view.slice is None else np.bincount(owner, a * b, view.slices)
            )
    if blocks and view.rows.group is not None:
        example, unit = view.shared(_groups_within_blocks)
        owner = view.units[0][view.units[1][example]]
        sums[CROSSED] = np.bincount(owner, np.bincount(unit, weighted) ** 2, view.slices)
    if blocks:
        totals = np.bincount(view.shared(_block_codes), weighted, (blocks + 1) * view.slices)
        sums[BLOCKS:] = totals.reshape(-1, view.slices)[:blocks]
    return sums


def sparse_cluster_sums(
    view: View, blocks: int, base: Array, row: Array, label: Array, extra: Array
) -> Array:
    """(4 + blocks, classes), for an influence that is `base[class]`, plus `extra` in a few rows.

    Higher powers are left out, so that many classes cost no more than their rows.
    """
    classes = len(base)
    sums = np.zeros((BLOCKS + blocks, classes))
    extra = extra if view.weight_sum is None else extra * view.weight_sum[row]

    def squares(unit: Array) -> Array:
        sizes = np.bincount(unit, view.weight_sum).astype(float)
        found: Array = base**2 * (sizes**2).sum()
        if len(row):
            example, pair = distinct([unit[row], label])
            totals, own, size = np.bincount(pair, extra), label[example], sizes[unit[row[example]]]
            found += np.bincount(own, totals * (totals + 2 * base[own] * size), classes)
        return np.maximum(found, 0)

    if view.rows.group is not None:
        sums[SECOND] = squares(view.units[1])
    if blocks and view.rows.group is not None:
        sums[CROSSED] = squares(view.shared(_groups_within_blocks)[1])
    if blocks:
        block = view.shared(_block_codes)
        totals = np.outer(np.bincount(block, view.weight_sum, blocks + 1), base)
        totals += np.bincount(block[row] * classes + label, extra, totals.size).reshape(-1, classes)
        sums[BLOCKS:] = totals[:blocks]
    return sums


def _block_codes(view: View) -> Array:
    assert view.rows.block is not None
    block = view.rows.block.astype(np.intp)
    return block if view.slice is None else block * view.slices + view.slice


def _groups_within_blocks(view: View) -> tuple[Array, Array]:
    assert view.rows.block is not None
    return distinct([view.units[1], view.rows.block])


def block_weights(sample: Sample) -> Array:
    """(blocks, slices)"""
    blocks = sample.blocks

    def weights(view: View) -> list[Array]:
        return [np.bincount(view.shared(_block_codes), view.weight_sum, (blocks + 1) * view.slices)]

    return sample.add_up(weights, by_cluster=True)[0].reshape(-1, sample.slices)[:blocks]


def dependence(
    sample: Sample, sums: Array, by_row: Array, degrees_of_freedom: Array | float = np.inf
) -> tuple[Array, Array]:
    """The design effect and the degrees of freedom, given both for independent rows.

    With groups and time, their variances are added and their overlap is taken off (Thompson 2011).
    """
    design_effect, df = np.ones_like(by_row), np.broadcast_to(degrees_of_freedom, by_row.shape)
    if sample.grouped:
        groups = np.maximum(sample.groups, 1.001)
        seen = sums[SECOND] * groups / (groups - 1) / by_row
        # Where no spread can show, a group counts as one row.
        design_effect = np.where((by_row > 0) & (groups > 1.001), seen, sample.size / groups)
        design_effect, df = np.maximum(design_effect, 1.0), np.minimum(df, sample.groups - 1)
    if not sample.blocks:
        return design_effect, df
    from evalcli.inference.serial import long_run_variance

    weights = sample.shared(block_weights)
    long_run, serial_df = long_run_variance(sums[BLOCKS:], weights)
    undated = 1 - weights.sum(axis=0) / sample.totals[WEIGHT]
    serial = np.where(by_row > 0, long_run / by_row + undated, 0.0)
    if sample.grouped:
        serial += np.where(by_row > 0, np.maximum(design_effect - sums[CROSSED] / by_row, 0), 0)
    # Few degrees of freedom count only as far as they lengthen the interval.
    serial_df = np.minimum(serial_df, df)
    ratio = critical(sample.confidence, serial_df) / critical(sample.confidence, df)
    is_larger = serial > design_effect
    widened = np.where(is_larger, serial, np.fmax(design_effect, serial * ratio**2))
    return widened, np.where(is_larger, serial_df, df)
