"""Whether the probabilities can be believed, and if not, in which way they are off."""

from collections.abc import Iterator
from math import floor, log10

from evalcli.analyses.conclusion.finding import Finding
from evalcli.analyses.study import Study
from evalcli.inference.miscalibration import Miscalibration, Rates, miscalibration
from evalcli.results import Results


def findings(study: Study, report: Results) -> Iterator[Finding]:
    if found := miscalibration(study.sample):
        outcome = "it happens" if study.task.has_positive_class else "it is right"
        yield Finding("miscalibrated", f"Its probabilities are {_how(found, outcome)}.")


def _how(found: Miscalibration, outcome: str) -> str:
    first, *more = found.rates
    said, seen = _percentages(first)
    if found.way == "level":
        return f"{_direction(first)}: they average {said}, but {seen} come true"
    way = f"{_direction(first)} in places" if found.way == "local" else f"too {found.way}"
    if found.overall:
        way += f", and {_direction(found.overall)} on average"
    others = "".join("; where {}, {}".format(*_percentages(rates)) for rates in more)
    return f"{way}: where it says about {said}, {outcome} {seen} of the time{others}"


def _direction(rates: Rates) -> str:
    return "too high" if rates.stated > rates.observed else "too low"


def _percentages(rates: Rates) -> list[str]:
    """With the decimals that it takes to tell them apart, and from 0 and 100%."""
    room = [min(rate, 1 - rate) for rate in rates]
    sizes = [abs(rates.stated - rates.observed), max(room) / 10, *room]
    least = min(size for size in sizes if size > 1e-9)
    decimals = max(-2 - floor(log10(least * 2 * (1 + 1e-9))), 0)
    return [f"{rate:.{decimals if 0 < rate < 1 else 0}%}" for rate in rates]
