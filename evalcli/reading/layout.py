"""Every column that a run needs, across its files, and how the rows of those files pair."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evalcli.errors import InputError, listing
from evalcli.options import Options
from evalcli.reading import names, roles
from evalcli.reading.batches import Field, Kind
from evalcli.reading.cells import word_of
from evalcli.reading.files import exists, is_path, public_name
from evalcli.reading.roles import ModelColumns, ModelFinder
from evalcli.reading.sources import Source
from evalcli.reading.spelling import ITEM_SEPARATOR, items, number, shown

Opener = Callable[[Any, str], Source]  # data, and what to call it if it is no file


@dataclass
class Link:
    """How another file's rows pair with the main file's."""

    other: Source
    ids: tuple[Field, Field] | None  # None: by position
    agreeing: list[tuple[Field, Field]] = field(default_factory=list)


@dataclass
class Layout:
    sources: list[Source]
    truth: tuple[Field, ...] = ()
    label_sep: str | None = None
    models: list[ModelColumns] = field(default_factory=list)
    extras: dict[str, Field] = field(default_factory=dict)  # weight, count, group, id
    by: dict[str, Field] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def used(self) -> list[Field]:
        """The fields that end up in the rows."""
        predictions = [f for model in self.models for f in model.fields]
        return list(
            dict.fromkeys([*self.truth, *predictions, *self.extras.values(), *self.by.values()])
        )

    def fields(self, source: Source) -> list[Field]:
        pairs = [pair for link in self.links for pair in [link.ids or (), *link.agreeing]]
        every = dict.fromkeys([*self.used, *(f for pair in pairs for f in pair)])
        return [f for f in every if f.file == source.number]

    def names_in(self, source: Source) -> set[str]:
        """The columns that have a role, and so cannot be taken for another."""
        fields = [*self.truth, *self.extras.values(), *(f for m in self.models for f in m.fields)]
        return {f.name for f in fields if f.file == source.number}


def lay_out(
    data: Any, options: Options, open_source: Opener, truth_hint: Sequence[str] = ()
) -> Layout:
    main = open_source(data, "data")
    layout = Layout([main])
    roles.refuse_old_pycaret(main, options)
    if options.truth_file is not None:
        _link(layout, open_source(options.truth_file, "truth_file"), options)
    find_extras(layout, options)
    rivals = [(name, data, _rival_columns(main, data)) for name, data in options.vs]
    reserved = {column for _, _, columns in rivals for column in columns}
    finder = _find_main(layout, options, reserved, truth_hint)
    for name, data, columns in rivals:
        title = _rival_name(name, data, columns, layout)
        if columns:
            layout.models.append(finder.of_columns(main, title, columns, is_given=True))
        else:
            _add_rival_file(layout, open_source(data, title), title, finder, options)
    for link in layout.links:
        if link.ids is None:
            link.agreeing += _other_shared_columns(layout, link)
            layout.notes.append(f"The rows of {link.other.name} were paired by position.")
    return layout


def lay_out_truth(source: Source, options: Options, hint: Sequence[str]) -> Layout:
    """For a file that need hold nothing but the truth, perhaps under another name."""
    layout = Layout([source])
    weight, count = (name and source.find(name) for name in (options.weight, options.count))
    find_extras(layout, replace(options, weight=weight, count=count))
    taken = layout.names_in(source)
    columns = roles.given(source, hint, "--truth") if all(map(source.find, hint)) else []
    columns = columns or roles.by_name(source, names.TRUTH, "--truth", taken)
    columns = columns or _lone_column(
        source, taken | set(filter(names.is_id, source.columns)), options
    )
    if not columns:
        raise source.no_column(next(name for name in hint if not source.find(name)), "--train")
    set_truth(layout, source, columns, options)
    return layout


def find_extras(layout: Layout, options: Options) -> None:
    """The columns that only options name. They may be in the truth's file."""

    def column(name: str, option: str, kind: Kind, required: bool = True) -> Field:
        for source in layout.sources:
            if (found := source.find(name)) is not None:
                return Field(source.number, found, kind, required=required)
        raise layout.sources[0].no_column(name, option)

    kinds: dict[str, Kind] = {"weight": "number", "count": "number", "group": "text"}
    for role, kind in kinds.items():
        if (name := getattr(options, role)) is not None:
            layout.extras[role] = column(name, f"--{role}", kind)
    ids = [link.ids[0].name for link in layout.links if link.ids]
    ids = ids or list(filter(names.is_id, layout.sources[0].columns))
    ids = [name for name in ids if names.key(name) == "id"] or ids
    if options.id is not None or len(ids) == 1:
        found = column(options.id or ids[0], "--id", "text", required=False)
        if options.mistakes:
            layout.extras["id"] = found
    binned = {name for terms in options.slicings for name, bins in terms if bins}
    for name in dict.fromkeys(name for terms in options.slicings for name, _ in terms):
        by = column(name, "--by", "either", required=False)
        if name in binned or roles.starts_with_fractions(layout.sources[by.file], by.name, options):
            by = by._replace(kind="number")
        layout.by[name] = by


