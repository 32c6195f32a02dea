"""The options of `campaign`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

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
    print_report,
    say,
)
from tornlog.cli.units import seconds_of

if TYPE_CHECKING:
    from tornlog.core.results import Finding


def _announce(finding: "Finding") -> None:
    from tornlog.reporting.wording import target_name

    if sys.stderr.isatty():
        sys.stderr.write("\r\x1b[K")  # The progress bar is drawn again on the next line.
    kind, row = "known" if finding.known else "new", finding.row
    say(f"{row.suite} on {target_name(row)}: {kind} finding {finding.id}, in {finding.path}")


def campaign(
    suites: Suites = None,
    target: Targets = None,
    time: Annotated[str | None, Option(metavar="8h", help="In all, shrinking included.")] = None,
    cases: Cases = None,
    corpus: Annotated[Path | None, Option(metavar="DIR", help="Default: reports/corpus.")] = None,
    dask: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this scheduler.")] = None,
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
    """Search for as long as you say, guided by coverage, and keep a corpus to resume from."""
    from tornlog.commands import campaign as command
    from tornlog.commands.run import specs_of
    from tornlog.commands.selection import Selection
    from tornlog.reporting.progress import progress_bar

    known = baseline_of(baseline, no_baseline)
    specs = specs_of(target or (), python, seconds_of("--timeout", timeout))
    modes = {"mode": mode, "dialect": dialect}
    with progress_bar(first_line_seconds=3) as show:
        report = command.campaign(
            Selection(suites or (), specs, fault or (), sources or (), modes),
            seconds=seconds_of("--time", time),
            cases=cases,
            corpus=corpus,
            dask=dask,
            announce=_announce,
            seed=seed,
            jobs=jobs,
            baseline=known,
            out=out,
            show=show,
        )
    print_report(report, as_json)
    raise typer.Exit(report.exit_code)
