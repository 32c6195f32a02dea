"""Unpacking gzip as far as it goes. The standard reader drops what precedes an error in a read."""

import zlib
from collections.abc import Iterator
from typing import BinaryIO

MAGIC = b"\x1f\x8b\x08"
BOMB_BYTES, BOMB_RATIO = 64 * 10**6, 300
"""A bomb passes both. Schedulers' files shrink 5 to 50 times, and gzip's best is about 1,000."""
_READ_BYTES = 1 << 14
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


class Broken(Exception):
    """The stream is damaged. All that could be unpacked has been given."""


class Bomb(Exception):
    """It unpacks to far more than a real file of its size would."""


def unpacked(source: BinaryIO, start: bytes = b"") -> Iterator[bytes]:
    """The pieces of each member in turn. `start` is what was already read from `source`."""
    packed_bytes = plain_bytes = 0
    member = None
    data = start or source.read(_READ_BYTES)
    while data:
        if member is None:
            # Tapes and some copies pad with NULs, and gzip itself passes over them.
            padding = len(data) - len(data.lstrip(b"\0"))
            packed_bytes, data = packed_bytes + padding, data[padding:]
            if data and not MAGIC.startswith(data[: len(MAGIC)]):
                raise Broken(
                    f"what follows packed byte {packed_bytes:,} is not gzip, and is unread"
                )
            member = zlib.decompressobj(_GZIP_WINDOW) if data else None
        if member is not None:
            before = member.copy()
            try:
                piece = member.decompress(data)
            except zlib.error as error:
                piece, good_bytes = _up_to_error(before, data)
                yield piece
                raise Broken(_cause(error, packed_bytes + good_bytes)) from error
            packed_bytes += len(data) - len(member.unused_data)
            plain_bytes += len(piece)
            if plain_bytes > max(BOMB_BYTES, BOMB_RATIO * packed_bytes):
                raise Bomb(f"its first {packed_bytes:,} bytes unpack to {plain_bytes:,}")
            yield piece
            data, member = member.unused_data, None if member.eof else member
        data = data or source.read(_READ_BYTES)
    if member is not None:
        raise Broken(f"the gzip data is cut short at packed byte {packed_bytes:,}")


def _up_to_error(member: "zlib._Decompress", data: bytes) -> tuple[bytes, int]:
    pieces = []
    for at in range(len(data)):
        try:
            pieces.append(member.decompress(data[at : at + 1]))
        except zlib.error:
            break
    return b"".join(pieces), len(pieces)


def _cause(error: zlib.error, packed_bytes: int) -> str:
    if str(error).endswith(("incorrect data check", "incorrect length check")):
        return "the gzip checksum is wrong, so the text may differ anywhere from what was packed"
    return f"the gzip data is corrupt at or before packed byte {packed_bytes:,}"
