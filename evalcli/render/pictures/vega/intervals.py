"""A row for each estimate: its interval on a track, beside what it is held against."""

from evalcli.render.numbers import Scale, tick
from evalcli.render.pictures import palette
from evalcli.render.pictures.model import Bar, Intervals
from evalcli.render.pictures.vega.marks import (
    CHARACTER_WIDTH,
    PANEL_WIDTH,
    Spec,
    legend,
    mark,
    symbol,
)
from evalcli.render.text import distinct, visible

_ROW = 26
_LONGEST_LABEL, _LONGEST_RIVAL = 23, 40
_REFERENCE = {"shape": "M0,-1L0,1", "size": 200, "stroke": palette.INK, "strokeWidth": 2}
_ALARM = {"shape": "diamond", "fill": palette.BAD, "size": 110}


def interval_marks(chart: Intervals) -> list[Spec]:
    labels = distinct([bar.label for bar in chart.bars], _LONGEST_LABEL)
    values = [Scale(bar.estimate)(bar.estimate.value) for bar in chart.bars]
    left = max(map(len, labels)) * CHARACTER_WIDTH + 12
    right = PANEL_WIDTH - max(map(len, values)) * CHARACTER_WIDTH - 16
    rivals = list(dict.fromkeys(name for bar in chart.bars for name in bar.rivals))
    ranges = [(bar.axis.low, bar.axis.high) for bar in chart.bars]
    marks = []
    for place, (bar, label, value) in enumerate(zip(chart.bars, labels, values, strict=True)):
        y = (place + 0.5) * _ROW
        name = {"x": 0, "y": y, "text": label, "description": visible(bar.label)}
        marks.append(mark("text", [name], limit=left - 6))
        marks.append(mark("text", [{"x": PANEL_WIDTH - 4, "y": y, "text": value}], align="right"))
        marks += _track(bar, left, right, y, rivals, chart.reference)
        if ranges[place] not in ranges[place + 1 : place + 2]:  # rows above share these ends
            marks.append(_scale_ends(bar, left, right, y))
    top = len(chart.bars) * _ROW + 20
    return marks + legend(_entries(chart, rivals), 0, top)


def _track(
    bar: Bar, left: float, right: float, y: float, rivals: list[str], reference: str
) -> list[Spec]:
    estimate, scale = bar.estimate, Scale(bar.estimate)

    def x(value: float) -> float:
        return round(left + float(bar.axis.share(value)) * (right - left), 1)

    def point(name: str, value: float | None, style: Spec) -> list[Spec]:
        if value is None:
            return []
        tip = f"{visible(name)}: {scale(value)}"
        return [mark("symbol", [{"x": x(value), "y": y, "description": tip}], **style)]

    own = _ALARM if bar.alarming else symbol(0)
    marks = [mark("rule", [{"x": left, "x2": right, "y": y}], stroke=palette.GRID, strokeWidth=2)]
    if estimate.low is not None and estimate.high is not None:
        ends = {"x": x(estimate.low), "x2": x(estimate.high), "y": y}
        tip = {"description": scale.interval(estimate)}
        marks.append(mark("rule", [ends | tip], stroke=own["fill"], strokeWidth=7, opacity=0.45))
    marks += point(reference, bar.reference, _REFERENCE)
    for name, value in bar.rivals.items():
        marks += point(name, value, _rival(rivals.index(name)))
    return marks + point(bar.label, estimate.value, own)


def _scale_ends(bar: Bar, left: float, right: float, y: float) -> Spec:
    ends = [
        {"x": x, "y": y + 12, "text": tick(end), "align": align}
        for x, end, align in ((left, bar.axis.low, "left"), (right, bar.axis.high, "right"))
    ]
    return mark("text", ends, fontSize=8, fill=palette.MUTED)


def _rival(index: int) -> Spec:
    """Hollow, so that it shows when it ties with the evaluated model."""
    shape, colour = palette.shape(index + 1), palette.colour(index + 1)
    return {"shape": shape, "stroke": colour, "strokeWidth": 1.5, "size": 90}


def _entries(chart: Intervals, rivals: list[str]) -> list[tuple[str, Spec]]:
    entries = [("this model", symbol(0))]
    entries += [(name, _rival(i)) for i, name in enumerate(distinct(rivals, _LONGEST_RIVAL))]
    if any(bar.alarming for bar in chart.bars):
        entries.append((chart.alarm, _ALARM))
    if any(bar.reference is not None for bar in chart.bars):
        entries.append((chart.reference, _REFERENCE))
    return entries
