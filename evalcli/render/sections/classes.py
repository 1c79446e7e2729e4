"""Class by class: the confusion matrix, or for many classes the worst ones and their mix-ups."""

from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from unicodedata import east_asian_width

from evalcli.render.blocks import Cell, Column, Grid, Section, grid, omitted
from evalcli.render.numbers import count, exact, number
from evalcli.render.sections.common import interval, interval_column
from evalcli.report import ClassReport, Report

FEW_CLASSES = 12
_WORST_SHOWN = 10
_ROOM_FOR_LABELS = 60  # characters, for all of a matrix's column titles


def matrix(report: Report, everything: bool) -> Iterator[Section]:
    if report.confusion is None or not _has_matrix(report, everything):
        return
    names = titles = list(report.labels or ())
    across = None
    is_crowded = _width(names) > _ROOM_FOR_LABELS
    if is_crowded and max(map(len, names)) > 3:
        titles = list(ascii_uppercase[: len(names)])
        names = [f"{letter}: {name}" for letter, name in zip(titles, names, strict=True)]
    if len(names) == 2 and _width(titles) < _ROOM_FOR_LABELS / 2:
        titles = [f"Predicted {title}" for title in titles]
    else:
        across = "Predicted"
    rows = [
        [Cell(name), *_shaded(cells, diagonal)]
        for diagonal, (name, cells) in enumerate(zip(names, report.confusion, strict=True))
    ]
    table = Grid([Column("Truth", "text"), *map(Column, titles)], rows, across)
    yield Section("confusion", "Confusion matrix", [table])


def per_class(report: Report, everything: bool) -> Iterator[Section]:
    if not report.classes or (report.task == "binary" and not everything):
        return
    noun, nouns = ("Label", "labels") if report.task == "multilabel" else ("Class", "classes")
    shown = list(report.classes.items())
    title = f"Each {noun.lower()}"
    if len(shown) > FEW_CLASSES:
        shown.sort(key=lambda item: _standing(item[1]))
        shown = shown if everything else shown[:_WORST_SHOWN]
        title = f"{nouns.capitalize()}, worst first"
    columns = [Column(noun, "text"), Column("Support"), Column("Threshold")]
    names = list(dict.fromkeys(name for _, each in shown for name in each.metrics))
    for name in names:
        columns.append(Column(name, spare=name == "average_precision" and not everything))
        columns += [interval_column(report, spare=not everything)] * (name == "f1")
    rows = []
    for label, each in shown:
        row: list[Cell | str] = [label, count(each.support)]
        row.append("" if each.threshold is None else exact(each.threshold))
        for name in names:
            estimate = each.metrics.get(name)
            row.append("" if estimate is None else number(estimate.value))
            row += [interval(estimate)] if name == "f1" else []
        rows.append(row)
    yield Section(
        "classes", title, [grid(columns, rows), *omitted(shown, len(report.classes), nouns)]
    )


def confusions(report: Report, everything: bool) -> Iterator[Section]:
    if not report.top_confusions or _has_matrix(report, everything):
        return
    shown = report.top_confusions if everything else report.top_confusions[:_WORST_SHOWN]
    table = grid(
        [Column("Truth", "text"), Column("Predicted", "text"), Column("Count")],
        ([cell.truth, cell.pred, count(cell.count)] for cell in shown),
    )
    more = omitted(shown, len(report.top_confusions), "listed")
    yield Section("confusions", "Most frequent confusions", [table, *more])


def _has_matrix(report: Report, everything: bool) -> bool:
    most = len(ascii_uppercase) if everything else FEW_CLASSES
    return report.confusion is not None and len(report.confusion) <= most


def _width(titles: Sequence[str]) -> int:
    text = "  ".join(titles)
    return len(text) + sum(east_asian_width(char) in "WF" for char in text)


def _shaded(cells: Sequence[float], diagonal: int) -> list[Cell]:
    """A row, each cell shaded by its share of that class."""
    total = sum(cells)
    return [
        Cell(count(cell), "good" if column == diagonal else "bad", cell / total)
        if cell
        else Cell("0", "muted")
        for column, cell in enumerate(cells)
    ]


def _standing(each: ClassReport) -> tuple[float, float]:
    """Low for a poor class; among equals, for the one with more rows."""
    f1 = each.metrics.get("f1")
    return (f1 and f1.value) or 0.0, -each.support
