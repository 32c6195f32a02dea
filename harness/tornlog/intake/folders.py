"""Finding the files that we know in a spool, a cell or a folder of DAGs.

Such folders also hold passwords, keys and jobs' own files, and a diagnosis quotes lines. So a file
is taken only if it has a scheduler's name for it, or opens beyond doubt in one of our formats.
Of any other, nothing but its name is ever shown.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tornlog.intake import gunzip
from tornlog.intake.foreign import foreign_form
from tornlog.intake.telling import format_by_name, sure_format

_GLANCE_BYTES = 1 << 13
_PRIVATE = re.compile(
    r"(?i).*(?:passw|secret|token|credential).*|.*\.(?:key|pem|keytab)|cred_dir|sgeCA|private"
)
_QUEUE = "job_queue.log"


class Found(NamedTuple):
    path: str
    format: str
    """A first guess. The whole head of the file decides."""


class PassedOver(NamedTuple):
    path: str
    reason: str


def search(folder: str, wanted: str | None = None) -> tuple[list[Found], list[PassedOver]]:
    """Raises `OSError` if the folder itself cannot be listed."""
    found, passed = list[Found](), list[PassedOver]()
    for entry in _walk(folder):
        if isinstance(entry, PassedOver):
            passed.append(entry)
        elif wanted in (None, entry.format):
            found.append(entry)
        else:
            passed.append(PassedOver(entry.path, "of another format"))
    parts = _parts_of_dags([file.path for file in found if file.format == "dag"])
    passed += [PassedOver(path, "checked as part of another DAG") for path in parts]
    return [file for file in found if file.path not in parts], sorted(passed)


def _walk(top: str) -> Iterator[Found | PassedOver]:
    pending = [top]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if folder == top:
                raise
            yield _unreadable(folder, error)
            continue
        is_spool = any(entry.name == _QUEUE for entry in entries)
        inner = []
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield _file(entry)
            elif reason := _why_not_enter(entry.name, is_spool):
                yield PassedOver(entry.path, reason)
            else:
                inner.append(entry.path)
        pending += reversed(inner)


def _why_not_enter(name: str, in_spool: bool) -> str | None:
    if name.startswith("."):
        return "hidden"
    if _PRIVATE.fullmatch(name):
        return "may hold secrets"
    if in_spool and (name.isdecimal() or name == "local_univ_execute"):
        return "jobs' own files"
    return None


def _file(entry: os.DirEntry[str]) -> Found | PassedOver:
    """A cell's `accounting` is often a link to a larger disk. No other link is followed."""
    named = format_by_name(entry.name.removesuffix(".gz"))
    if entry.name.startswith("."):
        return PassedOver(entry.path, "hidden")
    if not named and _PRIVATE.fullmatch(entry.name):
        return PassedOver(entry.path, "may hold secrets")
    if named and (os.path.isfile(entry.path) or not os.path.exists(entry.path)):
        return Found(entry.path, named)
    if not entry.is_file(follow_symlinks=False):
        return PassedOver(entry.path, "a link or a special file")
    try:
        head = _glance(entry.path)
    except OSError as error:
        return _unreadable(entry.path, error)
    format = None if foreign_form(head) else sure_format(head)
    return Found(entry.path, format) if format else PassedOver(entry.path, "of no known format")


def _unreadable(path: str, error: OSError) -> PassedOver:
    return PassedOver(path, f"unreadable ({error.strerror})")


def _glance(path: str) -> bytes:
    """Whole lines only, or the last would count against the file."""
    with open(path, "rb") as file:
        head = file.read(_GLANCE_BYTES)
        if head.startswith(gunzip.MAGIC):
            start, head = head, b""
            with contextlib.suppress(gunzip.Broken):
                head = next(gunzip.unpacked(file, start))[:_GLANCE_BYTES]
    return head if len(head) < _GLANCE_BYTES else head[: head.rfind(b"\n") + 1]


def _parts_of_dags(dags: list[str]) -> set[str]:
    """Those that another includes or splices. Alone, one may name nodes that it lacks."""
    if len(dags) < 2:
        return set()
    from tornlog.dagman.dagfile.neighbours import files_read_with

    real = {dag: os.path.realpath(dag) for dag in dags}
    reads = {place: files_read_with(Path(dag)) for dag, place in real.items()}
    inner = {
        part for place, parts in reads.items() for part in parts if place not in reads.get(part, ())
    }
    return {dag for dag in dags if real[dag] in inner}