def set_truth(layout: Layout, source: Source, columns: Sequence[str], options: Options) -> None:
    if options.label_sep == "":
        raise InputError("--label-sep takes the character between labels, such as '|'.")
    kind: Kind = "number" if options.command == "regress" else "label"
    layout.truth = roles.fields_of(source, columns, kind, options.label_sep is not None)
    if len(layout.truth) > 1:
        if kind == "number" or options.label_sep:
            raise InputError(
                f"{'regress' if kind == 'number' else '--label-sep'} takes one truth column, not "
                f"{listing(shown(f.title) for f in layout.truth)}. Choose one with --truth."
            )
    elif kind == "label" and (options.label_sep or roles.holds_sets(source, layout.truth[0])):
        layout.label_sep = options.label_sep or ITEM_SEPARATOR
        layout.truth = (layout.truth[0]._replace(required=False),)  # empty: a row without labels


def column_labels(truth: Sequence[Field]) -> list[str]:
    """The label that each of several truth columns stands for."""
    return names.without_shared_words([f.name if f.item is None else str(f.item) for f in truth])


def _first_labels(layout: Layout) -> set[str]:
    if len(layout.truth) > 1:
        return set(column_labels(layout.truth))
    source, name = layout.sources[layout.truth[0].file], layout.truth[0].name
    if layout.truth[0].kind == "number":
        return set()
    if layout.label_sep is None:
        return set(source.words(name))
    cells = (v if isinstance(v, list) else [v] for v in source.heads([name])[0])
    return {label for cell in cells for v in cell for label in items(word_of(v), layout.label_sep)}


