"""A run's folder, and the findings in it."""

import contextlib
import os
import re
import shutil
import time
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path, PurePosixPath

from tornlog.core.case import Case, Fault
from tornlog.core.errors import BadInput
from tornlog.core.results import Finding
from tornlog.core.target import TargetSpec
from tornlog.engine.stored import read_versioned, write_json
from tornlog.sandbox.scratch import lay_out

SCHEMA = 1
RUNS = Path("reports", "runs")


def make_run_folder(chosen: Path | None) -> Path:
    """The chosen folder, or a new one in `reports/runs` with the link `latest` to it."""
    try:
        if chosen:
            _set_aside(chosen)
            (chosen / "findings").mkdir(parents=True, exist_ok=True)
            return chosen.absolute()
        RUNS.mkdir(parents=True, exist_ok=True)
        folder = new_folder(RUNS, time.strftime("%Y%m%d-%H%M%S"))
        (folder / "findings").mkdir()
    except OSError as error:
        raise BadInput(
            f"{chosen or RUNS}: cannot make the run's folder: {error.strerror}. --out chooses one"
        ) from error
    with contextlib.suppress(OSError):
        link = RUNS / f".latest.{os.getpid()}"
        link.symlink_to(folder.name)
        link.replace(RUNS / "latest")
    return folder.absolute()


def _set_aside(folder: Path) -> None:
    """Move an earlier run out of the way, so that it is neither lost nor taken for this one."""
    if (folder / "report.json").is_file() and (folder / "findings").is_dir():
        earlier = new_folder(folder, "earlier")
        for name in ("report.json", "junit.xml", "report.html", "findings"):
            with contextlib.suppress(FileNotFoundError):
                (folder / name).rename(earlier / name)


def new_folder(parent: Path, name: str) -> Path:
    for number in count(1):
        folder = parent / (name if number == 1 else f"{name}.{number}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def save_finding(finding: Finding, run_folder: Path, seed: int | None) -> Finding:
    """Store a finding in a new folder, or over its earlier self if it has a path."""
    folder = finding.path or new_folder(run_folder / "findings", finding.id)
    case, row = finding.case, finding.row
    try:
        lay_out(folder / "input", case.files)
        write_json(
            folder / "finding.json",
            {
                "schema": SCHEMA,
                "id": finding.id,
                "suite": row.suite,
                "target": row.target,
                "version": row.version,
                "real": row.real,
                "spec": _spec_fields(finding.spec),
                "peer": _spec_fields(finding.peer) if finding.peer else None,
                "seed": seed,
                "rule": finding.rule,
                "summary": finding.summary,
                "expected": finding.violation.expected,
                "got": finding.violation.got,
                "mode": case.mode,
                "files": list(case.files),
                "features": sorted(case.features),
                "faults": [asdict(fault) for fault in case.faults],
                "truth": case.truth,
            },
        )
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return replace(finding, path=folder)


def _spec_fields(spec: TargetSpec) -> dict[str, object]:
    relative = spec.kind.endswith(":") or spec.prefix is not None
    return {
        "text": spec.text,
        "python": spec.python,
        "timeout_seconds": spec.timeout_seconds,
        "folder": str(spec.folder) if relative else None,
    }


@dataclass(frozen=True)
class StoredFinding:
    id: str
    rule: str
    case: Case
    spec: TargetSpec
    peer: TargetSpec | None
    seed: int | None
    folder: Path
    target: str = ""
    version: str = ""
    real: bool = True


def copy_finding(finding: StoredFinding, folder: Path) -> None:
    """A copy to commit: its target's relative paths start from wherever it is replayed."""
    fields = read_versioned(finding.folder / "finding.json", "finding", SCHEMA)
    for spec in filter(None, (fields["spec"], fields["peer"])):
        spec["folder"] = None
    lay_out(folder / "input", finding.case.files)
    write_json(folder / "finding.json", fields)


def load_finding(folder: Path) -> StoredFinding:
    folder = folder.parent if folder.name == "finding.json" else folder
    path = folder / "finding.json"
    if not os.path.exists(path) and os.path.isdir(folder / "findings"):
        raise BadInput(f"{folder}: this is a whole run; name one folder in {folder / 'findings'}")
    fields = read_versioned(path, "finding", SCHEMA)
    try:
        case = Case(
            suite=str(fields["suite"]),
            files={name: _read_input(folder, name) for name in fields["files"]},
            truth=dict(fields["truth"]),
            faults=tuple(Fault(**fault) for fault in fields["faults"]),
            mode=str(fields["mode"]),
            features=frozenset(fields["features"]),
        )
        if not case.files:
            raise ValueError("`files` is empty")
        peer = _spec_of(**fields["peer"]) if fields["peer"] else None
        spec = _spec_of(**fields["spec"])
        seen_on = str(fields["target"]), str(fields["version"]), bool(fields["real"])
        id, rule, seed = str(fields["id"]), fields["rule"], fields["seed"]
        return StoredFinding(id, rule, case, spec, peer, seed, folder.absolute(), *seen_on)
    except KeyError as error:
        raise BadInput(f"{path}: the key {error} is missing") from error
    except (TypeError, ValueError) as error:
        raise BadInput(f"{path}: a value has the wrong shape: {error}") from error


def _spec_of(
    text: str, python: str | None, timeout_seconds: float | None, folder: str | None
) -> TargetSpec:
    return TargetSpec(str(text), python, timeout_seconds, _start_of(str(text), folder))


def _start_of(text: str, folder: str | None) -> Path:
    """The run's own working folder, unless it is gone or this one has the target's files too.

    In a second checkout, the reader that the user is mending is the one here.
    """
    if not (folder and os.path.isdir(folder)):
        return Path.cwd()
    words = [word for word in re.split(r"""[\s:@'"]""", text)[1:] if word]
    modules = [word.replace(".", "/") + end for word in words[:1] for end in ("", ".py")]
    relative = [name for name in (*words, *modules) if not os.path.isabs(name)]
    named = [name for name in relative if os.path.exists(os.path.join(folder, name))]
    return Path.cwd() if named and all(map(os.path.exists, named)) else Path(folder)


def _read_input(folder: Path, name: str) -> bytes:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise BadInput(f"{folder / 'finding.json'}: the file name {name!r} leaves input/")
    try:
        return (folder / "input" / name).read_bytes()
    except OSError as error:
        raise BadInput(f"{folder / 'input' / name}: {error.strerror}") from error
