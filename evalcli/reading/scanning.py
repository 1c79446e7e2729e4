"""The first pass: pieces are read side by side into batches of a good size."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from evalcli.errors import InputError
from evalcli.execution.threads import in_order
from evalcli.reading.batches import Batch, Fault, Field, joined
from evalcli.reading.blocks import Bundle
from evalcli.reading.sources import Job
from evalcli.reading.spelling import shown
from evalcli.records import record
from evalcli.summaries.rows import Array

_MOST_FOLDED = 1_000_000  # combinations of labels; with more, folding saves little
Prepare = Callable[[Batch], Batch]


class Extent(NamedTuple):
    """Where a piece lies in its file."""

    name: str
    unit: str
    first_line: int | None  # None: it follows the piece before
    rows: int = 0
    span: int = 0
    lines: Array | None = None


@record
class Atlas:
    """Finds the shard and the line of one input's data rows."""

    starts: list[int] = field(default_factory=list)
    extents: list[Extent] = field(default_factory=list)

    def add(self, extent: Extent) -> int:
        """Returns the number of data rows before this piece."""
        if extent.first_line is None:
            last = self.extents[-1]
            extent = extent._replace(first_line=(last.first_line or 0) + last.span)
        self.starts.append(self.starts[-1] + self.extents[-1].rows if self.starts else 0)
        self.extents.append(extent)
        return self.starts[-1]

    def place(self, row: int, field: Field | None = None) -> str:
        piece = bisect_right(self.starts, row) - 1
        extent, within = self.extents[piece], row - self.starts[piece]
        line = (extent.first_line or 0) + (within if extent.lines is None else extent.lines[within])
        column = f", column {shown(field.title)}" if field else ""
        return f"{extent.name}, {extent.unit} {line}{column}"

    def error(self, fault: Fault) -> InputError:
        return InputError(f"{self.place(fault.row, fault.field)}: {fault.problem}")


def read_job(job: Job, file: int, prepare: Prepare) -> tuple[Extent, list[Batch] | Fault]:
    """A piece's batches, with rows counted from its start. This can run anywhere."""
    extents: list[Extent] = []
    batches: list[Batch] = []
    rows = 0
    with job.file.reading(), np.errstate(invalid="ignore"):
        for piece in job.piece if isinstance(job.piece, Bundle) else [job.piece]:
            extents.append(Extent(job.file.name, job.unit, job.first_line))
            try:
                arrays, size, span, lines = piece.load()
                extents[-1] = extents[-1]._replace(rows=size, span=span, lines=lines)
                if size:
                    batch = Batch(job.cells.columns(arrays), {file: range(size)})
                    batches += (shifted(each, rows) for each in prepare(batch).split())
            except Fault as fault:
                # Unless the piece was loaded, the fault counts its lines and not its rows.
                if not extents[-1].rows:
                    extents[-1] = extents[-1]._replace(rows=fault.row + 1)
                return _spanning(job, extents), Fault(fault.field, rows + fault.row, fault.problem)
            rows += size
    return _spanning(job, extents), batches


def _spanning(job: Job, extents: Sequence[Extent]) -> Extent:
    """One extent for a job's pieces."""
    if len(extents) == 1:
        return extents[0]
    starts = [0, *accumulate(each.span for each in extents)]
    lines = None
    if any(each.lines is not None for each in extents) or any(
        e.rows != e.span for e in extents[:-1]
    ):
        within = (np.arange(each.rows) if each.lines is None else each.lines for each in extents)
        lines = np.concatenate(list(map(np.add, within, starts)))
    rows = sum(each.rows for each in extents)
    return Extent(job.file.name, job.unit, job.first_line, rows, starts[-1], lines)


def shifted(batch: Batch, start: int) -> Batch:
    """The batch of a piece that has that many data rows before it."""
    ((file, rows),) = batch.origins.items()
    moved = (
        range(rows.start + start, rows.stop + start) if isinstance(rows, range) else rows + start
    )
    return replace(batch, origins={file: moved})


def scan(jobs: Iterable[Job], file: int, prepare: Prepare, atlas: Atlas) -> Iterator[Batch]:
    for extent, found in in_order(partial(read_job, file=file, prepare=prepare), jobs):
        start = atlas.add(extent)
        if isinstance(found, Fault):
            raise atlas.error(Fault(found.field, start + found.row, found.problem))
        for batch in found:
            yield shifted(batch, start)


def coalesced(batches: Iterable[Batch], compact: bool) -> Iterator[Batch]:
    """Small batches joined. Those of labels only are folded, so memory stays constant."""
    waiting: list[Batch] = []
    rows = folded = 0
    for batch in batches:
        waiting.append(batch)
        rows += len(batch)
        repeats = len(batch) < batch.ample and folded < _MOST_FOLDED
        if compact and repeats and waiting[0].is_all_words and batch.is_all_words:
            if rows >= max(batch.ample, 2 * folded) or len(waiting) > 64:
                waiting = [_folded(waiting, compact)]
                rows = folded = len(waiting[0])
        elif rows >= batch.ample:
            yield from _folded(waiting, compact).split()
            waiting, rows, folded = [], 0, 0
    if waiting:
        yield from _folded(waiting, compact).split()


def _folded(batches: list[Batch], compact: bool) -> Batch:
    batch = joined(batches)
    return batch.compacted() if compact and len(batches) > 1 and batch.is_all_words else batch
