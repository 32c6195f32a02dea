"""The options of `check`."""

from typing import Annotated

import typer
from typer import Argument, Option

from tornlog.cli.options import Json, Targets

_FILES_HELP = "Plain or gzip files, folders to search, or - for standard input."


def check(
    files: Annotated[list[str], Argument(metavar="FILE...", help=_FILES_HELP)],
    format: Annotated[str | None, Option(metavar="NAME", help="Default: by content.")] = None,
    mode: Annotated[str, Option(metavar="strict|lax", help="How HTCondor parses.")] = "strict",
    target: Targets = None,
    state: Annotated[bool, Option("--state", help="Show what would be recovered.")] = False,
    show_secrets: Annotated[bool, Option("--show-secrets", help="Mask nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Find the damage in real files, and say what the scheduler will do. Files are only read."""
    from tornlog.cli.checking import check_and_print
    from tornlog.core.checking import CheckOptions

    options = CheckOptions(mode, state, show_secrets)
    raise typer.Exit(check_and_print(files, as_json, format, target or (), options))
