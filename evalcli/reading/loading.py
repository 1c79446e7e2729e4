"""From a layout to surveyed batches, refusing what passes a limit as soon as it does."""

from collections.abc import Iterable, Iterator
from functools import partial

from evalcli.errors import InputError
from evalcli.execution.parts import Progress
from evalcli.execution.threads import in_order
from evalcli.options import Options
from evalcli.reading.batches import Batch, Coded, Field, joined
from evalcli.reading.completeness import Completeness
from evalcli.reading.labels import MOST_CLASSES
from evalcli.reading.layout import Layout
from evalcli.reading.scanning import Atlas, Prepare, coalesced, scan
from evalcli.reading.sources import Source
from evalcli.reading.spelling import number, shown
from evalcli.reading.survey import Scan, SpentParts

MOST_SLICES = 10_000


def completeness(layout: Layout, options: Options) -> Completeness:
    weight, count = layout.extras.get("weight"), layout.extras.get("count")
    predictions = (field for model in layout.models for field in model.fields)
    kept = {*layout.truth, *predictions, *(set(layout.used) - {weight, count})}
    return Completeness(options.drop_missing, weight, count, frozenset(kept))


def load(layout: Layout, options: Options, atlases: list[Atlas], progress: Progress | None) -> Scan:
    def batches(source: Source, prepare: Prepare) -> Iterator[Batch]:
        jobs = source.jobs(layout.fields(source), layout.label_sep is not None)
        found = scan(jobs, source.number, prepare, atlases[source.number])
        for batch in _within_limits(found, layout):
            if progress:
                progress(sum(each.bytes_read for each in layout.sources), total)
            yield batch

    sizes = [source.size for source in layout.sources]
    total = None if None in sizes else sum(filter(None, sizes)) or None
    prepare = partial(_prepared, rules=completeness(layout, options), compact=not options.mistakes)
    main = layout.sources[0]
    if not layout.links:
        parts = coalesced(batches(main, prepare), not options.mistakes)
        return Scan(SpentParts(parts), atlases, main.name)

    from evalcli.reading.pairing import paired

    # Incomplete rows keep their place until the files are paired.
    wholes = []
    for source in layout.sources:
        if not (found := list(batches(source, lambda batch: batch))):
            raise InputError(f"{source.name} has no rows, so there is nothing to evaluate.")
        wholes.append(joined(found))
    pieces = paired(wholes, layout, atlases, options.drop_missing).split()
    parts = coalesced(in_order(prepare, pieces), not options.mistakes)
    return Scan(SpentParts(parts), atlases, main.name)


def _prepared(batch: Batch, rules: Completeness, compact: bool) -> Batch:
    batch = rules.prepare(batch)
    return batch.compacted() if compact and batch.is_all_words else batch


def _within_limits(batches: Iterable[Batch], layout: Layout) -> Iterator[Batch]:
    labels = [*layout.truth, *(field for model in layout.models for field in model.pred)]
    seen: dict[Field, set[str]] = {f: set() for f in layout.by.values()}
    seen |= {field: set() for field in labels if layout.label_sep is None}
    for batch in batches:
        for field, words in seen.items():
            if isinstance(column := batch.columns.get(field), Coded):
                words.update(column.words)
                if len(words) > (MOST_CLASSES if field in labels else MOST_SLICES):
                    raise _too_many(field, words, layout, field in labels)
        yield batch


def _too_many(field: Field, words: set[str], layout: Layout, is_label: bool) -> InputError:
    start = f"{layout.sources[field.file].name}, column {shown(field.title)} has more than"
    is_numeric = all(number(word) is not None for word in sorted(words)[1:50])
    if is_label:
        remedy = "For numbers, use evalcli regress." if is_numeric else "Is it an id, or free text?"
        return InputError(f"{start} {MOST_CLASSES:,} classes, which is the limit. {remedy}")
    remedy = f"Ask for bins with --by {field.name}:10." if is_numeric else "Slice by a coarser one."
    return InputError(f"{start} {MOST_SLICES:,} values, which is the limit for slices. {remedy}")
