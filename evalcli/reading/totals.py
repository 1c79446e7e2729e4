"""A totals row, which would pass for one more prediction.

A row is one if a cell calls it a total and its truth is a sum of other rows (among labels: occurs
nowhere else), or if its truth and prediction are each the sum of all the other rows, of its shard
or of all shards. A word that many rows carry is a total only if half of them are sums.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evalcli.data.rows import Array
from evalcli.reading.columns.batches import Batch, Categorical, Field, RowError, as_array
from evalcli.reading.columns.literals import is_fraction, number, shown
from evalcli.reading.columns.survey import Scan
from evalcli.reading.formats.captions import ENDS_IN_TOTAL, MEAN, TOTAL

_ROUNDING = 5e-4  # of the sum; what is saved has often lost decimals
_ROUNDING_IF_CALLED = 5e-3
_FEWEST_ADDENDS = 20  # with fewer, small whole numbers add up by chance
_MOST_LEVELS = 3  # of subtotals and totals above each other


class _Called(NamedTuple):
    """A row with a caption. The arrays hold the truth, then the prediction."""

    file: int
    row: int
    caption: str
    values: Array
    before: Array  # the sum of the rows without a caption that come before it
    is_run_sum: bool  # of some rows right above or below it


Captions = Mapping[int, Mapping[int, str]]  # by file and row


def refuse_totals(scan: Scan, truth: Sequence[Field], predictions: Sequence[Field]) -> None:
    fields = [*truth[:1], *predictions[:1]]
    captions = {
        file: found
        for file, line_index in enumerate(scan.line_indexes)
        if (found := {c.row: c.text for c in line_index.clues if c.kind == "caption"})
    }
    if captions:
        find = _called_labels if fields[0] in scan.survey.words else _called_sums
        for file, row, caption in find(scan, fields, captions):
            problem = f"{shown(caption)} marks a totals row. Remove it, or skip it with --where."
            raise scan.line_indexes[file].error(RowError(None, row, problem))
    # One column alone may hold half of its sum by chance.
    if truth and (bare := _bare_sum(scan, fields)) is not None:
        problem = "this row holds the totals of the others. Remove it, or skip it with --where."
        raise scan.line_indexes[0].error(RowError(None, bare, problem))


def _captioned(batch: Batch, captions: Captions) -> dict[int, tuple[int, int, str]]:
    """The file, row and caption at each place of the batch that has one, in order."""
    found = {}
    for file, texts in captions.items():
        origins = as_array(batch.origins[file])
        for place in np.flatnonzero(np.isin(origins, list(texts))).tolist():
            found[place] = file, int(origins[place]), texts[origins[place]]
    return dict(sorted(found.items()))


def _called_labels(
    scan: Scan, fields: Sequence[Field], captions: Captions
) -> Iterator[tuple[int, int, str]]:
    rows_with: Counter[str] = Counter()
    called = []
    for counts, found in scan.parts.gather(partial(_label_counts, fields, captions)):
        rows_with.update(counts)
        called += found
    for (file, row, caption), label, own in called:
        is_called = re.fullmatch(TOTAL, caption) or (
            re.fullmatch(MEAN, caption) and is_fraction(label)
        )
        if is_called and rows_with[label] == own:
            yield file, row, caption


def _label_counts(
    fields: Sequence[Field], captions: Captions, batch: Batch
) -> tuple[Counter[str], list[tuple[tuple[int, int, str], str, int]]]:
    """How often each label occurs; and each captioned row, its truth, and how often that has it."""
    columns = [c for field in fields if isinstance(c := batch.columns[field], Categorical)]
    counts: Counter[str] = Counter()
    for column in columns:
        counts.update(dict(zip(column.words, np.bincount(column.codes, batch.count), strict=False)))
    found = []
    for place, origin in _captioned(batch, captions).items():
        labels = [column.words[column.codes[place]] for column in columns]
        found.append((origin, labels[0], labels.count(labels[0])))
    return counts, found


def _called_sums(
    scan: Scan, fields: Sequence[Field], captions: Captions
) -> Iterator[tuple[int, int, str]]:
    called: list[_Called] = []
    rest = np.zeros(len(fields))  # the sum of the rows without a caption
    for found, part_sum in scan.parts.gather(partial(_runs, fields, captions)):
        called += (row._replace(before=row.before + rest) for row in found)
        rest = rest + part_sum
    others = sum(scan.survey.sizes) - len(called)
    if not called or others < 2:
        return
    has_gaps = others + len(called) < sum(extent.rows for extent in scan.line_indexes[0].extents)
    stretches = np.diff([0 * rest, *(row.before for row in called), rest], axis=0)
    by_caption: dict[str, list[tuple[_Called, bool]]] = defaultdict(list)
    for row, around in zip(called, pairwise(stretches), strict=True):
        if re.fullmatch(MEAN, row.caption):
            is_total = bool(_agree(row.values[0], rest[0] / others))
        else:
            sums = np.array([rest, *around]).T
            is_total = row.is_run_sum or _is_among(row.values, sums, row.caption)
            # The rows that were dropped or filtered out are still in the total.
            is_beyond = abs(row.values[0]) > abs(rest[0]) > 0
            is_total |= has_gaps and is_beyond and bool(re.fullmatch(TOTAL, row.caption))
        by_caption[row.caption].append((row, is_total))
    for rows in by_caption.values():
        totals = [row for row, is_total in rows if is_total]
        if 2 * len(totals) >= len(rows):
            yield totals[0][:3]
    # Subtotals that stand apart from their rows still add up to all of them.
    together = sum((row.values for row in called), 0 * rest)
    levels = range(1, _MOST_LEVELS + 1)
    if others >= 2 * len(called) and any(_agree(together, k * rest).all() for k in levels):
        yield called[0][:3]


def _runs(fields: Sequence[Field], captions: Captions, batch: Batch) -> tuple[list[_Called], Array]:
    values = np.array([_numbers(batch, field) for field in fields], float)
    places = _captioned(batch, captions)
    edges = [-1, *places, len(batch)]
    stretches = [values[:, start + 1 : stop] for start, stop in pairwise(edges)]
    before = np.cumsum([stretch.sum(axis=1) for stretch in stretches], axis=0)
    found = []
    for i, (place, (file, row, caption)) in enumerate(places.items()):
        runs = [run.cumsum(axis=1)[:, 1:] for run in (stretches[i][:, ::-1], stretches[i + 1])]
        is_sum = _is_among(values[:, place], np.hstack(runs), caption)
        found.append(_Called(file, row, caption, values[:, place], before[i], is_sum))
    return found, before[-1]


def _is_among(values: Array, sums: Array, caption: str) -> bool:
    """`sums` is (fields, runs). Total Recall may be a name, so its prediction must agree too."""
    agrees = _agree(values[:, None], sums)
    return bool((agrees[0] if re.fullmatch(ENDS_IN_TOTAL, caption) else agrees.all(axis=0)).any())


def _agree(values: Array, sums: Array, rounding: float = _ROUNDING_IF_CALLED) -> Array:
    agrees: Array = np.abs(values - sums) < rounding * np.abs(sums)
    return agrees


def _bare_sum(scan: Scan, fields: Sequence[Field]) -> int | None:
    """The row that holds half of every column's sum, and so the sum of all the others."""
    ranges = [_range(scan, field) for field in fields]
    if None in ranges:
        return None
    low, high = np.array(ranges).T
    index = scan.line_indexes[0]
    shards = {e.name: at for e, at in zip(index.extents[::-1], index.starts[::-1], strict=True)}
    starts = sorted(shards.values())
    sums = np.zeros((len(starts), len(fields)))
    for found in scan.parts.gather(partial(_shard_sums, fields, starts)):
        for shard, part_sum in found.items():
            sums[shard] += part_sum
    for edges, halves in [([0], sums.sum(axis=0, keepdims=True) / 2), (starts, sums / 2)]:
        is_possible = _agree(halves.clip(low, high), halves, _ROUNDING).all(axis=1)
        wanted = {int(shard): halves[shard] for shard in np.flatnonzero(is_possible)}
        counts: dict[int, Array] = defaultdict(lambda: np.zeros(len(fields) + 1))
        rows: dict[int, int] = {}
        for each in scan.parts.gather(partial(_halves, fields, edges, wanted)) if wanted else ():
            for shard, part_counts, matching in each:
                counts[shard] += part_counts
                rows.update(dict.fromkeys([shard] * len(matching), min(matching, default=0)))
        for shard, row in rows.items():
            *nonzero, with_that_truth = counts[shard]
            # Among values of both signs, an ordinary one may be half of the sum.
            if min(nonzero) > _FEWEST_ADDENDS and with_that_truth == 1:
                return row
    return None


