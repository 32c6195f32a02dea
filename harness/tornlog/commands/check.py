"""`tornlog check`: tell a file's format from its content, and have that format diagnose it."""

import contextlib
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tornlog.commands.selection import locate
from tornlog.core.checking import CheckedFile, CheckOptions, FileFormat
from tornlog.core.errors import BadInput
from tornlog.core.target import TargetSpec
from tornlog.sandbox.scratch import scratch_folder
from tornlog.suites import FORMATS, format_named, suite_named

HEAD_BYTES = 1 << 16
LIKENESS_MIN = 0.3
MODES = ("strict", "lax")


def _head(path: Path) -> bytes:
    """The first bytes that say something: a damaged file may open with any number of NULs."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        while not head.strip(b"\0") and (more := file.read(HEAD_BYTES)):
            head = more
        return head + file.read(HEAD_BYTES)


def detect_format(path: Path) -> FileFormat:
    try:
        head = _head(path)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    likeness, name = max((format_named(name).likeness(head), name) for name in FORMATS)
    if likeness >= LIKENESS_MIN:
        return format_named(name)
    for format in map(format_named, FORMATS):
        if format.usual_name and re.fullmatch(format.usual_name, path.name):
            return format
    if not head:
        why = "the file is empty"
    elif head.startswith(b"\x1f\x8b"):
        why = "the file is compressed with gzip; unpack it first"
    elif head.startswith((b"\xff\xfe", b"\xfe\xff")):
        why = "the file is UTF-16 text, which no scheduler writes or reads"
    elif b"\0" in head:
        why = "the file is binary"
    elif b"\n" not in head and len(head) > HEAD_BYTES:
        why = f"its first line is over {len(head):,} bytes long"
    else:
        why = "its lines fit no format"
    raise BadInput(
        f"{path}: cannot tell the format: {why}. --format forces one of {', '.join(FORMATS)}"
    )


@contextlib.contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """The path itself, or a copy if it is a pipe."""
    kind = path.stat().st_mode
    if stat.S_ISFIFO(kind):
        with scratch_folder() as folder, path.open("rb") as source:
            with (folder / path.name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
            yield folder / path.name
    elif stat.S_ISREG(kind):
        yield path
    else:
        raise BadInput(
            f"{path}: this is a {'folder' if stat.S_ISDIR(kind) else 'device'}, not a file"
        )


def check_file(
    name: str, format_name: str | None, specs: Sequence[TargetSpec], options: CheckOptions
) -> CheckedFile:
    if options.mode not in MODES:
        raise BadInput(f"--mode {options.mode}: choose from {', '.join(MODES)}")
    try:
        with _rereadable(Path(name)) as path:
            format = format_named(format_name) if format_name else detect_format(path)
            targets = [locate(suite_named(format.suite), spec).target for spec in specs]
            diagnosis = format.diagnose(path, replace(options, targets=targets))
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from error
    return CheckedFile(name, format.name, diagnosis)
