"""What the first rows of a column hold, and whether it can be the prediction of another."""

import re
from collections import Counter
from functools import cached_property

import numpy as np

from evalcli.data.rows import Array
from evalcli.options import ReadOptions
from evalcli.reading.columns.cells import word_of
from evalcli.reading.columns.literals import is_missing_word, loose_key
from evalcli.reading.formats.sources import Source
from evalcli.reading.roles.finder import has_lists, head_numbers
from evalcli.reading.roles.labels import pair_of

_MAGNITUDE = 10  # how many times larger the truth or its prediction may typically be
_FEW_ROWS = 20  # so few may count upwards by chance


class Sample:
    """The first cells of one column."""

    def __init__(self, source: Source, name: str, options: ReadOptions) -> None:
        self.name, self._options = name, options
        self._cells: list[object] = source.heads([name])[0]
        self.is_list = has_lists(self._cells)

    @cached_property
    def keys(self) -> list[str]:
        """Each cell as a label, which is empty where it is missing."""
        words = map(word_of, self._cells)
        return ["" if is_missing_word(w) or w in self._options.na else loose_key(w) for w in words]

    @cached_property
    def labels(self) -> Counter[str]:
        return Counter(filter(None, self.keys))

    @cached_property
    def numbers(self) -> Array | None:
        """Each cell as a number, NaN where it is missing. None if one is text, or all missing."""
        found = head_numbers(self._cells, self._options)
        return np.array(found) if found and np.isfinite(found).any() else None

    @cached_property
    def present(self) -> Array:
        return np.empty(0) if self.numbers is None else self.numbers[np.isfinite(self.numbers)]

    @property
    def has_fractions(self) -> bool:
        return bool((self.present % 1).any())

    @property
    def is_continuous(self) -> bool:
        return self.has_fractions and len(self.labels) > self.labels.total() / 2

    @property
    def is_share(self) -> bool:
        """Whether it looks like a probability."""
        return self.has_fractions and bool(self.present.min() >= 0 and self.present.max() <= 1)

    @property
    def is_index(self) -> bool:
        """Whether it counts the rows."""
        return len(self.present) > _FEW_ROWS and bool((np.diff(self.present) == 1).all())

    @property
    def is_indicator(self) -> bool:
        return pair_of(self.labels) is not None

    def mean_where(self, truth: "Sample", label: str) -> float:
        """The mean of its numbers on the rows that have that label."""
        rows = zip(truth.keys, () if self.numbers is None else self.numbers, strict=False)
        values = [value for key, value in rows if key == loose_key(label) and np.isfinite(value)]
        return sum(values) / max(len(values), 1)


def fits(truth: Sample, model: Sample, options: ReadOptions) -> bool:
    """Whether they hold the same kind of value, however good or bad the model is."""
    if truth.is_index or model.is_index or not truth.labels:
        return False
    if truth.is_list or model.is_list:
        return model.is_list
    if options.command == "regress":
        return _are_of_one_scale(truth.present, model.present)
    if is_score_of(truth, model):
        return len(truth.labels) <= max(truth.labels.total() / 2, 2)
    if pair_of([*truth.labels, *model.labels]):
        return True
    if model.numbers is None and _share_quoting(model, truth) >= 0.5:
        return True
    return _share_among(model, truth) >= 0.5 and _share_among(truth, model) >= 0.25


def is_score_of(truth: Sample, model: Sample) -> bool:
    """Fractions are scores, unless the classes are those very fractions."""
    return model.has_fractions and not (truth.has_fractions and _share_among(model, truth) >= 0.5)


def may_be_points(truth: Sample, model: Sample) -> bool:
    """Whole numbers beside two classes may be scores too, but only an option says so."""
    return len(model.present) > 0 and len(truth.labels) <= 2 < len(model.labels)


def _are_of_one_scale(one: Array, other: Array) -> bool:
    if not (len(one) and len(other)):
        return False
    small, large = sorted(float(np.abs(values).mean()) for values in (one, other))
    return large <= _MAGNITUDE * small or bool(one.min() <= other.min() <= other.max() <= one.max())


def _share_among(sample: Sample, other: Sample) -> float:
    shared = sum(count for label, count in sample.labels.items() if label in other.labels)
    return shared / max(sample.labels.total(), 1)


def _share_quoting(model: Sample, truth: Sample) -> float:
    """Of the model's cells, those that have a true label among their words."""
    quoting = sum(
        count
        for text, count in model.labels.items()
        if not truth.labels.keys().isdisjoint(re.findall(r"\w+", text))
    )
    return quoting / max(model.labels.total(), 1)


def agreement(truth: Sample, model: Sample, options: ReadOptions) -> float:
    """About 0 for unrelated columns and 1 for equal ones. It only ranks what a refusal suggests.

    For values it is the concordance correlation (Lin, 1989), for a score the correlation with
    one class, and for labels kappa (Cohen, 1960).
    """
    if len(truth.keys) != len(model.keys) or not (truth.labels and model.labels):
        return 0.0
    if model.numbers is not None and options.command == "regress" and truth.numbers is not None:
        return _concordance(truth.numbers, model.numbers)
    if model.numbers is not None and (is_score_of(truth, model) or may_be_points(truth, model)):
        is_last = np.array(truth.keys) == max(truth.labels)
        found = _concordance(_standardised(is_last * 1.0), _standardised(model.numbers))
        is_either = len(truth.labels) == 2 and not truth.is_indicator  # may be the positive one
        return (abs(found) if is_either else found) / max(len(truth.labels) - 1, 1)
    rows = len(truth.keys)
    same = sum(a == b != "" for a, b in zip(truth.keys, model.keys, strict=True)) / rows
    chance = sum(count * model.labels[label] for label, count in truth.labels.items()) / rows**2
    return (same - chance) / (1 - chance) if chance < 1 else 0.0


def _standardised(values: Array) -> Array:
    return (values - np.nanmean(values)) / (np.nanstd(values) or 1)  # type: ignore[no-any-return]


def _concordance(one: Array, other: Array) -> float:
    both = np.isfinite(one) & np.isfinite(other)
    if both.sum() < 2:
        return 0.0
    one, other = one[both], other[both]
    spread = one.var() + other.var() + (one.mean() - other.mean()) ** 2
    return float(np.nan_to_num(1 - np.mean((one - other) ** 2) / spread)) if spread else 0.0
