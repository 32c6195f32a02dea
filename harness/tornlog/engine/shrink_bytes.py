"""The shrinker for raw cases, which have no choices: it deletes files, lines, words and bytes."""

import re
from collections.abc import Callable, Mapping

from tornlog.core.text import split_lines

Files = Mapping[str, bytes]
Attempt = Callable[[Files], Files | None]
"""Tries a candidate. Returns it as it was really run if it is an improvement, else None."""

_WORDS = re.compile(rb"[\w.]+|.", re.DOTALL).findall
_BYTES = re.compile(rb".", re.DOTALL).findall


def shrink_bytes(files: Files, attempt: Attempt) -> None:
    """Offer smaller files until none is taken. The attempt keeps what it needs of the best."""
    before = None
    while files is not before:
        before = files
        for name in list(files)[1:]:
            files = attempt({other: files[other] for other in files if other != name}) or files
        for split in (split_lines, _WORDS, _BYTES):
            for name in list(files):
                files = _without_pieces(files, name, split, attempt)


def _without_pieces(
    files: Files, name: str, split: Callable[[bytes], list[bytes]], attempt: Attempt
) -> Files:
    pieces = split(files[name])
    size = 1 << len(pieces).bit_length() >> 1
    while size:
        start = 0
        while start < len(pieces):
            if taken := attempt({**files, name: b"".join(pieces[:start] + pieces[start + size :])}):
                files, pieces = taken, split(taken[name])
            else:
                # A pair, such as two brackets, may start anywhere.
                start += size if size > 2 else 1
        size //= 2
    return files
