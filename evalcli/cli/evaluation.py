"""One run of `classify` or `regress`: check the request, evaluate, write, print."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

from evalcli.cli import files, streams
from evalcli.cli.formats import PICTURES, encoded
from evalcli.cli.progress import progress_bar
from evalcli.cli.settings import Settings, settings_of
from evalcli.errors import InputError
from evalcli.options import Command, Options
from evalcli.report import Report

GATE_FAILED = 1
THRESHOLD = "threshold"


def run_evaluation(command: Command, preds: str, given: Mapping[str, Any]) -> int:
    settings = settings_of(command, given)
    outputs = files.checked_outputs(preds, settings)
    options = settings.options
    if PICTURES.intersection(outputs.values()):
        from evalcli.render.pictures import require_extra

        require_extra()
        options = replace(options, plot=True)

    from evalcli import api

    with redirect_stdout(sys.stderr):  # what a plugin prints is no part of the report
        wanted = settings.get
        if wanted is not None and wanted != THRESHOLD:
            wanted = api.reported_name(wanted, options)
            options = _computing(wanted, options, whole_report=bool(outputs))
        with progress_bar() as progress:
            report = api.evaluate(preds, options, progress)
    number = None if wanted is None else _bare_number(report, wanted)
    # Files come first, so that a reader who closes the pipe early does not cost them.
    files.write_all(
        {path: encoded(report, form, settings.everything) for path, form in outputs.items()}
    )
    _print(report, settings, number)
    return 0 if report.passed else GATE_FAILED


def _computing(name: str, options: Options, whole_report: bool) -> Options:
    """The options that yield this metric, and no others unless files are to hold them."""
    if not whole_report:
        return replace(options, metric=(name,))
    from evalcli.metrics.catalogue import entry

    if not options.metric and entry(name).default:
        return options
    return replace(options, metric=tuple(dict.fromkeys((*options.metric, name))))


def _bare_number(report: Report, name: str) -> float:
    threshold = report.threshold
    if name == THRESHOLD:
        if threshold is None:
            raise InputError("--get threshold: none was applied. Set one with --threshold.")
        if threshold.value is None:
            raise InputError("--get threshold: each label has its own. See 'classes' in --json.")
        return threshold.value
    if name not in report.metrics:
        raise InputError(f"--get {name}: this {report.task} report has no such metric.")
    estimate = report[name]
    if estimate.value is None:
        raise InputError(f"{name} is undefined: {str(estimate.reason).rstrip('.')}.")
    held_out = (threshold.cross_validated or {}).get(name) if threshold else None
    if held_out is not None:
        honest = "undefined" if held_out.value is None else f"{held_out.value:.4g}"
        streams.warn(
            f"Note: the threshold was tuned on these rows. Cross-validated, {name} is {honest}."
        )
    return estimate.value


def _print(report: Report, settings: Settings, number: float | None) -> None:
    if settings.prints_table:
        from evalcli.render.layout import layout

        streams.show_sections(layout(report, settings.everything))
    elif number is not None:
        streams.show(f"{float(number)!r}\n")
    else:
        streams.emit(encoded(report, settings.format, settings.everything))
    if settings.plot:
        from evalcli.render.pictures.terminal import draw

        stream = sys.stdout if settings.prints_table else sys.stderr
        show = streams.show if settings.prints_table else streams.show_aside
        charts = draw(report, streams.width_of(stream), streams.takes_colour(stream))
        show("\n" + charts.strip("\n") + "\n")
    if not settings.prints_table:
        for gate in report.gates or ():
            if not gate.passed:
                streams.warn(f"FAIL {gate.rule}: {gate.message}")
