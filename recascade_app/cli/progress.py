"""Progress bars for long work. They go to standard error, so that output stays clean."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]

_WORTH_A_LINE_SECONDS = 2


@contextmanager
def step(description: str, total: float | None = None) -> Iterator[Advance]:
    """Show a bar while the block runs, and yield the function that moves it on. With no total it only pulses.

    Where there is no terminal to draw on, a long step leaves one line when it ends.
    """
    if not sys.stderr.isatty():
        started = time.monotonic()
        yield lambda amount: None
        if (elapsed := time.monotonic() - started) > _WORTH_A_LINE_SECONDS:
            # A process that keeps a structured log gets the line there.
            if logging.getLogger().handlers:
                logging.getLogger(__name__).info("%s: %.0f s", description, elapsed)
            else:
                print(f"{description}: {elapsed:.0f} s", file=sys.stderr)
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(description, total=total)
        yield lambda amount: progress.advance(task, amount)
