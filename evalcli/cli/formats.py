"""Which renderer serves which format. Each is imported only when it is asked for."""

from collections.abc import Iterator

from evalcli.report import Report

BY_SUFFIX = {
    ".json": "json",
    ".md": "markdown",
    ".csv": "csv",
    ".xml": "junit",
    ".html": "html",
    ".png": "png",
    ".svg": "svg",
}
PICTURES = frozenset({"html", "png", "svg"})


def encoded(report: Report, form: str, everything: bool) -> Iterator[bytes]:
    """The report in that format. Text is UTF-8 whatever the locale."""
    match form:
        case "json":
            from evalcli.render.json import json_pieces

            yield from map(str.encode, json_pieces(report))
        case "csv":
            from evalcli.render.tidy import csv_pieces

            yield from map(str.encode, csv_pieces(report))
        case "markdown":
            from evalcli.render.markdown import to_markdown

            yield to_markdown(report, everything).encode()
        case "junit":
            from evalcli.render.junit import to_junit

            yield to_junit(report).encode()
        case "html":
            from evalcli.render.pictures.page import to_page

            yield to_page(report, everything).encode()
        case _:
            from evalcli.render.pictures.figure import to_png, to_svg

            yield to_png(report) if form == "png" else to_svg(report).encode()
