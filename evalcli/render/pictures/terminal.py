"""Plots as text, side by side where there is room. Glyphs tell the series apart without colour."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
from rich.cells import cell_len
from uniplot import plot_to_string

from evalcli.render.fitting import wrap
from evalcli.render.pictures.curves import trade_offs
from evalcli.render.pictures.model import Axis, Plot, Series, shortened
from evalcli.render.pictures.residuals import regression_plots
from evalcli.render.text import encodable
from evalcli.report import Report

_NARROWEST, _WIDEST, _GAP = 38, 64, 2
_MOST_CLASSES = 3  # each gets plots of its own: characters are too coarse for crossing curves
_COLOURS = (36, 33, 35, 32, 34, 31)
_RIVAL_GLYPHS = "x+o=~%"
_FINE, _GUIDE, _CURSOR = "⠶", "·", "●"
_IN_ASCII = str.maketrans("┌┐└┘│─·●", "++++|-.@")
_NO_SCORES = (
    "Nothing to plot: ROC and precision–recall curves need a score for each class (--score)."
)
_ONE_CLASS = "Nothing to plot: ROC and precision–recall curves need rows of both classes."


def draw(report: Report, width: int, colour: bool, encoding: str = "utf-8") -> str:
    plots = list(_plots(report))
    if not plots:
        reason = _ONE_CLASS if report.charts and report.charts.curves else _NO_SCORES
        return "\n".join(wrap(encodable(reason, encoding), width))
    across = 2 if width >= 2 * _NARROWEST + _GAP else 1
    room = min((width - _GAP * (across - 1)) // across, _WIDEST)
    panels = [_Panel(plot, room, colour, encoding).lines() for plot in plots]
    bands = []
    for start in range(0, len(panels), across):
        lines = zip_longest(*panels[start : start + across], fillvalue=" " * room)
        bands.append("\n".join((" " * _GAP).join(line).rstrip() for line in lines))
    return "\n\n".join(bands)


def _plots(report: Report) -> Iterator[Plot]:
    yield from regression_plots(report)
    curves = report.charts.curves if report.charts else ()
    if report.task == "binary":
        yield from trade_offs(report, curves)
        return
    drawable = [plots for curve in curves if (plots := list(trade_offs(report, [curve])))]
    for place, plots in enumerate(drawable[:_MOST_CLASSES]):
        noun = "label" if report.task == "multilabel" else "class"
        subtitle = f"the {('worst', 'second worst', 'third worst')[place]} {noun}"
        yield from (replace(plot, subtitle=subtitle) for plot in plots)


class _Panel:
    """One plot, as lines of equal width."""

    def __init__(self, plot: Plot, width: int, colour: bool, encoding: str) -> None:
        self.plot = plot
        self.width = width
        self.colour = colour
        self.encoding = encoding
        self.has_glyphs = encodable(_FINE + _CURSOR, encoding) == _FINE + _CURSOR
        self.height = min(max(width // 3, 11), 16)

    def lines(self) -> list[str]:
        plot = self.plot
        lines = [self.line(plot.title, 1), *self.prose(plot.subtitle), *self.prose(plot.y.title)]
        lines += self.canvas()
        lines.append(self.line(plot.x.title.center(self.width - 6)))
        for series in sorted(plot.series, key=lambda each: each.kind == "guide"):
            if series.name:
                lines.append(self.key(self.glyph(series), _ink(series), series.name))
        if list(self.marks()):
            lines.append(self.key(_CURSOR, 1, "threshold in use"))
        return lines

    def canvas(self) -> list[str]:
        """uniplot has one kind of glyph to a plot, so each series is plotted alone and overlaid."""
        # Labels are at the right of the frame, and take what room they need.
        widest = max(map(len, self.plotted(None, self.width)[1 : self.height + 1]))
        inner = max(2 * self.width - max(widest, self.width + 7), 8)
        frame = [shortened(line, self.width) for line in self.plotted(None, inner)]
        cells = [list(self.plain(line).ljust(self.width)) for line in frame]
        order = sorted(self.plot.series, key=lambda each: (each.kind != "guide", -each.colour))
        layers = [(series, self.glyph(series), _ink(series)) for series in order]
        for series, glyph, ink in layers + [(mark, _CURSOR, 1) for mark in self.marks()]:
            for row, line in enumerate(self.plotted(series, inner, glyph)[1 : self.height + 1], 1):
                for column, character in enumerate(line[1 : inner + 1], 1):
                    if character not in " \u2800":
                        cells[row][column] = self.inked(self.plain(character), ink)
        return ["".join(row) for row in cells]

    def plotted(self, series: Series | None, width: int, glyph: str = _FINE) -> list[str]:
        """One series without labels or, for None, the labelled frame."""
        x, y = _with_margin(self.plot.x), _with_margin(self.plot.y)
        options: dict[str, Any] = {"x_min": x[0], "x_max": x[1], "y_min": y[0], "y_max": y[1]}
        options |= {"x_gridlines": [], "y_gridlines": [], "width": width, "height": self.height}
        if series is None:
            outside = [2 * y[1] - y[0]]
            return str(plot_to_string(outside, [x[0]], **options)).splitlines()
        options |= {"x_labels": False, "y_labels": False, "force_ascii_characters": [glyph]}
        options["character_set"] = "braille" if glyph == _FINE else "ascii"
        defined = np.isfinite(series.x) & np.isfinite(series.y)
        is_line = series.kind not in ("cloud", "dots")
        text = plot_to_string(series.y[defined], series.x[defined], lines=is_line, **options)
        return str(text).splitlines()

    def marks(self) -> Iterator[Series]:
        """The evaluated model's threshold; a rival's would look the same."""
        for cursor in self.plot.cursors[:1]:
            if cursor.y is not None and cursor.current is not None:
                x, y = cursor.x[[cursor.current]], cursor.y[[cursor.current]]
                if np.isfinite(y).all():
                    yield Series("dots", x, y)

    def glyph(self, series: Series) -> str:
        if series.kind == "guide":
            return _GUIDE
        if series.colour:
            return _RIVAL_GLYPHS[(series.colour - 1) % len(_RIVAL_GLYPHS)]
        return _FINE if self.has_glyphs else "*"

    def key(self, glyph: str, ink: int, name: str) -> str:
        return f"{self.inked(self.plain(glyph), ink)} {self.line(name, indent=2)}"

    def prose(self, text: str) -> Sequence[str]:
        return [self.line(line) for line in wrap(encodable(text, self.encoding), self.width)]

    def line(self, text: str, ink: int = 0, indent: int = 0) -> str:
        room = self.width - indent
        text = encodable(text, self.encoding)
        text = shortened(text, room).replace("…", "…" if self.has_glyphs else "~")
        return self.inked(text, ink) + " " * (room - cell_len(text))

    def plain(self, text: str) -> str:
        return text if self.has_glyphs else text.translate(_IN_ASCII).replace("…", "~")

    def inked(self, text: str, code: int) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colour and code else text


def _ink(series: Series) -> int:
    return 2 if series.kind == "guide" else _COLOURS[series.colour % len(_COLOURS)]


def _with_margin(axis: Axis) -> tuple[float, float]:
    """uniplot leaves out what lies exactly on the edge."""
    margin = (axis.high - axis.low) / 1000
    return axis.low - margin, axis.high + margin
