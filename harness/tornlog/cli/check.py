"""The options of `check`."""

from typing import Annotated

import typer
from typer import Argument, Option

from tornlog.cli.options import Json, Targets, print_json, say
from tornlog.core.errors import TornlogError


def check(
    files: Annotated[list[str], Argument(metavar="FILE...")],
    format: Annotated[str | None, Option(metavar="NAME", help="Default: by content.")] = None,
    mode: Annotated[str, Option(metavar="strict|lax", help="How HTCondor parses.")] = "strict",
    target: Targets = None,
    state: Annotated[bool, Option("--state", help="Show what would be recovered.")] = False,
    show_secrets: Annotated[bool, Option("--show-secrets", help="Mask nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Find the damage in real files, and say what the scheduler will do. Files are only read."""
    from tornlog.commands.check import check_file
    from tornlog.core.checking import CheckOptions
    from tornlog.core.target import TargetSpec
    from tornlog.reporting.as_json import check_json
    from tornlog.reporting.terminal import check_lines, print_lines

    specs = [TargetSpec(text) for text in target or ()]
    checked, unchecked, codes = [], [], set()
    for name in files:
        try:
            checked.append(check_file(name, format, specs, CheckOptions(mode, state, show_secrets)))
        except TornlogError as error:
            say(f"tornlog: {error}")
            unchecked.append({"path": name, "message": str(error)})
            codes.add(error.exit_code)
        else:
            codes.add(int(checked[-1].diagnosis.damaged))
            if not as_json:
                print_lines(check_lines(checked[-1]))
    if as_json:
        print_json(check_json(checked) | ({"unchecked": unchecked} if unchecked else {}))
    raise typer.Exit(next(code for code in (2, 1, 3, 0) if code in codes))
