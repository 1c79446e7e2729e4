"""Columns that could fill a role by the words in their names, or by being the only one left.

A name is only believed where the first rows bear it out.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from evalcli.options import ReadOptions
from evalcli.reading.columns import names
from evalcli.reading.formats.sources import Source
from evalcli.reading.roles import conventions, finder, quantiles
from evalcli.reading.roles.class_columns import summing_to_one
from evalcli.reading.roles.conventions import Role
from evalcli.reading.roles.samples import Sample, fits

_MOST_COMPARED = 20  # of a model's columns, which may be a thousand classes


class Candidates:
    """The free columns of one file."""

    def __init__(self, source: Source, taken: Collection[str], options: ReadOptions) -> None:
        self.source, self.options = source, options
        self.free = list(dict.fromkeys(finder.free_columns(source, taken)))
        self._samples: dict[str, Sample] = {}

    def samples(self, columns: Iterable[str]) -> list[Sample]:
        columns = list(columns)
        self.source.heads(columns)  # in one read
        for name in columns:
            if name not in self._samples:
                self._samples[name] = Sample(self.source, name, self.options)
        return [self._samples[name] for name in columns]

    def sample(self, column: str) -> Sample:
        return self.samples([column])[0]

    @cached_property
    def roles(self) -> dict[str, Role]:
        """What each name says, if anything. credit_score says nothing unless it lies in [0, 1]."""
        worded = [name for name in self.free if conventions.roles_in(name) or names.class_in(name)]
        self.samples(name for name in worded if conventions.roles_in(name) != ["truth"])
        return {name: role for name in worded if (role := self._role(name))}

    def _role(self, name: str) -> Role | None:
        found = conventions.roles_in(name)
        if self.options.command == "classify" and ("score" in found or not found):
            sample = self.sample(name)
            is_called_so = found and not conventions.VAGUE_SCORES & set(conventions.words(name))
            is_usual = names.role_key(name) in names.SCORE
            if (
                is_usual
                or sample.is_share
                or sample.is_list
                or (is_called_so and sample.has_fractions)
            ):
                return "score"
        return next((role for role in found if role != "score"), None)

    def model_columns(self) -> list[str]:
        """Every column with a prediction's or score's word."""
        worded = [name for name, role in self.roles.items() if role != "truth"]
        # p_cat is a score beside p_dog, and p_value is none.
        summed = (
            [] if all(map(conventions.roles_in, worded)) else summing_to_one(self.samples(worded))
        )
        worded = [n for n in worded if conventions.roles_in(n) or any(n in run for run in summed)]
        plain = [name for name in worded if not conventions.is_aside(name)]
        # predicted_rate is about some other column, unless actual_rate shows otherwise.
        found = plain or [name for name in worded if self.partners(name)]
        if self.options.command == "regress":
            return [s.name for s in self.samples(found) if s.numbers is not None or s.is_list]
        return found

    def likely_model(self) -> list[str]:
        """The columns that speak for a model before the truth is known."""
        found = self.model_columns()
        if self.options.command == "regress":
            taken = set(self.source.columns) - set(self.free)
            stems = quantiles.forecasts(self.source, taken, self.options)
            found += [name for each in stems.values() for name in each.values()]
        return found

    def partners(self, column: str) -> list[str]:
        """The truth that a prediction is named after: price or actual_price, for price_pred."""
        subject = conventions.subject(column)
        found = [name for name in self._by_subject.get(subject, ()) if name != column]
        if not subject:
            return [name for name in found if names.key(name) == conventions.unpredicted(column)]
        called_true = [name for name in found if self.roles.get(name) == "truth"]
        if conventions.is_aside(column):
            is_key = conventions.is_key(column)
            found = called_true or ([] if is_key else found)
            return [n for n in found if fits(self.sample(n), self.sample(column), self.options)]
        return called_true or ([] if subject.isdecimal() else found)

    @cached_property
    def _by_subject(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.free:
            if self.roles.get(name) in ("truth", None):
                found.setdefault(conventions.subject(name), []).append(name)
        return found

    def truths(self, model: Sequence[Sample]) -> list[str]:
        """The likeliest kind of candidate for the truth. The model may be in another file."""
        own = {sample.name for sample in model}
        is_numeric = self.options.command == "regress"
        telling = [each for each in model if is_numeric or not each.has_fractions] or model
        telling = telling[:_MOST_COMPARED]

        def fitting(columns: Iterable[str]) -> list[str]:
            found = self.samples(name for name in columns if name not in own)
            return [
                truth.name
                for truth in found
                if not model or any(fits(truth, each, self.options) for each in telling)
            ]

        paired = dict.fromkeys(name for each in model for name in self._partners_of(each.name))
        if partners := [name for name in paired if name not in own]:
            return partners
        worded = [name for name, role in self.roles.items() if role == "truth"]
        found = fitting(name for name in worded if not conventions.is_aside(name))
        found = found or fitting(self._called("truth"))
        if found or not model:
            return found
        others = [name for name in self._others(own) if self.roles.get(name) in ("truth", None)]
        if len(self._others(own)) == 1:
            return fitting(name for name in others if not conventions.is_aside(name))
        return self._with_same_text(others, model)

    def _partners_of(self, column: str) -> list[str]:
        is_here = column in self.source.columns
        return self.partners(column) if is_here or not conventions.is_aside(column) else []

    def _with_same_text(self, columns: Sequence[str], model: Sequence[Sample]) -> list[str]:
        """Features may hold 0 and 1, or yes and no, but not the very names of the classes."""
        said = [each for each in model if each.numbers is None and not each.is_indicator]
        said = [each for each in said if len(each.labels) > 1]
        return [
            truth.name
            for truth in self.samples(columns if said else ())
            if truth.labels.keys() >= said[0].labels.keys() and fits(truth, said[0], self.options)
        ]

    def models(self, truth: Sequence[Sample]) -> list[str]:
        """The likeliest kind of candidate for the predictions of a truth."""
        own = {sample.name for sample in truth}

        def fitting(columns: Iterable[str]) -> list[str]:
            found = self.samples(name for name in columns if name not in own)
            return [each.name for each in found if fits(truth[0], each, self.options)]

        levelled = quantiles.by_stem(self.free) if self.options.command == "regress" else {}
        own.update(name for each in levelled.values() for name in each.values())
        subjects = {conventions.subject(sample.name) for sample in truth} - {""}
        worded = [name for name in self.model_columns() if name not in own]
        named_after = [
            name
            for name, role in self.roles.items()
            if role != "truth" and name not in own and conventions.subject(name) in subjects
        ]
        if named_after:
            general = [name for name in worded if not conventions.subject(name)]
            return named_after + general
        if worded:
            return fitting(worded) or worded
        if found := fitting(self._called("pred")):
            return found
        others = self._others(own)
        if len(others) != 1 or len(truth) != 1 or levelled or self.options.quantile:
            return []
        is_doubtful = (
            conventions.is_aside(others[0])
            or self.roles.get(others[0]) == "truth"
            or names.key(others[0]) in conventions.TWO_FACED | conventions.WHOLE_NAMES["truth"]
        )
        return [] if is_doubtful else fitting(others)

    def _called(self, role: Role) -> list[str]:
        return [name for name in self.free if names.key(name) in conventions.WHOLE_NAMES[role]]

    def _others(self, own: Collection[str]) -> list[str]:
        """The columns besides these, without ids, indexes and what the rows are sliced by."""
        sliced = [term.column for terms in self.options.slicings for term in terms]
        busy = {*own, *sliced, self.options.fold}
        found = [n for n in self.free if n not in busy and not (names.is_id(n) or _is_index(n))]
        return found if len(found) > 3 else [s.name for s in self.samples(found) if not s.is_index]


def _is_index(name: str) -> bool:
    return conventions.KEYS.issuperset(conventions.words(name))
