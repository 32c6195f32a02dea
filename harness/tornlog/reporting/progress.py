"""A progress bar on standard error. Where that is no terminal, a line now and then."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from tornlog.core.results import Row
from tornlog.core.text import counted, shown

DRAW_SECONDS = 0.1
LOG_SECONDS = 15.0


@contextlib.contextmanager
def progress_bar(
    first_line_seconds: float = LOG_SECONDS,
) -> Iterator[Callable[[Row, int, str, float], None]]:
    """Yields a function of the row, its findings so far, what it is doing, and the share done."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    live = sys.stderr.isatty()
    # It has no thread of its own, because the engine forks.
    bar = Progress(
        BarColumn(20),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task("starting", total=1)
    shown_at = time.monotonic() - (0 if live else LOG_SECONDS - first_line_seconds)

    def show(row: Row, findings: int, doing: str, share: float) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at < (DRAW_SECONDS if live else LOG_SECONDS):
            return
        shown_at = time.monotonic()
        counts = f"{counted(row.tally.cases, 'case')}, {counted(findings, 'finding')}"
        text = shown(f"{row.suite} on {row.target}: {doing or counts}", 200)
        if live:
            bar.update(task, completed=min(share, 0.99), description=text, refresh=True)
        else:
            print(text, file=sys.stderr, flush=True)

    with bar if live else contextlib.nullcontext():
        yield show
