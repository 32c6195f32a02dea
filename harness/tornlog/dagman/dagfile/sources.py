"""Users' own DAGs: finding their rescue files, and copying them safely for a target."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from tornlog.core.errors import BadInput
from tornlog.core.text import shown, split_lines
from tornlog.dagman.dagfile.generate.cases import DAG_NAME
from tornlog.dagman.dagfile.reading import (
    RESCUE_SUFFIX,
    Load,
    disk_loader,
    read_dag,
    referred_path,
)
from tornlog.dagman.dagfile.syntax import Command, parse_dag, write_dag

_EMPTY_CONFIG = "empty.conf"
_RESCUE_NAME = re.compile(r"(.+)\.rescue[0-9]{3}(?:\.old)?")
SUBMIT_INCLUDE = re.compile(
    rb"(?im)^[^\w#\n]*include(?:[ \t]+(?:command|ifexist|into[ \t]+[^\s:]+))*[ \t]*:.*"
)
"""In an inline description it can run a program, and older releases obey it as they parse."""
_SECRET = re.compile(
    rb"(?i)((?:token|secret|passw|credential|api_?key|access_?key|private_?key)\w{0,40}"
    rb"""(?:[ \t]*=[ \t]*|(?<=token)[ \t]+(?=\S{16})))("(?:[^"\\\n]|\\.)*"|[^\s;"']+)"""
)


def masked(data: bytes) -> bytes:
    """The same length, with the value of each `password = ...` and its like blotted out."""

    def blot(match: re.Match[bytes]) -> bytes:
        quote = b'"' * match[2].startswith(b'"')
        return match[1] + quote + b"x" * (len(match[2]) - 2 * len(quote)) + quote

    return _SECRET.sub(blot, data)


def dag_of(rescue: Path) -> Path | None:
    match = _RESCUE_NAME.fullmatch(rescue.name)
    return rescue.with_name(match[1]) if match and rescue.with_name(match[1]).is_file() else None


def newest_rescue(dag: Path) -> Path | None:
    """The one that a resubmit takes."""
    pattern = re.compile(re.escape(dag.name) + r"\.rescue[0-9]{3}")
    try:
        return max((p for p in dag.parent.iterdir() if pattern.fullmatch(p.name)), default=None)
    except OSError:
        return None


def loader_for(dag: Path) -> Load:
    """DAGMan starts paths from where it is submitted: the DAG's folder, or else ours."""
    return disk_loader(dag.parent, Path())


def safe_copy(dag: Path, rescue: Path | None) -> dict[str, bytes]:
    """The files in one flat folder, with secrets masked and any configuration file emptied.

    Besides those, only lines that name another file change, and every line keeps its number.
    """
    load, files = loader_for(dag), dict[str, bytes]()
    identity, data = load(dag.name)
    names = {(identity, "."): DAG_NAME}
    pending = [(DAG_NAME, data, "")]
    if rescue:
        pending.append((DAG_NAME + RESCUE_SUFFIX, rescue.read_bytes(), ""))
    extras = {}

    def copy_of(command: Command, folder: str) -> str:
        path, folder = referred_path(command, folder)
        try:
            identity, data = load(path)
        except OSError:
            return "missing"
        if command.keyword == "CONFIG":
            extras[_EMPTY_CONFIG] = b""
            return _EMPTY_CONFIG
        key = identity, os.path.normpath(folder)
        if key not in names:
            names[key] = f"part-{len(names)}.dag"
            pending.append((names[key], data, folder))
        return names[key]

    for name, data, folder in pending:
        lines = split_lines(SUBMIT_INCLUDE.sub(b"#", masked(data)))
        for command in parse_dag(data)[0]:
            if command.keyword in ("INCLUDE", "SPLICE", "CONFIG"):
                words = [*command.words[: command.keyword == "SPLICE"], copy_of(command, folder)]
                _replace(lines, command.line - 1, write_dag([Command(command.keyword, words)]))
        files[name] = b"".join(lines)
    return files | extras


def _replace(lines: list[bytes], at: int, text: bytes) -> None:
    """Put one line in place of a command, and blank lines in place of its continuations."""
    while at < len(lines):
        old, lines[at] = lines[at].strip(), text
        if old and not old.startswith(b"#") and not old.endswith(b"\\"):
            return
        at, text = at + 1, b"\n"


def read_source(path: Path) -> Mapping[str, bytes]:
    dag = dag_of(path) or path
    if dag is path and _RESCUE_NAME.fullmatch(path.name):
        raise BadInput(f"{path}: --from needs the DAG that this rescue file belongs to, beside it")
    rescue = newest_rescue(dag) if dag is path else path
    try:
        reading = read_dag(dag.name, loader_for(dag), rescue.name if rescue else None)
        files = safe_copy(dag, rescue)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    for flaw in reading.flaws:
        if flaw.kind.grammar == "malformed" or flaw.kind.severity == "error":
            where = f"{shown(str(dag.parent / flaw.file), 300)}, line {flaw.line}"
            raise BadInput(f"{where}: --from needs undamaged files: {flaw.message}")
    if not reading.graph.nodes:
        raise BadInput(f"{path}: --from needs a DAG with at least one node")
    return files
