"""What a run is asked to do: the same record for the command line, a config file and Python."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from evalcli.errors import InputError, suggestion

Command = Literal["classify", "regress"]

CLASSIFY_ONLY = frozenset(
    {"score", "positive", "classes", "top_confidence", "task", "label_sep", "logits"}
    | {"label_match", "threshold", "subject_to", "cost", "tune_on", "sweep", "sweep_at"}
)
REGRESS_ONLY = frozenset({"quantile"})
CHOICES = {"task": ("binary", "multiclass", "multilabel"), "label_match": ("exact", "loose")}


@dataclass(frozen=True)
class Options:
    """Each field is the option of the same name. `Any` marks a path or a data frame."""

    command: Command
    # Columns
    truth: tuple[str, ...] = ()
    pred: tuple[str, ...] = ()
    score: tuple[str, ...] = ()
    truth_file: Any = None
    id: str | None = None
    weight: str | None = None
    count: str | None = None
    group: str | None = None
    # Labels and scores
    positive: str | None = None
    classes: tuple[str, ...] = ()
    top_confidence: bool = False
    task: str | None = None
    label_sep: str | None = None
    logits: bool = False
    drop_missing: bool = False
    na: tuple[str, ...] = ()
    label_match: str | None = None
    # File format
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    no_header: bool = False
    cluster: Any = None
    # Metrics and baselines
    metric: tuple[str, ...] = ()
    confidence: float = 0.95
    train: Any = None
    constant: str | None = None
    quantile: float | None = None
    plugin: tuple[str, ...] = ()
    # Thresholds
    threshold: str | None = None
    subject_to: tuple[str, ...] = ()
    cost: tuple[str, ...] = ()
    tune_on: Any = None
    sweep: bool = False
    sweep_at: tuple[str, ...] = ()
    # Comparing, slicing, gating
    vs: tuple[tuple[str | None, Any], ...] = ()  # (name, if given; a file, column or frame)
    by: tuple[str, ...] = ()
    mistakes: int = 0
    require: tuple[str, ...] = ()
    require_each: tuple[str, ...] = ()
    min_slice: int = 30
    plot: bool = False  # also work out Report.charts

    @property
    def slicings(self) -> list[list[tuple[str, int | None]]]:
        """For each --by, the columns that it crosses, with the number of bins asked for, or 0."""
        return [[_binned(term) for term in text.split("+")] for text in self.by]

    @staticmethod
    def of(command: Command, given: Mapping[str, Any]) -> "Options":
        """Check and normalise keywords. None means that an option was not given."""
        foreign = REGRESS_ONLY if command == "classify" else CLASSIFY_ONLY
        kinds = {f.name: f.type for f in fields(Options)[1:] if f.name not in foreign}
        values = {}
        for name, value in given.items():
            if name not in kinds:
                raise InputError(f"{command} has no option '{name}'.{suggestion(name, kinds)}")
            if value is not None:
                values[name] = _normalised(name, kinds[name], value)
        options = Options(command, **values)
        options._check()
        return options

    def _check(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"{flag(name)} must be one of {', '.join(choices)}.")
        if not 0 < self.confidence < 1:
            raise InputError("--confidence must lie between 0 and 1, such as 0.95.")
        if self.quantile is not None and not 0 < self.quantile < 1:
            raise InputError("--quantile must lie between 0 and 1, such as 0.9.")
        if self.require_each and not self.by:
            raise InputError("--require-each judges slices: say which with --by COLUMN.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _normalised(name: str, kind: object, value: Any) -> Any:
    if kind is Any:
        return value
    if name == "vs":
        return tuple(value.items() if isinstance(value, Mapping) else map(_named, _several(value)))
    if name == "cost" and isinstance(value, Mapping):
        value = [f"{outcome}={price}" for outcome, price in value.items()]
    if name in ("classes", "cost", "sweep_at") and isinstance(value, str):
        value = [item.strip() for item in value.split(",")]
    if kind == tuple[str, ...]:
        return tuple(map(str, _several(value)))
    if kind is bool:
        if value not in (True, False):
            raise InputError(f"{flag(name)} is true or false, not {value!r}.")
        return bool(value)
    if kind == str | None:
        if isinstance(value, list | tuple | dict):
            raise InputError(f"{flag(name)} takes one value, not {value!r}.")
        return str(value)
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise InputError(f"{flag(name)} takes a number, not {value!r}.") from None
    if kind is int and not (number >= 0 and number.is_integer()):
        raise InputError(f"{flag(name)} takes a whole number from 0 up, not {value!r}.")
    return int(number) if kind is int else number


def _several(value: Any) -> Iterable[Any]:
    is_one = isinstance(value, str) or hasattr(value, "columns") or not isinstance(value, Iterable)
    return [value] if is_one else value


def _named(rival: Any) -> tuple[str | None, Any]:
    # Hive-style paths hold an equals sign too.
    if isinstance(rival, str) and "=" in rival and not os.path.exists(rival):
        name, _, source = rival.partition("=")
        if "/" not in name:
            return name, source
    return None, rival


def _binned(term: str) -> tuple[str, int | None]:
    column, _, bins = term.rpartition(":")
    if column and bins == "each":
        return column, 0
    if not (column and bins.isdecimal()):
        return term, None
    if int(bins) < 2:
        raise InputError(f"--by {term}: ask for at least 2 bins.")
    return column, int(bins)
