"""What was asked for, on the command line and in a config file."""

from collections.abc import Mapping
from typing import Any

from evalcli.cli.parameters import FORMATS, options_of
from evalcli.errors import InputError, suggestion
from evalcli.options import Command, Options, flag
from evalcli.records import record

_STDOUT_KEYS = ("format", "json", "get")
_TEXT_KEYS = ("truth_file", "train", "tune_on", "output", "vs", "cluster", "format", "get")


@record
class Settings:
    options: Options
    format: str
    get: str | None
    everything: bool
    plot: bool
    outputs: tuple[str, ...]
    config: str | None

    @property
    def prints_table(self) -> bool:
        return self.format == "table" and self.get is None


def settings_of(command: Command, given: Mapping[str, Any]) -> Settings:
    """Lay the command line's options over those of the config file that it names."""
    values = dict(given)
    for name in values.keys() & {"cost", "sweep_at"}:
        values[name] = ",".join(values[name])
    config = values.pop("config", None)
    if config is not None:
        # --format, --json and --get make one choice, so any of them overrides all three.
        overridden = _STDOUT_KEYS if values.keys() & _STDOUT_KEYS else ()
        stored = _read_config(config, command)
        values = {k: v for k, v in stored.items() if k not in overridden} | values
    get = values.pop("get", None)
    formats = [values.pop("format")] if "format" in values else []
    formats += ["json"] if values.pop("json", False) else []
    if len(set(formats)) + (get is not None) > 1:
        raise InputError("Choose one of --format, --json and --get; -o FILE writes other formats.")
    if not set(formats) <= set(FORMATS):
        raise InputError(f"--format must be one of {', '.join(FORMATS)}.")
    outputs = values.pop("output", ())
    everything = values.pop("all", False)
    options = Options.of(command, values)
    return Settings(
        options=options,
        format=formats[0] if formats else "table",
        get=get,
        everything=everything,
        plot=options.plot,
        outputs=(outputs,) if isinstance(outputs, str) else tuple(outputs),
        config=config,
    )


def _read_config(path: str, command: Command) -> dict[str, Any]:
    table = _load(path)
    heading = f"[tool.evalcli.{command}]"
    for key in ("tool", "evalcli", command):
        if not isinstance(table.get(key), dict):
            raise InputError(f"{path} has no {heading} table.")
        # A misspelt table, or a gate written one level up, must not go unenforced.
        if key == command and (strays := sorted(table.keys() - {"classify", "regress"})):
            raise InputError(
                f"{path}: unknown key '{strays[0]}' in [tool.evalcli]. Options go in {heading}."
            )
        table = table[key]
    known: dict[Any, Any] = {o.name: o for o in options_of(command) if o.name != "config"}
    values = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in known:
            hint = suggestion(key, (flag(name)[2:] for name in known))
            raise InputError(f"{path}: unknown key '{key}' in {heading}.{hint}")
        if name in values:
            raise InputError(f"{path}: '{key}' is set twice in {heading}.")
        if wanted := _expected(known[name], value):
            raise InputError(f"{path}: '{key}' in {heading} takes {wanted}, not {value!r}.")
        values[name] = value
    return values


def _load(path: str) -> dict[str, Any]:
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            return tomllib.loads(file.read())
    except OSError as error:
        raise InputError(f"Cannot read --config {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _expected(option: Any, value: Any) -> str | None:
    """What the option takes, if this value is something else."""
    if option.is_flag:
        return None if isinstance(value, bool) else "true or false"
    several = option.multiple or option.name == "classes"
    items = value if several and isinstance(value, list) else [value]
    if option.name in ("vs", "cost") and isinstance(value, dict):
        items = list(value.values())
    kinds = str if option.name in _TEXT_KEYS else str | int | float
    if all(isinstance(item, kinds) for item in items):
        return None
    one = "text" if kinds is str else "text or a number"
    return f"{one}, or a list of them" if several else one
