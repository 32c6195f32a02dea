"""One input of a corpus, in memory and as a file.

A file is one line, `tornlog-corpus ` and a JSON object, then the tape, then each file's bytes.
A tape means something only to the generators that wrote it, so an entry from another version of
tornlog loads as the files that it made. Any other file loads as a plain seed.
"""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from functools import cache
from importlib import metadata
from io import BytesIO
from pathlib import PurePath
from typing import NamedTuple

SCHEMA = 1
MARK = b"tornlog-corpus "
BYTES_MAX = 32 << 10
"""A larger case is judged like any other, but is not kept or mutated."""
_FILE_NAME = re.compile(r"\w[\w.-]{0,99}(/\w[\w.-]{0,99}){0,3}", re.ASCII)


@cache
def own_version() -> str:
    return metadata.version("tornlog")


class Entry(NamedTuple):
    tape: bytes | None
    """The bytes that drive the generators. A raw input has none."""
    mode: str
    files: Mapping[str, bytes]

    @property
    def size_bytes(self) -> int:
        return len(self.tape or b"") + sum(map(len, self.files.values()))

    @property
    def name(self) -> str:
        return hashlib.sha256(self.packed()).hexdigest()[:24]

    def packed(self) -> bytes:
        header = {
            "schema": SCHEMA,
            "version": own_version(),
            "mode": self.mode,
            "tape": None if self.tape is None else len(self.tape),
            "files": {name: len(data) for name, data in self.files.items()},
        }
        line = MARK + json.dumps(header).encode() + b"\n"
        return b"".join((line, self.tape or b"", *self.files.values()))


def unpacked(data: bytes) -> Entry | None:
    """None unless the bytes are a whole entry, in a schema that we know."""
    if not data.startswith(MARK):
        return None
    stream = BytesIO(data)
    try:
        header = json.loads(stream.readline()[len(MARK) :])
        sizes = [header["tape"] or 0, *header["files"].values()]
        if header["schema"] != SCHEMA or min(sizes) < 0 or sum(sizes) != len(data) - stream.tell():
            return None
        tape, *contents = map(stream.read, sizes)
        files = dict(zip(header["files"], contents, strict=True))
        ours = header["version"] == own_version() and header["tape"] is not None
        entry = Entry(tape if ours else None, str(header["mode"]), files)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
    return entry if _can_be_laid_out(files) else None


def _can_be_laid_out(names: Collection[str]) -> bool:
    """Each is a plain path below one folder, and none is another's folder."""
    return all(
        _FILE_NAME.fullmatch(name) and not any(str(up) in names for up in PurePath(name).parents)
        for name in names
    )
