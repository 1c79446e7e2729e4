"""The small language of --require, --subject-to and --threshold. It is parsed, never evaluated."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from evalcli.errors import InputError
from evalcli.metrics.catalogue import interval_method
from evalcli.metrics.kinds import Metric, OfCounts
from evalcli.metrics.registry import Settings, find
from evalcli.records import record

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_METRIC = r"(?P<name>[\w.^²-]+?)(?P<end>\.low|\.high)?(?P<label>\[.+\])?(?P<late>\.low|\.high)?"
_BOUND = re.compile(rf"{_METRIC}\s*(?P<sign>[<>]=?)\s*(?P<number>[^\s<>=]+)")
_VERSUS = re.compile(rf"{_METRIC}\s+(?:beats|within\s+(?P<number>\S+)\s+of)\s+(?P<rival>.+)")
EXAMPLES = "'f1>=0.8', 'recall.low>=0.9', 'f1 beats baseline' or 'rmse within 0.5 of old'"


@record
class Bound:
    """`recall.low>=0.9`"""

    text: str
    metric: Metric
    end: str | None  # "low" or "high"
    sign: str
    limit: float

    @property
    def subject(self) -> str:
        return self.metric.name + (f".{self.end}" if self.end else "")

    def is_on_limit(self, value: Any) -> Any:
        """Rounding must not decide a value that lies exactly on the limit."""
        return abs(value - self.limit) <= 1e-14 * abs(self.limit)

    def holds(self, value: Any) -> Any:
        compared, on_limit = COMPARISONS[self.sign](value, self.limit), self.is_on_limit(value)
        return compared | on_limit if self.sign.endswith("=") else compared > on_limit

    def shortfall(self, value: Any) -> Any:
        return (self.limit - value) * (1 if self.sign.startswith(">") else -1)


@record
class Versus:
    """`f1 beats old`, or with a margin `f1 within 0.01 of old`."""

    text: str
    metric: Metric
    rival: str
    margin: float | None


Rule = Bound | Versus


@record
class Objective:
    """`max:f1`, and what it is subject to."""

    text: str
    metric: OfCounts
    sign: int
    bounds: Sequence[Bound]


def number(text: str, where: str) -> float:
    try:
        value = float(text[:-1] + "e-2" if text.endswith("%") else text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{where}: '{text}' is not a number.")
    return value


def parse_rule(text: str, settings: Settings) -> Rule:
    rule = text.strip().replace("≥", ">=").replace("≤", "<=")
    match = _BOUND.fullmatch(rule) or _VERSUS.fullmatch(rule)
    if match is None:
        if re.fullmatch(_METRIC, rule):
            raise InputError(
                f"The rule '{text}' compares with nothing. Put it in quotes, as in '{text}>=0.8': "
                "a shell takes an unquoted > or < for a file."
            )
        raise InputError(f"Cannot read the rule '{text}'. Write it like {EXAMPLES}.")
    metric = find(match["name"] + (match["label"] or ""), settings)
    end = (match["end"] or match["late"] or "")[1:] or None
    if (end or match.re is _VERSUS) and interval_method(metric) is None:
        raise InputError(f"'{text}' needs an interval, and {metric.name} has none. Use a bound.")
    amount = None if match["number"] is None else number(match["number"], f"In the rule '{text}'")
    if match.re is _VERSUS:
        if end or (amount or 0) < 0:
            raise InputError(f"Cannot read the rule '{text}'. Write it like {EXAMPLES}.")
        if (amount or 0) > metric.high - metric.low and metric.name != "cost":
            raise _out_of_range(text, metric, match["number"])
        return Versus(text, metric, match["rival"].strip(), amount)
    assert amount is not None
    if metric.bounded and not metric.low <= amount <= metric.high and metric.name != "cost":
        raise _out_of_range(text, metric, match["number"])
    return Bound(text, metric, end, match["sign"], amount)


def _out_of_range(rule: str, metric: Metric, amount: str) -> InputError:
    return InputError(
        f"In the rule '{rule}': {metric.name} lies between {metric.low:g} and {metric.high:g}. "
        f"For a percentage write {amount}%."
    )


def parse_threshold(
    text: str | None, subject_to: Sequence[str], settings: Settings
) -> float | Objective | None:
    way, colon, name = (text or "").partition(":")
    if not colon:
        if subject_to:
            raise InputError("--subject-to limits a choice: add one, such as --threshold max:f1.")
        hint = "--threshold takes a number, or a choice such as max:f1"
        return None if text is None else number(text.strip(), hint)
    if way.strip().lower() not in ("max", "min"):
        raise InputError(f"--threshold {text}: write max:METRIC or min:METRIC.")
    bounds = []
    for rule in (parse_rule(limit, settings) for limit in subject_to):
        if not isinstance(rule, Bound):
            raise InputError(
                f"--subject-to takes a bound such as 'recall>=0.9', not '{rule.text}'."
            )
        _at_a_threshold(rule.metric)
        bounds.append(rule)
    metric, way = _at_a_threshold(find(name, settings)), way.strip().lower()
    return Objective(f"{way}:{metric.name}", metric, 1 if way == "max" else -1, bounds)


def _at_a_threshold(metric: Metric) -> OfCounts:
    if not isinstance(metric, OfCounts) or metric.average or metric.label:
        raise InputError(
            f"A threshold cannot be chosen by {metric.name}. Use a metric of one confusion matrix, "
            "such as f1, recall or cost; with several labels it applies to each."
        )
    return metric


def parse_cost(items: Sequence[str]) -> dict[str, float]:
    prices = {}
    for item in items:
        outcome, _, price = (part.strip() for part in item.lower().partition("="))
        if outcome not in ("tp", "fp", "fn", "tn") or outcome in prices:
            raise InputError(f"--cost: cannot read '{item}'. Write it like fp=1,fn=20 (or tp, tn).")
        prices[outcome] = number(price, f"--cost {item}")
    return prices
