"""A scenario as the files that a user would write, and what a rescue file says."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tornlog.core.text import split_lines
from tornlog.dagman.rescue.scenario import DAG, Attempt, Node, Scenario

SCRIPTS = "/run/scripts"
CASE_FOLDER = "/run/case"
"""Where the sandbox has the scripts, and the case."""
OUTCOMES = "outcomes.txt"
CONFIG = "w.conf"
_SUBMIT = """universe = {}
executable = jobs/$(JOB).$(attempt)
arguments = $(JOB) $(attempt)
transfer_executable = false
should_transfer_files = no
{}queue
"""
_SUBMITS = {
    "local.sub": _SUBMIT.format("local", ""),
    "vanilla.sub": _SUBMIT.format("vanilla", ""),
    "provisioner.sub": _SUBMIT.format("local", "+ProvisionerState = 2\n"),
}


def _submit_file(node: Node) -> str:
    if node.kind == "PROVISIONER":
        return "provisioner.sub"
    return "vanilla.sub" if node.vanilla else "local.sub"


def _commands(node: Node) -> Iterator[str]:
    name = node.name
    yield f"{node.kind} {name} {_submit_file(node)}{' NOOP' * node.noop}"
    if node.parents:
        yield f"PARENT {' '.join(node.parents)} CHILD {name}"
    if node.pre:
        yield f"SCRIPT PRE {name} {SCRIPTS}/pre $JOB $RETRY"
    if node.post:
        yield f"SCRIPT POST {name} {SCRIPTS}/post{'-from-file' * node.wrapped} $JOB $RETRY $RETURN"
    if node.retries:
        unless = "" if node.unless_exit is None else f" UNLESS-EXIT {node.unless_exit}"
        yield f"RETRY {name} {node.retries}{unless}"
    if node.pre_skip is not None:
        yield f"PRE_SKIP {name} {node.pre_skip}"
    if node.abort_on is not None:
        returning = "" if node.abort_return is None else f" RETURN {node.abort_return}"
        yield f"ABORT-DAG-ON {name} {node.abort_on}{returning}"
    if node.priority:
        yield f"PRIORITY {name} {node.priority}"
    yield f'VARS {name} attempt="$(RETRY)"'


def _settings(scenario: Scenario) -> Iterator[str]:
    if not scenario.reset_retries:
        yield "DAGMAN_RESET_RETRIES_UPON_RESCUE = false"
    if scenario.always_run_post:
        yield "DAGMAN_ALWAYS_RUN_POST = true"
    if scenario.max_jobs:
        yield f"DAGMAN_MAX_JOBS_SUBMITTED = {scenario.max_jobs}"


def _in_words(node: Node, attempt: Attempt) -> str:
    job = f"job gets signal {-attempt.job}" if attempt.job < 0 else f"job exits {attempt.job}"
    parts = (
        attempt.pre and f"PRE exits {attempt.pre}",
        attempt.hold and f"no executable, so held, then {attempt.hold}",
        attempt.job and job + ", reported as 0" * attempt.code_lost,
        node.post and not node.wrapped and f"POST exits {attempt.post}",
    )
    return "; ".join(part for part in parts if part)


def _outcomes(scenario: Scenario) -> Iterator[str]:
    """For people. Targets follow the case's truth."""
    for node in scenario.nodes:
        if node.endless or node.seconds:
            how_long = "until it is removed" if node.endless else f"for {node.seconds} s a stage"
            yield f"{node.name} runs {how_long}"
        for number, attempt in enumerate(node.attempts, 1):
            yield f"{node.name}, attempt {number}: {_in_words(node, attempt)}"
    for number, harm in enumerate(scenario.rescue_harms, 1):
        if harm:
            yield f"before run {number}: {harm.kind} in the rescue file"
    for number, kill in enumerate(scenario.kills, 1):
        if kill:
            then = f", then {kill.log_harm.kind} in the node log" if kill.log_harm else ""
            yield f"run {number}: SIGKILL to DAGMan at tick {kill.tick}{then}"


def files_of(scenario: Scenario) -> dict[str, bytes]:
    settings = list(_settings(scenario))
    dag = [f"CONFIG {CONFIG}"] * bool(settings)
    dag += [line for node in scenario.nodes for line in _commands(node)]
    texts = {DAG: dag, CONFIG: settings, OUTCOMES: list(_outcomes(scenario))}
    files = {name: "\n".join(lines) + "\n" for name, lines in texts.items() if lines}
    files |= {name: _SUBMITS[name] for name in sorted(set(map(_submit_file, scenario.nodes)))}
    return {name: text.encode() for name, text in files.items()}


@dataclass(frozen=True)
class Rescue:
    done: frozenset[str] = frozenset()
    retries: Mapping[str, int] = field(default_factory=dict)
    well_formed: bool = True
    """If not, the rest is what its intact lines say."""


def read_rescue(data: bytes, scenario: Scenario) -> Rescue:
    names = {node.name for node in scenario.nodes}
    done, retries, well_formed = set(), {}, True
    for line in split_lines(data):
        found = re.fullmatch(
            rb"DONE (\w+)\s*|RETRY (\w+) (\d+)(?: UNLESS-EXIT \d+)?\s*|(?:#[^\0]*)?\s*", line
        )
        name = found and (found[1] or found[2] or b"").decode()
        if not found or (name and name not in names):
            well_formed = False
        elif found[1]:
            done.add(name)
        elif found[2]:
            retries[name] = int(found[3])
    return Rescue(frozenset(done), retries, well_formed)


def write_rescue(rescue: Rescue) -> bytes:
    lines = [f"DONE {name}" for name in sorted(rescue.done)]
    lines += [f"RETRY {name} {count}" for name, count in rescue.retries.items()]
    return "".join(f"{line}\n" for line in ["# Rescue DAG file", *lines]).encode()


def newest_rescue(rescues: Mapping[int, bytes], scenario: Scenario) -> Rescue:
    return read_rescue(rescues[max(rescues)], scenario) if rescues else Rescue()