def _find_main(
    layout: Layout, options: Options, reserved: set[str], hint: Sequence[str]
) -> ModelFinder:
    main, home = layout.sources[0], layout.sources[-1]
    is_given = bool(options.pred or options.score)
    named = {c for pattern in options.pred + options.score for c in roles.matching(main, pattern)}
    taken = layout.names_in(home) | (named | reserved if home is main else set())
    columns = roles.given(home, options.truth, "--truth", taken)
    if not columns and hint and all(map(home.find, hint)) and not taken & set(hint):
        columns = roles.given(home, hint, "--truth")
    columns = columns or roles.by_name(home, names.TRUTH, "--truth", taken)
    is_shared = not columns and home is not main
    columns = columns or _unnamed_truth(layout, options, taken)
    set_truth(layout, home, columns, options)

    stem = columns[0] if len(columns) == 1 else ""
    finder = ModelFinder(options, _first_labels(layout), stem, layout.label_sep is not None)
    taken = layout.names_in(main) | _keys(layout, main) | reserved
    twins = [] if home is main else [main.find(name) for name in columns]
    copies = [name for name in twins if name is not None] if all(twins) else []
    if is_given:
        model = finder.given(main, "", taken)
    else:
        model = finder.found(main, "", taken | set(copies))
        if copies and (not model.fields or (is_shared and not model.pred)):
            score = list(dict.fromkeys(f.name for f in model.score))
            model = finder.of_columns(main, "", copies, score)
            layout.notes.append(
                f"{listing(map(shown, copies))} was read as the truth in {home.name} "
                f"and as the prediction in {main.name}."
            )
        elif not model.fields and (
            home is not main or (options.no_header and len(main.columns) == 2)
        ):
            model = finder.of_columns(main, "", _lone_column(main, taken, options))
    if not model.fields:
        option = "--pred" if options.command == "regress" else "--pred or --score"
        raise roles.not_found(main, "the predictions", option)
    if both := [f for f in model.fields if f.file == home.number and f.name in columns]:
        raise InputError(f"The column {shown(both[0].name)} is both the truth and the prediction.")
    layout.models.append(model)
    if copies and not (is_given and layout.links[0].ids):
        _expect_same_truth(layout, layout.links[0], main, copies)
    return finder


def _unnamed_truth(layout: Layout, options: Options, taken: set[str]) -> list[str]:
    main, home = layout.sources[0], layout.sources[-1]
    free = [
        n for n in home.columns if n not in taken | _keys(layout, home) and not names.is_unnamed(n)
    ]
    columns: list[str] = []
    if options.no_header and home is main:
        columns = free[:1] if len(main.columns) == 2 else []
    elif home is main:  # Ludwig's Survived beside Survived_predictions
        columns = [name for name in free if f"{name}_predictions" in main.columns][:2]
        columns = columns if len(columns) == 1 else []
    else:
        columns = _lone_column(home, taken | _keys(layout, home), options)
        shared = [name for name in free if main.find(name) and not names.is_id(name)]
        has_pred = options.pred or any(names.key(name) in names.PRED for name in main.columns)
        # Beside a named prediction, shared columns are more likely features.
        if len(free) > 1 and not options.no_header and (len(shared) == len(free) or not has_pred):
            columns = shared
    if not columns:
        raise roles.not_found(home, "the truth", "--truth")
    return columns


def _lone_column(source: Source, taken: set[str], options: Options) -> list[str]:
    """The only column left, unless its name looks like the first row of a file without a header."""
    free = [name for name in source.columns if name not in taken and not names.is_unnamed(name)]
    if len(free) != 1:
        return []
    is_data = number(free[0], ".") is not None or free[0] in source.words(free[0])
    return [] if is_data and len(source.columns) == 1 and not options.no_header else free


def _keys(layout: Layout, source: Source) -> set[str]:
    return {f.name for link in layout.links for f in link.ids or () if f.file == source.number}


def _link(layout: Layout, other: Source, options: Options) -> Link:
    both = (layout.sources[0], other)
    shared = [name for name in both[0].columns if other.find(name) is not None]
    ids = [n for n in shared if names.is_id(n) or names.is_id(other.find(n) or "")]
    if options.id is not None:
        ids = [options.id]
    if len(ids) > 1:
        raise InputError(
            f"{both[0].name} and {other.name} share several ids: {listing(map(shown, ids))}. "
            "Say which pairs their rows with --id."
        )
    keys = [
        Field(s.number, roles.given(s, ids, "--id")[0], "text", required=False) for s in both if ids
    ]
    layout.sources.append(other)
    layout.links.append(Link(other, (keys[0], keys[1]) if keys else None))
    return layout.links[-1]


def _expect_same_truth(layout: Layout, link: Link, source: Source, columns: Sequence[str]) -> None:
    if not layout.names_in(source) & set(columns):
        kind, as_sets = layout.truth[0].kind, layout.label_sep is not None
        copies = roles.fields_of(source, columns, kind, as_sets)
        if len(copies) == len(layout.truth):
            link.agreeing += zip(layout.truth, copies, strict=True)


