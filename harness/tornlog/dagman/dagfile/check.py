"""`tornlog check` for DAGs and rescue files: what is wrong, and what a resubmit would run."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tornlog.core.case import Case
from tornlog.core.checking import CheckOptions, Diagnosis, FileFormat, Problem
from tornlog.core.collector import collector_paused
from tornlog.core.errors import BadInput, Undecided
from tornlog.core.target import Crash
from tornlog.core.text import counted, shown
from tornlog.dagman.dagfile import sources
from tornlog.dagman.dagfile.graph import Graph
from tornlog.dagman.dagfile.likeness import dag_likeness, rescue_likeness
from tornlog.dagman.dagfile.limits import TooLarge
from tornlog.dagman.dagfile.meaning import listed
from tornlog.dagman.dagfile.problems import pasted_names, problems_of, unlisted
from tornlog.dagman.dagfile.reading import SUITE_NAME, Reading, read_dag
from tornlog.dagman.dagfile.rescue_file import RescueFile, parse_rescue

NAMES_SHOWN = 10


def _read(dag: Path, rescue: str | None = None, *, connect: bool = True) -> Reading:
    return read_dag(dag.name, sources.loader_for(dag), rescue, connect=connect, fast=True)


def _to_run(graph: Graph) -> list[str]:
    return [name for name in graph.nodes if name not in graph.done or name in graph.forgotten]


def _outlook(reading: Reading, subject: str) -> str:
    if fatal := reading.fatal_flaws:
        verb = "crash on" if fatal[0].kind.dagman == "crashes" else "refuse"
        return (
            f"{subject} would run nothing: DAGMan 25.7 would {verb}"
            f" line {fatal[0].line} of {shown(fatal[0].file)}."
        )
    left = _to_run(reading.graph)
    done = len(reading.graph.nodes) - len(left)
    names = f": {listed(left, NAMES_SHOWN)}" if left and done else ""
    skip = f"skip {counted(done, 'done node')} and " if done else ""
    return f"{subject} would {skip}run {counted(len(left), 'node')}{names}."


def _rerun(reading: Reading) -> dict[str, list[str]]:
    return {"rerun": [] if reading.fatal_flaws else _to_run(reading.graph)}


def _diagnose_dag(path: Path, options: CheckOptions) -> Diagnosis:
    reading = _read(path)
    problems = problems_of(reading.flaws, reading.files, path.name, options)
    graph = reading.graph
    # `edges` is counted as condor_dag_checker counts it, as if there were no CONNECT lines.
    edges = (_read(path, connect=False).graph if graph.connected else graph).edge_count
    facts: dict[str, Any] = {"nodes": len(graph.nodes), "edges": edges}
    size = f"{counted(len(graph.nodes), 'node')}, {counted(edges, 'edge')}"
    if graph.connected:
        facts["edges_with_connect"] = graph.edge_count
        size += f" ({facts['edges_with_connect']:,} with CONNECT)"
    if any(flaw.cause == "unknown-node" for flaw in reading.flaws):
        problems += pasted_names(graph.nodes)
    if not graph.nodes:
        problems.append(Problem(1, 0, "warning", "the DAG has no nodes"))
    said = [f"{size}.", *unlisted(reading.unlisted.total())]
    if rescue := sources.newest_rescue(path):
        del reading, graph
        try:
            reading = _read(path, rescue.name)
            said.append(_outlook(reading, f"With {shown(rescue.name)}, a resubmit"))
            facts |= _rerun(reading)
            data = reading.files[rescue.name]
            signs = _signs_of_loss(data, parse_rescue(data), reading.graph)
            if any(signs) or any(flaw.file == rescue.name for flaw in reading.flaws):
                message = f"{shown(rescue.name)} may be damaged; check it too"
                problems.append(Problem(1, 0, "warning", message))
        except OSError as error:
            said.append(f"A resubmit needs {shown(rescue.name)}: {error.strerror}.")
            rescue = None
    else:
        said.append(_outlook(reading, "A submit"))
    said += _ask_targets(path, rescue, options, problems)
    return Diagnosis(problems, facts, said)


def _diagnose_rescue(path: Path, options: CheckOptions) -> Diagnosis:
    _, data = sources.loader_for(path)(path.name)
    rescue, dag = parse_rescue(data, path.name), sources.dag_of(path)
    facts: dict[str, Any] = {"done": len(rescue.done)}
    version = re.search(rb"(?m)^# Rescue DAG version: .*\((full|partial)\)", data[:4096])
    if version[1] == b"full" if version else rescue.full and dag is None:
        whole = _diagnose_dag(path, options)
        advice = "This is a full rescue file: a whole DAG, to submit in place of the original."
        return Diagnosis(whole.problems, {**facts, **whole.facts}, [advice, *whole.conclusions])
    if dag is None:
        if options.targets:
            raise BadInput(f"{path}: --target needs the DAG that it belongs to, beside it")
        flaws = rescue.flaws
        refused = any(flaw.kind.dagman != "accepts" for flaw in flaws)
        then = "but DAGMan would refuse it" if refused else "and a resubmit runs all others"
        said = [
            f"It marks {counted(len(rescue.done), 'node')} as done, {then}."
            " Its DAG is not beside it, so the names are not checked.",
            *unlisted(rescue.unlisted),
        ]
    else:
        reading = _read(dag, path.name)
        flaws = [flaw for flaw in reading.flaws if flaw.file == path.name]
        facts |= _rerun(reading)
        said = [_outlook(reading, f"With this file, a resubmit of {shown(dag.name)}")]
        said += unlisted(reading.unlisted[path.name])
        newest = sources.newest_rescue(dag)
        if newest is None or path.suffix == ".old":
            said.append("But a resubmit takes only files named .rescue001 to .rescue100.")
        elif newest != path:
            said.append(f"DAGMan takes {shown(newest.name)} instead, unless given -DoRescueFrom.")
    # condor_dag_checker reads no rescue files, so here all that DAGMan refuses is an error.
    flaws = [
        f._replace(kind=f.kind._replace(severity="error")) if f.kind.dagman != "accepts" else f
        for f in flaws
    ]
    problems = problems_of(flaws, {path.name: data}, path.name, options)
    problems += _signs_of_loss(data, rescue, reading.graph if dag else Graph())
    if dag:
        said += _ask_targets(dag, path, options, problems)
    else:
        problems += pasted_names(rescue.done)
    return Diagnosis(sorted(problems), facts, said)


def _signs_of_loss(data: bytes, rescue: RescueFile, graph: Graph) -> Iterator[Problem]:
    """What DAGMan takes without a word. An edit by hand looks the same, so none is an error."""
    end = (data.count(b"\n", 0, -1) + 1, len(data))
    if not data.strip():
        yield Problem(1, 0, "warning", "the file is empty, so finished nodes would run again")
    elif rescue.premarked is not None and rescue.premarked != len(rescue.done):
        message = (
            f"the header counts {rescue.premarked:,} done, but {len(rescue.done):,} are marked"
        )
        yield Problem(*end, "warning", f"{message}: the file was cut or edited")
    elif not rescue.done and rescue.premarked is None:
        yield Problem(*end, "warning", "it has no counts and no DONE line, so it may have been cut")
    if data.strip() and not data.endswith(b"\n"):
        yield Problem(*end, "warning", "the last line has no newline, so it may have been cut")
    if both := set(rescue.failed) & set(rescue.done):
        yield Problem(1, 0, "warning", f"marked done, yet the header says failed: {listed(both)}")
    if early := graph.children_of(graph.nodes.keys() - graph.done) & graph.rescued_done:
        message = f"marked done though a parent is not, and will not run again: {listed(early)}"
        yield Problem(1, 0, "warning", message)


def _ask_targets(
    dag: Path, rescue: Path | None, options: CheckOptions, problems: list[Problem]
) -> Iterator[str]:
    """What each target makes of a copy. A refusal or a crash joins the problems."""
    for target in options.targets:
        label = target.label
        try:
            with target:
                seen = target.observe(Case(SUITE_NAME, sources.safe_copy(dag, rescue), {}))
        except Undecided as doubt:
            if not any(problem.severity == "error" for problem in problems):
                raise Undecided(f"{dag}: {label} could not judge a copy: {doubt}") from doubt
            yield f"{label} could not judge a copy: {doubt}."
            continue
        if isinstance(seen, Crash):
            problems.append(Problem(1, 0, "error", f"{label} crashes on a copy: {seen.tag}"))
        elif seen.refusal is not None:
            why = shown(seen.refusal, 300)
            problems.append(Problem(1, 0, "error", f"{label} refuses a copy: {why}"))
        else:
            sizes = ", ".join(f"{key} {len(values):,}" for key, values in seen.values.items())
            yield f"{label} accepts a copy ({sizes})."
            yield from (
                f"{label} warns: {shown(text, 300)}" for text in seen.warnings[:NAMES_SHOWN]
            )


_Diagnose = Callable[[Path, CheckOptions], Diagnosis]


def _within_limits(diagnose: _Diagnose) -> _Diagnose:
    def guarded(path: Path, options: CheckOptions) -> Diagnosis:
        try:
            with collector_paused():
                return diagnose(path, options)
        except TooLarge as error:
            raise error.about(path) from None
        except MemoryError:
            pass
        # Outside the handler, whose traceback holds on to all that was read.
        raise BadInput(f"{path}: there is not enough memory to check it")

    return guarded


DAG_FORMAT = FileFormat("dag", SUITE_NAME, dag_likeness, _within_limits(_diagnose_dag))
RESCUE_FORMAT = FileFormat(
    "rescue",
    SUITE_NAME,
    rescue_likeness,
    _within_limits(_diagnose_rescue),
    sources.RESCUE_NAME.pattern,
)
