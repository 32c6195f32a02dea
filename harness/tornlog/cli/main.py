"""The table of commands. Each imports what it needs when it runs, so that `--help` stays quick."""

import sys

import typer

from tornlog.cli.accept import accept
from tornlog.cli.check import check
from tornlog.cli.generate import generate
from tornlog.cli.options import say
from tornlog.cli.run import replay, run
from tornlog.cli.targets import targets_app
from tornlog.core.errors import TornlogError

app = typer.Typer(
    help="Damage the state that batch schedulers must not lose, and see what their readers do.",
    epilog="Exit codes: 0 nothing new, 1 a finding or a damaged file, 2 bad usage, 3 not judged.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run)
app.command()(replay)
app.command()(check)
app.command()(accept)
app.command()(generate)
app.add_typer(targets_app, name="targets")


def main() -> None:
    try:
        app(prog_name="tornlog")
    except TornlogError as error:
        say(f"tornlog: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        say(f"tornlog: {error}")
        sys.exit(2)
