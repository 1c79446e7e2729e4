"""The truth and the evaluated model: by options, then usual names, then the words in names."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from evalcli.errors import InputError, Retry, listing
from evalcli.options import ReadOptions
from evalcli.reading.columns import names
from evalcli.reading.columns.literals import shown
from evalcli.reading.formats.sources import Source
from evalcli.reading.roles import conventions, finder
from evalcli.reading.roles.class_columns import class_lists
from evalcli.reading.roles.finder import AmbiguityError, ModelColumns
from evalcli.reading.roles.layout import Layout, expect_same_truth, id_columns
from evalcli.reading.roles.model_finder import ModelFinder

if TYPE_CHECKING:
    from evalcli.reading.roles.proposal import Proposal


def propose(layout: Layout, options: ReadOptions, reserved: Collection[str] = ()) -> "Proposal":
    from evalcli.reading.roles.proposal import Proposal  # a file with usual names never needs it

    return Proposal.of(layout, options, reserved)


def find_truth(
    layout: Layout, options: ReadOptions, reserved: set[str], hint: Sequence[str]
) -> list[str]:
    """Its columns in the layout's last file."""
    main, home = layout.sources[0], layout.sources[-1]
    if options.correct is not None:
        return finder.given(main, [options.correct], "--correct")[:1]
    named = _named_model(main, options)
    taken = layout.names_in(home) | ({*named, *reserved} if home is main else set())
    if problem := finder.old_pycaret(main, options):
        raise InputError(
            problem, *propose(layout, options, reserved).for_confidence("Label", "Score")
        )
    if columns := finder.given(home, options.truth, "--truth", taken):
        return columns
    if hint and all(map(home.find, hint)) and not taken & set(hint):
        return finder.given(home, hint, "--truth")
    taken |= _lists_of_classes(home, taken, named)
    if not (columns := finder.usual(home, names.TRUTH, taken)) and home is main:
        _refuse_as_rival(reserved, names.TRUTH, "the truth")
    if len(columns) == 1:
        return columns
    if not columns and (unnamed := _unnamed_truth(layout, options, taken)):
        return unnamed
    proposal = propose(layout, options, reserved)
    if not columns and _has_header(home, options):
        likely = [] if options.pred or options.score else proposal.models.likely_model()
        model = proposal.models.samples([*likely, *named] or sorted(reserved))
        columns = [name for name in proposal.truths.truths(model) if name not in taken]
    if len(columns) != 1:
        # Without --vs, the reserved columns are the models of a leaderboard.
        raise proposal.for_truth(columns, named if options.vs else named or sorted(reserved))
    return columns


def find_model(
    layout: Layout, models: ModelFinder, options: ReadOptions, reserved: set[str]
) -> None:
    main, home = layout.sources[0], layout.sources[-1]
    truth = list(dict.fromkeys(field.name for field in layout.truth))
    taken = layout.names_in(main) | id_columns(layout, main) | reserved
    twins = [] if home is main else [main.find(name) for name in truth]
    copies = [name for name in twins if name is not None] if all(twins) else []
    is_given = bool(options.pred or options.score)
    try:
        if is_given:
            model = models.given(main, "", taken)
        else:
            model = models.found(main, "", taken | set(copies))
            model = _or_unnamed(model, layout, models, options, taken, copies)
            model = models.with_its_labels(model, main, taken)
        if not model.fields:
            _refuse_as_rival(reserved, names.PRED | names.SCORE, "the model to evaluate")
            model = _by_words(layout, models, options, taken, reserved)
    except AmbiguityError as error:
        raise propose(layout, options, reserved).for_model(truth, error.message) from None
    both = {f.name for f in model.fields if f.file == home.number}.intersection(truth)
    if both and options.correct is None:
        raise InputError(f"The column {shown(min(both))} is both the truth and the prediction.")
    layout.models.append(model)
    if copies and not (is_given and layout.links[0].ids):
        expect_same_truth(layout, layout.links[0], main, copies)


def _named_model(main: Source, options: ReadOptions) -> list[str]:
    patterns = (*options.pred, *options.score, *filter(None, options.quantile_columns.values()))
    return list(dict.fromkeys(c for pattern in patterns for c in finder.matching(main, pattern)))


