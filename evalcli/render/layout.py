"""The one layout of a report, which the terminal, Markdown and HTML exporters all follow."""

from evalcli.render.blocks import Section
from evalcli.report import Report


def layout(report: Report, everything: bool = False) -> list[Section]:
    """The sections that apply to this report. `everything` is the --all option.

    Their keys, in order: input, confusion, metrics, baselines, classes, confusions, calibration,
    sweep, versus (once for each rival), slices, mistakes, notes, conclusion, gates.
    """
    return []
