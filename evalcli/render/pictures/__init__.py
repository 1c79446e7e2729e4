"""Charts. One neutral set of definitions serves the terminal, the HTML page, PNG and SVG."""

from importlib.util import find_spec

from evalcli.errors import InputError

_EXTRA_MODULES = ("vl_convert", "jinja2")


def require_extra() -> None:
    """Refuse unless the libraries for HTML, PNG and SVG are there. None is imported."""
    if not all(map(find_spec, _EXTRA_MODULES)):
        raise InputError(
            "HTML, PNG and SVG output need the 'report' extra. "
            'In a clone of evalcli, run: pip install ".[report]"'
        )
