"""The commands and their help. Nothing heavy is imported until one of them runs."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import click
from click.core import ParameterSource

from evalcli.cli.parameters import Option, metric_names, options_of, plugin_option
from evalcli.cli.streams import show, warn
from evalcli.errors import InputError, listing
from evalcli.options import Command
from evalcli.version import __version__

COMPLETION_VARIABLE = "_EVALCLI_COMPLETE"

_EVALUATING: tuple[Command, ...] = ("classify", "regress")

_ABOUT = """Tells you whether a model's predictions are any good: metrics with confidence
intervals, judged against dummy models that know nothing.

\b
Examples:
  evalcli classify preds.csv
  evalcli regress preds.parquet --vs old.parquet --by region
  evalcli classify preds.csv --require 'f1 beats baseline' -o report.html
  evalcli metrics roc_auc
"""
_EPILOG = f"""\b
Exit status: 0 done, 1 a gate failed, 2 bad usage or input, 3 a bug.
Completion:  eval "$({COMPLETION_VARIABLE}=bash_source evalcli)"  (or zsh_source)
"""
_PREDS = """PREDS is a CSV, Parquet, JSON Lines or xlsx file, - for stdin, or a folder or
quoted glob of shards."""
_CLASSIFY = f"""Evaluate a binary, multiclass or multilabel classifier.

{_PREDS}

\b
Examples:
  evalcli classify preds.csv
  evalcli classify preds.csv --truth label --score p --positive fraud
  evalcli classify preds.csv --threshold max:f1 --sweep
  evalcli classify preds.csv --vs old.csv --require 'roc_auc beats old'
"""
_REGRESS = f"""Evaluate a regression model.

{_PREDS}

\b
Examples:
  evalcli regress preds.csv
  evalcli regress preds.csv --truth price --pred estimate --mistakes 10
  evalcli regress preds.csv --by region --require-each 'mae<50'
"""
_METRICS = """List the metrics, or explain one.

\b
Examples:
  evalcli metrics
  evalcli metrics mcc
"""


class _GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                usage, explanation = record
                heading = getattr(parameter, "heading", Option.heading)
                groups[heading].append((usage.ljust(20), explanation))
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def dispatch(argv: Sequence[str]) -> int:
    """Parse and run. Click's own `main` is no use: it exits 1 on Ctrl-C and on a closed pipe."""
    program = _program()
    if instruction := os.environ.get(COMPLETION_VARIABLE):
        from click.shell_completion import shell_complete

        if shell_complete(program, {}, "evalcli", COMPLETION_VARIABLE, instruction):
            raise InputError(f"{COMPLETION_VARIABLE} is bash_source, zsh_source or fish_source.")
        return 0
    try:
        with program.make_context("evalcli", list(argv)) as context:
            return int(program.invoke(context))
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        warn(error.format_message())
        return error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "evalcli"
        hint = _other_command(error, argv) or f"See '{command} --help'."
        raise InputError(f"{error.format_message()}\n{hint}") from None


def _other_command(error: click.UsageError, argv: Sequence[str]) -> str | None:
    """Advice for one who left out the command, or took the wrong one."""
    first = argv[0]
    if first in _EVALUATING and isinstance(error, click.NoSuchOption):
        other = next(command for command in _EVALUATING if command != first)
        if any(error.option_name in option.opts for option in options_of(other)):
            return f"It belongs to 'evalcli {other}'."
    elif first not in (*_EVALUATING, "metrics") and os.path.exists(first):
        return f"Try 'evalcli classify {first}' or 'evalcli regress {first}'."
    return None


def _program() -> click.Group:
    metrics = click.Command(
        "metrics",
        callback=_explain,
        params=[
            click.Argument(["name"], required=False, shell_complete=metric_names),
            plugin_option(),
            _help_option(),
        ],
        help=_METRICS,
    )
    version = _exiting(["--version"], "Show the version.", lambda _: f"evalcli {__version__}")
    return click.Group(
        "evalcli",
        [_evaluating("classify", _CLASSIFY), _evaluating("regress", _REGRESS), metrics],
        params=[version, _help_option()],
        help=_ABOUT,
        epilog=_EPILOG,
        context_settings={"help_option_names": []},
    )


def _exiting(
    names: list[str], explanation: str, text: Callable[[click.Context], str]
) -> click.Option:
    """A switch that prints and ends the run, failing as any other output does."""

    def callback(context: click.Context, _parameter: click.Parameter, given: bool) -> None:
        if given and not context.resilient_parsing:
            show(text(context) + "\n")
            context.exit()

    return click.Option(
        names, is_flag=True, is_eager=True, expose_value=False, callback=callback, help=explanation
    )


def _help_option() -> click.Option:
    return _exiting(["-h", "--help"], "Show this help.", click.Context.get_help)


def _evaluating(command: Command, about: str) -> click.Command:
    def callback(preds: tuple[str, ...], **values: Any) -> int:
        from evalcli.cli.evaluation import run_evaluation

        if len(preds) > 1:
            from evalcli.urls import public_name

            given_names = listing(map(public_name, preds), 3)
            raise InputError(
                f"PREDS is one source, but got {given_names}. To pool shards, quote the "
                "glob ('part-*.csv'); to compare models, use --vs FILE."
            )
        source = click.get_current_context().get_parameter_source
        given = {k: v for k, v in values.items() if source(k) is ParameterSource.COMMANDLINE}
        return run_evaluation(command, preds[0], given)

    preds = click.Argument(
        ["preds"], nargs=-1, required=True, metavar="PREDS", type=click.Path(readable=False)
    )
    params = [preds, *options_of(command), _help_option()]
    return _GroupedCommand(command, callback=callback, params=params, help=about)


def _explain(name: str | None, plugin: tuple[str, ...]) -> int:
    from evalcli.cli.glossary import explain

    explain(name, plugin)
    return 0