def _lists_of_classes(home: Source, taken: Collection[str], named: Sequence[str]) -> set[str]:
    """A list `labels` that names the items of a list of scores is no truth.

    A row of two indicators, [0, 1], only looks like one.
    """
    if not finder.usual(home, ["labels"], taken):
        return set()
    scores = named or finder.usual(home, names.SCORE | names.PRED, taken)
    found = set()
    for column in (column for name in scores[:2] for column in class_lists(home, name)):
        cells = [cell for cell in home.heads([column])[0] if isinstance(cell, list)]
        sets = {frozenset(map(str, cell)) for cell in cells}
        is_marks = all(item in (0, 1) for item in cells[0])
        if len(finder.usual(home, names.TRUTH, taken)) > 1 or (len(sets) == 1 and not is_marks):
            found.add(column)
    return found


def _has_header(source: Source, options: ReadOptions) -> bool:
    return not options.no_header and not finder.starts_with_data(source)


def _unnamed_truth(layout: Layout, options: ReadOptions, taken: set[str]) -> list[str]:
    """The truth by its place, or by being what a truth file is for."""
    main, home = layout.sources[0], layout.sources[-1]
    taken = taken | id_columns(layout, home)
    free = finder.free_columns(home, taken)
    if options.no_header and home is main:
        return free[:1] if len(main.columns) == 2 else []
    if home is main:  # Ludwig's Survived beside Survived_predictions
        stems = set(free) & {n[:-12] for n in main.columns if n.endswith("_predictions")}
        return list(stems) if len(stems) == 1 else []
    shared = [name for name in free if main.find(name) and not names.is_id(name)]
    has_pred = options.pred or _has_prediction(main, shared)
    # Beside a named prediction, shared columns are more likely features.
    if len(free) > 1 and not options.no_header and (len(shared) == len(free) or not has_pred):
        return shared
    return finder.lone_column(home, taken, options)


def _has_prediction(source: Source, others: Collection[str]) -> bool:
    """Whether a column is called a prediction, besides those that the truth's file has too."""
    own = (name for name in source.columns if name not in others)
    return bool(finder.usual(source, names.PRED, ())) or any(
        "pred" in conventions.roles_in(name) and not conventions.is_aside(name) for name in own
    )


def _or_unnamed(
    model: ModelColumns,
    layout: Layout,
    models: ModelFinder,
    options: ReadOptions,
    taken: set[str],
    copies: Sequence[str],
) -> ModelColumns:
    """Where usual names found too little: the truth's own names (Kaggle), or a lone column."""
    main, home = layout.sources[0], layout.sources[-1]
    is_truth_named = options.truth or names.role_key(layout.truth[0].name) in names.TRUTH
    if not model.fields and copies and _has_prediction(main, copies):
        return model
    if copies and (not model.fields or not (is_truth_named or model.pred)):
        layout.notes.append(
            f"The columns that both files have ({listing(copies, 4)}) were read as truth in "
            f"{home.name} and as predictions in {main.name}."
        )
        return models.of_columns(main, "", copies, list({f.name: None for f in model.score}))
    if not model.fields and (home is not main or (options.no_header and len(main.columns) == 2)):
        return models.of_columns(main, "", finder.lone_column(main, taken, options))
    return model


def _by_words(
    layout: Layout, models: ModelFinder, options: ReadOptions, taken: set[str], reserved: set[str]
) -> ModelColumns:
    main = layout.sources[0]
    proposal = propose(layout, options, reserved)
    truth = list(dict.fromkeys(field.name for field in layout.truth))
    model = models.by_words(main, "", taken)
    if not model.fields or not (options.truth or _has_header(main, options)):
        raise proposal.for_model(truth)
    # y may be a coordinate, where actual_price stands beside predicted_price.
    partners = [name for field in model.fields[:1] for name in proposal.models.partners(field.name)]
    if partners and set(truth).isdisjoint(partners) and options.truth_file is None:
        if options.truth:
            raise proposal.for_model(truth)
        raise proposal.for_truth([*partners, *truth], [])
    return model


def _refuse_as_rival(reserved: set[str], usual: Collection[str], role: str) -> None:
    if taken := [name for name in reserved if names.key(name) in usual]:
        raise InputError(
            f"--vs takes {shown(min(taken))} as another model, which leaves no column for {role}. "
            "Give --vs the other model's column or file.",
            Retry("Without a rival", vs=None),
        )
