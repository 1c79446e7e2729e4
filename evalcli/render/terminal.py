"""The layout as text for a terminal, fitted to its width without cutting anything off.

Rich measures and styles the text. Its own tables take seconds on thousands of rows.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import zip_longest
from math import ceil, sqrt

from rich.cells import cell_len

from evalcli.render.blocks import Cell, Grid, Section, Tone
from evalcli.render.fitting import fit, wrap
from evalcli.render.layout import layout
from evalcli.render.text import encodable
from evalcli.report import Report

_STYLES = {"good": "green", "bad": "bold red", "muted": "dim", "strong": "bold"}
# Both ramps set the ink too, so they read on a light and on a dark terminal.
_SHADES = {
    "good": [f"color(16) on color({n})" for n in (195, 153, 117, 75)],
    "bad": [f"color(16) on color({n})" for n in (230, 223, 216, 209)],
}
_SELF_EXPLAINING = frozenset({"input", "confusion", "metrics", "notes", "conclusion"})
_WIDEST_PROSE = 100


def to_text(report: Report, width: int = 80, everything: bool = False) -> str:
    return sections_text(layout(report, everything), width)


def sections_text(
    sections: Iterable[Section], width: int, colour: bool = False, encoding: str = "utf-8"
) -> str:
    screen = _Screen(width, colour, encoding)
    return "\n\n".join("\n".join(screen.section(section)) for section in sections)


class _Screen:
    def __init__(self, width: int, colour: bool, encoding: str) -> None:
        self.width = width
        self.colour = colour
        self.encoding = encoding

    def section(self, section: Section) -> Iterator[str]:
        if section.key not in _SELF_EXPLAINING:
            yield from self.prose(section.title, "strong")
        for block in section.blocks:
            if isinstance(block, Grid):
                yield from self.grid(block)
            else:
                yield from self.prose(block.text, block.tone)

    def prose(self, text: str, tone: Tone | None) -> Iterator[str]:
        for line in wrap(encodable(text, self.encoding), min(self.width, _WIDEST_PROSE)):
            yield self.styled(line, _STYLES.get(tone or ""))

    def grid(self, grid: Grid) -> Iterator[str]:
        titles = [Cell(column.title) for column in grid.columns]
        rows = [titles, *grid.rows] if any(title.text for title in titles) else grid.rows
        texts = [[encodable(cell.text, self.encoding) for cell in row] for row in rows]
        natural = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
        for number, panel in enumerate(fit(grid.columns, natural, self.width)):
            if number:
                yield ""
            if grid.across:
                yield " " * (panel.widths[0] + panel.gap) + grid.across
            to_right = [grid.columns[i].kind == "number" for i in panel.columns]
            for row, row_texts in zip(rows, texts, strict=True):
                pieces = [wrap(row_texts[i], w) for i, w in zip(*panel[:2], strict=True)]
                styles = ["underline" if row is titles else _style(row[i]) for i in panel.columns]
                for line in zip_longest(*pieces, fillvalue=""):
                    cells = map(self.cell, line, panel.widths, to_right, styles)
                    yield (" " * panel.gap).join(cells).rstrip()

    def cell(self, text: str, width: int, to_right: bool, style: str | None) -> str:
        padding = " " * (width - cell_len(text))
        if style and " on " in style:  # a shade fills the whole cell
            return self.styled(padding + text, style)
        return (
            padding + self.styled(text, style) if to_right else self.styled(text, style) + padding
        )

    def styled(self, text: str, style: str | None) -> str:
        if not (self.colour and style and text):
            return text
        start, end = _escapes(style)
        return start + text + end


def _style(cell: Cell) -> str | None:
    if cell.shade and cell.tone in _SHADES:
        ramp = _SHADES[cell.tone]
        # The root spreads out the small shares, which is where mistakes lie.
        return ramp[ceil(sqrt(min(cell.shade, 1)) * len(ramp)) - 1]
    return _STYLES.get(cell.tone or "")


@cache
def _escapes(style: str) -> Sequence[str]:
    from rich.style import Style

    return Style.parse(style).render("|").split("|")
