"""The commands and their options. Each imports what it needs, so that `--help` stays quick."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tornlog.cli.units import bytes_of, seconds_of
from tornlog.core.errors import BadInput, TornlogError
from tornlog.core.text import shown

app = typer.Typer(
    help="Damage the state that batch schedulers must not lose, and see what their readers do.",
    epilog="Exit codes: 0 nothing new, 1 a finding or a damaged file, 2 bad usage, 3 not judged.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
targets_app = typer.Typer(rich_markup_mode=None)
app.add_typer(targets_app, name="targets")

_TARGET_HELP = "NAME, NAME@VERSION, NAME@PREFIX, python:FILE:FUNCTION or 'cmd:PROGRAM {}'."
Targets = Annotated[list[str] | None, Option("--target", metavar="T", help=_TARGET_HELP)]
Faults = Annotated[list[str] | None, Option("--fault", metavar="NAME", help="Use these faults.")]
Seed = Annotated[int | None, Option(metavar="N", help="Default: a new one, which is shown.")]
Dialect = Annotated[str | None, Option(metavar="NAME", help="For a suite that has dialects.")]
Python = Annotated[str | None, Option(metavar="PATH", help="Runs python: readers.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def _say(text: str) -> None:
    print(shown(text, 2000), file=sys.stderr, flush=True)


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


@app.command()
def run(
    suites: Annotated[
        list[str] | None, Argument(metavar="[SUITE]...", help="Default: all.")
    ] = None,
    target: Targets = None,
    cases: Annotated[int | None, Option(metavar="N", help="For each suite and target.")] = None,
    time: Annotated[str | None, Option(metavar="60s", help="In all. Default: 10s a row.")] = None,
    seed: Seed = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Default: by the cores.")] = None,
    fault: Faults = None,
    sources: Annotated[
        list[Path] | None, Option("--from", metavar="FILE", help="Damage copies of these files.")
    ] = None,
    mode: Annotated[str | None, Option(metavar="strict|lax", help="Default: both.")] = None,
    dialect: Dialect = None,
    baseline: Annotated[Path | None, Option(metavar="FILE", help="More known findings.")] = None,
    no_baseline: Annotated[bool, Option("--no-baseline", help="No finding is known.")] = False,
    python: Python = None,
    timeout: Annotated[
        str | None, Option(metavar="0.5s", help="What your reader may take for a small file.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: in reports/runs.")] = None,
    as_json: Json = False,
) -> None:
    """Generate cases, damage them, and judge what the targets do."""
    from tornlog.commands import run as command
    from tornlog.commands.selection import Selection
    from tornlog.reporting.as_json import report_json
    from tornlog.reporting.progress import progress_bar
    from tornlog.reporting.terminal import print_lines, report_lines

    if baseline and no_baseline:
        raise BadInput("give --baseline or --no-baseline, not both")
    specs = command.specs_of(target or (), python, seconds_of("--timeout", timeout))
    modes = {"mode": mode, "dialect": dialect}
    with progress_bar() as show:
        report = command.run(
            Selection(suites or (), specs, fault or (), sources or (), modes),
            cases=cases,
            seconds=seconds_of("--time", time),
            seed=seed,
            jobs=jobs,
            baseline=baseline or not no_baseline,
            out=out,
            show=show,
        )
    if as_json:
        for note in report.notes:
            _say(note)
        _print_json(report_json(report))
    else:
        print_lines(report_lines(report))
    raise typer.Exit(report.exit_code)


@app.command()
def replay(
    folder: Annotated[Path, Argument(metavar="FINDING_DIR")],
    target: Annotated[str | None, Option(metavar="T", help="Default: the finding's.")] = None,
    mode: Annotated[
        str | None, Option(metavar="strict|lax", help="Default: the finding's.")
    ] = None,
    python: Python = None,
    as_json: Json = False,
) -> None:
    """Run a stored finding's input again. Exits 1 if it still fails."""
    from tornlog.commands import run as command
    from tornlog.reporting.as_json import report_json
    from tornlog.reporting.terminal import print_lines, report_lines

    report = command.replay(folder, target, python, mode)
    if as_json:
        _print_json(report_json(report))
    else:
        print_lines(report_lines(report, replayed=True))
    raise typer.Exit(1 if report.findings else report.exit_code)


@app.command()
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
            _say(f"tornlog: {error}")
            unchecked.append({"path": name, "message": str(error)})
            codes.add(error.exit_code)
        else:
            codes.add(int(checked[-1].diagnosis.damaged))
            if not as_json:
                print_lines(check_lines(checked[-1]))
    if as_json:
        _print_json(check_json(checked) | ({"unchecked": unchecked} if unchecked else {}))
    raise typer.Exit(next(code for code in (2, 1, 3, 0) if code in codes))


@app.command()
def generate(
    suite: Annotated[str, Argument(metavar="SUITE")],
    output: Annotated[Path, Option("-o", "--output", metavar="PATH", help="The file to write.")],
    seed: Seed = None,
    size: Annotated[str | None, Option(metavar="50MB", help="Default: one small case.")] = None,
    fault: Faults = None,
    dialect: Dialect = None,
) -> None:
    """Write one input: valid, or with each named fault."""
    from tornlog.commands.generate import generate as write
    from tornlog.commands.run import new_seed
    from tornlog.commands.selection import Selection

    seed = new_seed() if seed is None else seed
    selection = Selection([suite], faults=fault or (), modes={"dialect": dialect})
    paths, faults = write(selection, output, seed, bytes_of("--size", size))
    _say(f"wrote {', '.join(map(str, paths))} from seed {seed}")
    for struck in faults:
        _say(f"  {struck.name} at line {struck.line}, byte {struck.offset}: {struck.implies}")


@targets_app.callback(invoke_without_command=True)
def targets(context: typer.Context, as_json: Json = False) -> None:
    """List the targets that are here, and why others are not."""
    if context.invoked_subcommand:
        return
    from tornlog.commands.targets import list_targets
    from tornlog.reporting.terminal import print_lines, target_lines

    if as_json:
        _print_json({"schema": 1, "targets": list_targets()})
    else:
        print_lines(target_lines(list_targets()))


@targets_app.command()
def install(names: Annotated[list[str], Argument(metavar="T...")]) -> None:
    """Fetch real programs, such as htcondor@24.0.24, into your cache."""
    from tornlog.commands.targets import install_targets

    install_targets(names, _say)


def main() -> None:
    try:
        app(prog_name="tornlog")
    except TornlogError as error:
        _say(f"tornlog: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        _say(f"tornlog: {error}")
        sys.exit(2)
