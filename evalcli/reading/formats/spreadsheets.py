"""A workbook's sheet as delimited text, so that both follow the same rules."""

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from evalcli.errors import InputError, listing, suggestion
from evalcli.reading.formats.dialect import Known
from evalcli.reading.formats.workbook_xml import Cell, check_ods, check_xlsx


class Sheet(NamedTuple):
    rows: list[list[object]]  # from the sheet's first row, and from its first filled column
    left: int
    uncalculated: Sequence[Cell]

    def as_text(self) -> bytes:
        """Tab-separated UTF-8 with a line for each row."""
        text = io.StringIO()
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
            map(_cell, row) for row in self.rows
        )
        return text.getvalue().encode()

    def faults(self, first_line: int) -> dict[int, str]:
        """The columns that have a formula without a result, below their header."""
        first = {c.column: c for c in reversed(self.uncalculated) if c.row + 1 >= first_line}
        return {
            column - self.left: f"the formula in {cell} was never calculated, so the file holds no "
            "result for it. Open the workbook in a spreadsheet, recalculate and save it, or write "
            "values instead of formulas."
            for column, cell in first.items()
        }


def chosen_sheet(
    content: bytes, archive: ZipFile | None, name: str, chosen: str | None, known: Known
) -> tuple[Sheet, list[str]]:
    """The sheet to read, and a note if there was a choice."""
    try:
        sheets = _sheets(content, archive, name, chosen)
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the Rust library is not an Exception
        raise InputError(
            f"Cannot read {name} as a spreadsheet: {str(error).rstrip('.')}."
        ) from None
    if len(sheets) < 2:
        return next(iter(sheets.values()), Sheet([], 0, ())), []
    likely = [title for title, sheet in sheets.items() if _has_header(sheet.rows, known)]
    if len(likely) != 1:
        raise InputError(f"{name} has the sheets {listing(sheets)}. Choose one with --sheet.")
    note = f"The sheet '{likely[0]}' of {name} was read; --sheet chooses another."
    return sheets[likely[0]], [note]


def _sheets(
    content: bytes, archive: ZipFile | None, name: str, chosen: str | None
) -> dict[str, Sheet]:
    parts = archive.namelist() if archive else []
    of_ods = check_ods(archive, name) if archive and "content.xml" in parts else None
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {}
    for title in _titles(book, name, chosen):
        uncalculated = of_ods[book.sheet_names.index(title)] if of_ods else []
        if archive and "xl/workbook.xml" in parts:
            uncalculated = check_xlsx(archive, title, name)
        has_merges = of_ods is None  # the library cannot tell those of .ods
        sheet = book.get_sheet_by_name(title, load_merged_cells=has_merges)
        if sheet.start is not None:
            sheets[title] = Sheet(
                _rows(sheet, *sheet.start, has_merges), sheet.start[1], uncalculated
            )
    return sheets


def _titles(book: CalamineWorkbook, name: str, chosen: str | None) -> list[str]:
    titles = book.sheet_names
    if chosen is None:
        return [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if chosen in titles:
        return [chosen]
    if chosen.isdecimal() and 1 <= int(chosen) <= len(titles):
        return [titles[int(chosen) - 1]]
    raise InputError(
        f"{name} has no sheet '{chosen}'.{suggestion(chosen, titles)} "
        f"Its sheets are {listing(titles)}."
    )


def _rows(sheet: CalamineSheet, top: int, left: int, has_merges: bool) -> list[list[object]]:
    """A cell that is merged downwards, as pandas writes an index, stands in each of its rows."""
    rows: list[list[object]] = [[]] * top
    rows += (list(row) if row.count("") < len(row) else [] for row in sheet.to_python())
    for (first, column), (last, last_column) in sheet.merged_cell_ranges if has_merges else ():
        if column == last_column and first < len(rows) and 0 <= column - left < len(rows[first]):
            for row in filter(None, rows[first + 1 : last + 1]):
                row[column - left] = rows[first][column - left]
    return rows


def _has_header(rows: list[list[object]], known: Known) -> bool:
    return any(sum(known(str(cell)) for cell in row) >= 2 for row in rows[:30])


def _cell(value: object) -> str:
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 1e18:
            return str(int(value))
        # A fourth decimal keeps 1.234 from being taken for thousands.
        return text + "0" if (text := repr(value))[-4:-3] == "." else text
    return " ".join(str(value).splitlines())
