"""Figures and dummies in words, as several topics put them."""

from evalcli.analyses.study import Study
from evalcli.errors import listing
from evalcli.results import Comparison, Estimate
from evalcli.results.numbers import Scale


def percents(*shares: float) -> list[str]:
    """With the digits to tell them from each other, and from none and all."""
    figures = {round(share, 9) for share in (*shares, 0, 1)}
    decimals = next(
        (d for d in range(7) if len({f"{share:.{d}%}" for share in figures}) == len(figures)), 7
    )
    return [f"{share:.{decimals}%}" for share in shares]


def rows(count: float, of: int) -> str:
    return f"{count:,.0f} row{'s' * (round(count) != 1)} ({percents(count / of)[0]})"


def figures(own: Estimate, other: Comparison) -> tuple[str, str]:
    """The model's and the other's, as the table shows them."""
    scale = Scale(own)
    return scale(own.value if other.own_value is None else other.own_value), scale(other.value)


def against(own: Estimate, other: Comparison) -> str:
    return " against ".join(figures(own, other))


def dummy_in_words(study: Study, name: str | None) -> str:
    """What the dummy does, to follow "than" or "for"."""
    dummy = next(dummy for dummy in study.dummies if dummy.name == name)
    if dummy.is_random:
        return "guessing at random"
    if not study.task.has_classes:
        return f"always predicting {'one value' if name == 'constant' else f'the {name}'}"
    if name == "prior":
        return "giving every row the same score"
    if study.task.has_label_sets:
        return "always giving the same labels"
    says = int(dummy.pred[0, 0]) if study.task.has_positive_class else int(dummy.pred[0].argmax())
    label = listing([(study.train or study.sample).data.labels[says]])
    return f"always saying {label if label.isdecimal() else repr(label)}"
