"""The options of `accept`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tornlog.core.text import counted, shown


def accept(
    folder: Annotated[Path, Argument(metavar="RUN_DIR", help="Or one finding's folder.")],
    baseline: Annotated[Path, Option(metavar="FILE", help="Made if it does not exist.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why you live with them.")],
) -> None:
    """Add a run's new findings to your own baseline, so that later runs call them known."""
    from tornlog.commands.accept import accept as add
    from tornlog.reporting.terminal import Line, print_lines

    added = add(folder, baseline, reason)
    lines = [
        Line(f"{entry.id}  {entry.suite} on {entry.target} {entry.since or ''}".rstrip())
        for entry in added
    ]
    total = counted(len(added), "finding") if added else "No new finding"
    print_lines([*lines, Line(f"{total} added to {shown(str(baseline), 1000)}", "bold")])
