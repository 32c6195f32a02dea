"""The options of `targets` and `targets install`."""

from typing import Annotated

import typer
from typer import Argument

from tornlog.cli.options import Json, print_json, say

targets_app = typer.Typer(rich_markup_mode=None)


@targets_app.callback(invoke_without_command=True)
def targets(context: typer.Context, as_json: Json = False) -> None:
    """List the targets that are here, and why others are not."""
    if context.invoked_subcommand:
        return
    from tornlog.commands.targets import list_targets
    from tornlog.reporting.terminal import print_lines, target_lines

    if as_json:
        print_json({"schema": 1, "targets": list_targets()})
    else:
        print_lines(target_lines(list_targets()))


@targets_app.command()
def install(names: Annotated[list[str], Argument(metavar="T...")]) -> None:
    """Fetch real programs, such as htcondor@24.0.24, into your cache."""
    from tornlog.commands.targets import install_targets

    install_targets(names, say)
