"""Numbers for people: enough digits to tell them apart, at any scale."""

from math import floor, isfinite, log10

from evalcli.report import Estimate

UNDEFINED = "n/a"
_MOST_DECIMALS = 7


class Scale:
    """One format for the figures that are read with an estimate: its ends, a dummy, a rival."""

    def __init__(self, estimate: Estimate) -> None:
        figures = [abs(x) for x in (estimate.value, estimate.low, estimate.high) if x]
        size = max(filter(isfinite, figures), default=1.0)
        self.decimals = _decimals(size)
        if self.decimals is not None and estimate.low is not None and estimate.high is not None:
            width = estimate.high - estimate.low
            while 0 < width < 2 * 10.0**-self.decimals and self.decimals < _MOST_DECIMALS:
                self.decimals += 1

    def __call__(self, value: float | None, sign: str = "") -> str:
        if value is None or not isfinite(value):
            return UNDEFINED
        if self.decimals is None or abs(value) >= 1e9:
            return f"{value:{sign}.3g}"
        decimals = self.decimals
        # Rounding must not make a flawed result look perfect.
        while 0.9 < value < 1 - 1e-12 and round(value, decimals) == 1 and decimals >= 3:
            decimals += 1
        return f"{value:{sign}z,.{decimals}f}"

    def interval(self, estimate: Estimate, sign: str = "") -> str:
        if estimate.low is None or estimate.high is None:
            return ""
        return f"{self(estimate.low, sign)} to {self(estimate.high, sign)}"


def number(value: float | None, sign: str = "") -> str:
    return Scale(Estimate(value))(value, sign)


def count(value: float) -> str:
    """A number of rows, which is a sum of weights under --weight."""
    if value == round(value) and value < 1e15:
        return f"{value:,.0f}"
    return f"{value:,.1f}" if 1 <= value < 1e9 else f"{value:.3g}"


def exact(value: float) -> str:
    """The shortest text that reads back as the same float, as a threshold must."""
    return repr(float(value) + 0.0).removesuffix(".0")


def p_value(value: float | None) -> str:
    if value is None:
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _decimals(size: float) -> int | None:
    """How many decimals suit figures of this size, or None if they need an exponent."""
    if not 1e-4 <= size < 1e9:
        return None
    exponent = floor(log10(size))
    return min(max(3 - exponent, 0), 3) if exponent >= -2 else 1 - exponent