def _range(scan: Scan, field: Field) -> tuple[float, float] | None:
    """None for labels that cannot hold a sum of enough whole numbers."""
    if field not in scan.survey.words:
        return scan.survey.ranges.get(field)
    words = scan.survey.words[field]
    values = [value for word in words if (value := number(word)) is not None]
    is_possible = len(values) == len(words) and max(values) >= _FEWEST_ADDENDS
    return (min(values), max(values)) if is_possible else None


def _numbers(batch: Batch, field: Field) -> Array:
    column = batch.columns[field]
    if isinstance(column, Categorical):
        return column.lookup(lambda word: number(word) or 0.0, float)
    return batch.numbers(field)


def _by_shard(batch: Batch, starts: Sequence[int]) -> Iterator[tuple[int, slice]]:
    origins = batch.origins[0]
    if isinstance(origins, range):
        cuts = np.clip(np.subtract(starts, origins.start), 0, len(batch))
    else:
        cuts = np.searchsorted(origins, starts)
    edges = np.append(cuts, len(batch))
    for shard in np.flatnonzero(np.diff(edges) > 0).tolist():
        yield shard, slice(edges[shard], edges[shard + 1])


def _shard_sums(fields: Sequence[Field], starts: Sequence[int], batch: Batch) -> dict[int, Array]:
    columns = [_numbers(batch, field) for field in fields]
    if batch.count is not None:
        columns = [column * batch.count for column in columns]
    return {
        shard: np.array([column[rows].sum(dtype=float) for column in columns])
        for shard, rows in _by_shard(batch, starts)
    }


def _halves(
    fields: Sequence[Field], starts: Sequence[int], wanted: Mapping[int, Array], batch: Batch
) -> list[tuple[int, Array, list[int]]]:
    """For each shard: the rows that are not zero, those whose truth is the half, and the halves."""
    values = np.array([_numbers(batch, field) for field in fields], float)
    count = np.ones(len(batch)) if batch.count is None else batch.count
    found = []
    for shard, rows in _by_shard(batch, starts):
        if shard in wanted:
            agrees = _agree(values[:, rows], wanted[shard][:, None], _ROUNDING)
            counts = np.vstack([values[:, rows] != 0, agrees[0]]) @ count[rows]
            matching = as_array(batch.origins[0])[rows][agrees.all(axis=0)]
            found.append((shard, counts, matching[:1].tolist()))
    return found