def _other_shared_columns(layout: Layout, link: Link) -> list[tuple[Field, Field]]:
    """What must agree for pairing by position to be believed."""
    main, other = layout.sources[0], link.other
    roles_of = [*layout.truth, *(f for model in layout.models for f in model.fields)]
    roles_of += [f for pair in link.agreeing for f in pair]
    busy = {(f.file, f.name) for f in roles_of}
    pairs = []
    for name in main.columns:
        twin = other.find(name)
        if twin is None or {(main.number, name), (other.number, twin)} & busy:
            continue
        is_output = names.has_role(name) or names.class_in(name)
        if not is_output and not any(isinstance(v, list | dict) for v in main.heads([name])[0]):
            pairs.append((Field(main.number, name, "text"), Field(other.number, twin, "text")))
    return pairs


def _rival_columns(main: Source, data: Any) -> list[str]:
    """The columns that --vs means; none if it means a file or a frame."""
    if not isinstance(data, str) or (data not in main.columns and exists(data)):
        return []
    if columns := roles.matching(main, data):
        return columns
    raise InputError(
        f"--vs: {shown(data)} is neither a file nor a column of {main.name}. {main.described()}"
    )


def _rival_name(given: str | None, data: Any, columns: Sequence[str], layout: Layout) -> str:
    name = given
    if name is None and columns:
        name = columns[0] if len(columns) == 1 else data.replace("*", "").strip("_-. ")
    elif name is None and is_path(data):
        steps = public_name(os.fsdecode(data)).replace(os.sep, "/").split("/")
        stems = [_stem(step) for step in steps if not any(mark in step for mark in "*?")]
        name = next(filter(None, reversed(stems)), None)
    if not name:
        raise InputError("--vs: give this model a name, as in NAME=FILE or vs={'old': frame}.")
    if name == "baseline" or name in (model.name for model in layout.models):
        why = "stands for the best dummy" if name == "baseline" else "is used twice"
        raise InputError(f"--vs: the name {shown(name)} {why}. Choose another with --vs NAME=FILE.")
    return name


def _stem(name: str) -> str:
    stem, extension = os.path.splitext(name)
    return os.path.splitext(stem)[0] if extension.lower() in (".gz", ".zst", ".bz2") else stem


def _add_rival_file(
    layout: Layout, source: Source, name: str, finder: ModelFinder, options: Options
) -> None:
    link = _link(layout, source, options)
    main = layout.models[0]

    def twins(fields: Sequence[Field]) -> list[str]:
        found = [source.find(column) for column in dict.fromkeys(f.name for f in fields)]
        return [column for column in found if column] if all(found) else []

    # In Kaggle's layout, a column with the truth's name is the prediction.
    is_kaggle = {names.key(f.name) for f in main.fields} & {names.key(f.name) for f in layout.truth}
    truth = [] if is_kaggle else twins(layout.truth)
    taken = _keys(layout, source) | set(truth) | set(twins(list(layout.extras.values())))
    if main.is_given and all(roles.matching(source, p) for p in options.pred + options.score):
        model = finder.given(source, name, taken)
    else:
        roles.refuse_old_pycaret(source, Options(options.command))
        model = finder.found(source, name, taken)
    if not model.fields:
        columns = twins(main.pred) or _lone_column(source, taken, options)
        model = finder.of_columns(source, name, columns)
    if not model.fields:
        raise InputError(
            f"--vs: no column of {source.name} has a usual name for predictions, or the name "
            f"that {layout.sources[0].name} uses. {source.described()}"
        )
    layout.models.append(model)
    usual = [n for n in source.columns if names.key(n) in names.TRUTH and not is_kaggle]
    _expect_same_truth(layout, link, source, truth or usual)
