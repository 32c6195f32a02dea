"""From a name to a plain file that can be read twice. Gzip, pipes and `-` go through a copy."""

import contextlib
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tornlog.core.checking import Problem
from tornlog.core.errors import BadInput, TornlogError
from tornlog.intake import gunzip

STANDARD_INPUT = "-"
_READ_BYTES = 1 << 20


class Plain(NamedTuple):
    path: Path
    packed_in: Path | None = None
    """The folder of the gzip file that this was unpacked from."""
    damage: Problem | None = None
    """To the gzip stream. It is placed where the text ends."""


def label_of(name: str) -> str:
    return "standard input" if name == STANDARD_INPUT else name


@contextlib.contextmanager
def plain_file(name: str) -> Iterator[Plain]:
    """An error raised inside names the user's file, and not the copy."""
    try:
        with _opened(name) as source:
            start = source.read(len(gunzip.MAGIC))
            if start != gunzip.MAGIC and name != STANDARD_INPUT and os.path.isfile(name):
                yield Plain(Path(name))
            else:
                with _copied(name, source, start) as plain:
                    yield plain
    except OSError as error:
        raise BadInput(f"{label_of(name)}: {error.strerror or error}") from error


def _opened(name: str) -> contextlib.AbstractContextManager[BinaryIO]:
    if name == STANDARD_INPUT:
        if not hasattr(sys.stdin, "buffer"):
            raise BadInput("standard input is closed")
        return contextlib.nullcontext(sys.stdin.buffer)
    kind = os.stat(name).st_mode
    if not (stat.S_ISREG(kind) or stat.S_ISFIFO(kind)):
        what = "a folder" if stat.S_ISDIR(kind) else "a device or a socket"
        raise BadInput(f"{name}: this is {what}, not a file")
    return open(name, "rb")


@contextlib.contextmanager
def _copied(name: str, source: BinaryIO, start: bytes) -> Iterator[Plain]:
    from tornlog.sandbox.scratch import scratch_folder

    label, packed = label_of(name), start == gunzip.MAGIC
    rest = iter(partial(source.read, _READ_BYTES), b"")
    with scratch_folder() as folder:
        path = folder / _plain_name(name)
        try:
            damage = _write(
                path, gunzip.unpacked(source, start) if packed else chain([start], rest)
            )
            yield Plain(path, Path(name).parent if packed else None, damage)
        except gunzip.Bomb as bomb:
            raise BadInput(
                f"{label}: {bomb}, which is like a gzip bomb, so it is not unpacked. "
                "If you trust it, unpack it yourself"
            ) from None
        except TornlogError as error:
            beside = os.path.join(os.path.dirname(name), "")
            message = str(error).replace(str(path), label).replace(f"{folder}{os.sep}", beside)
            error.args = (message,)
            raise


def _plain_name(name: str) -> str:
    if name == STANDARD_INPUT:
        return "stdin"
    path = Path(name)
    return path.stem if path.suffix == ".gz" and path.stem.strip(".") else path.name


def _write(path: Path, pieces: Iterable[bytes]) -> Problem | None:
    """It takes half of the free space at most: a scheduler may be writing to the same disk."""
    room_bytes = shutil.disk_usage(path.parent).free // 2
    line, size_bytes = 1, 0
    with path.open("wb") as copy:
        try:
            for piece in pieces:
                line, size_bytes = line + piece.count(b"\n"), size_bytes + len(piece)
                if size_bytes > room_bytes:
                    raise BadInput(
                        f"{path}: a copy would take over half of the free space for temporary "
                        "files. Set TMPDIR to a folder with more"
                    )
                copy.write(piece)
        except gunzip.Broken as broken:
            return Problem(line, size_bytes, "error", str(broken))
    return None


def link_neighbours(plain: Plain) -> None:
    """Show an unpacked file what lies beside the packed one, for a format that names files."""
    if plain.packed_in is None:
        return
    with contextlib.suppress(PermissionError):
        for neighbour in plain.packed_in.absolute().iterdir():
            if neighbour.name != plain.path.name:
                (plain.path.parent / neighbour.name).symlink_to(neighbour)
