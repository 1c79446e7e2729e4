"""A progress bar on stderr, for a person who has waited long enough to want one."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalcli.cli.streams import is_terminal, takes_colour

PATIENCE_SECONDS = 1.0
_FRAME_SECONDS = 0.1


class _Bar(threading.Thread):
    """Draws from its own thread, so that it moves while the run is busy or blocked."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.finished = threading.Event()
        self.read: tuple[int, int | None] = (0, None)

    def update(self, done: int, total: int | None) -> None:
        self.read = (done, total)

    def run(self) -> None:
        if self.finished.wait(PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.filesize import decimal
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        with Progress(
            "{task.description}",
            BarColumn(),
            "{task.fields[size]}",
            TimeElapsedColumn(),
            console=Console(file=sys.stderr, no_color=not takes_colour(sys.stderr)),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            task = bar.add_task("Reading", total=None, size="")
            shown = bar.tasks[0]
            shown.start_time = bar.get_time() - PATIENCE_SECONDS
            while not self.finished.wait(_FRAME_SECONDS):
                done, total = self.read
                is_read = total is not None and done >= total
                shown.total = None if is_read else total  # with no total, the bar pulses
                size = decimal(done) + (f" of {decimal(total)}" if total and not is_read else "")
                stage = "Analysing" if is_read else "Reading"
                bar.update(task, completed=done, description=stage, size=size, refresh=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int | None], None] | None]:
    """A function to tell the bytes read and their total, or None if nobody is watching."""
    if not is_terminal(sys.stderr):
        yield None
        return
    bar = _Bar()
    bar.start()
    try:
        yield bar.update
    finally:
        bar.finished.set()
        bar.join()
