"""The options of `run` and `replay`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tornlog.cli.options import (
    Cases,
    Dialect,
    Faults,
    Jobs,
    Json,
    Mode,
    NoBaseline,
    Out,
    OwnBaseline,
    Python,
    Seed,
    Sources,
    Suites,
    Targets,
    Timeout,
    baseline_of,
    print_json,
    print_report,
)
from tornlog.cli.units import seconds_of


def run(
    suites: Suites = None,
    target: Targets = None,
    cases: Cases = None,
    time: Annotated[str | None, Option(metavar="60s", help="In all. Default: 10s a row.")] = None,
    seed: Seed = None,
    jobs: Jobs = None,
    fault: Faults = None,
    sources: Sources = None,
    mode: Mode = None,
    dialect: Dialect = None,
    baseline: OwnBaseline = None,
    no_baseline: NoBaseline = False,
    python: Python = None,
    timeout: Timeout = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Generate cases, damage them, and judge what the targets do."""
    from tornlog.commands import run as command
    from tornlog.commands.selection import Selection
    from tornlog.reporting.progress import progress_bar

    known = baseline_of(baseline, no_baseline)
    specs = command.specs_of(target or (), python, seconds_of("--timeout", timeout))
    modes = {"mode": mode, "dialect": dialect}
    with progress_bar() as show:
        report = command.run(
            Selection(suites or (), specs, fault or (), sources or (), modes),
            cases=cases,
            seconds=seconds_of("--time", time),
            seed=seed,
            jobs=jobs,
            baseline=known,
            out=out,
            show=show,
        )
    print_report(report, as_json)
    raise typer.Exit(report.exit_code)


def replay(
    folder: Annotated[Path, Argument(metavar="FINDING_DIR")],
    target: Annotated[str | None, Option(metavar="T", help="Default: the finding's.")] = None,
    mode: Annotated[
        str | None, Option(metavar="strict|lax", help="Default: the finding's.")
    ] = None,
    baseline: OwnBaseline = None,
    python: Python = None,
    as_json: Json = False,
) -> None:
    """Run a stored finding's input again. Exits 1 if it still fails."""
    from tornlog.commands import run as command
    from tornlog.reporting.as_json import report_json
    from tornlog.reporting.terminal import print_lines, report_lines

    report = command.replay(folder, target, python, mode, baseline)
    if as_json:
        print_json(report_json(report))
    else:
        print_lines(report_lines(report, replayed=True))
    raise typer.Exit(1 if report.findings else report.exit_code)
