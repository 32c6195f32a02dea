"""Encodings and containers that no scheduler reads, each with what to do about it.

Text inside one can look like a badly damaged file of ours, so these are told first. Each sign is
long enough that damage does not make it by chance.
"""

import re

_ASCII = rb"[\t\n\r -~]"
_PIPE = "Try `{} FILE | tornlog check -`"


def _encoded(name: str, mark: bytes, character: bytes) -> tuple[bytes, str]:
    """With a byte-order mark, or with eight ASCII characters in that form."""
    unit = character.replace(b"A", _ASCII)
    convert = _PIPE.format(f"iconv -f {name} -t UTF-8")
    return (
        rb"%b(?:(?:%b){2}|(?:%b)?\Z)|(?:%b){8}" % (mark, unit, unit, unit),
        f"{name} text, which no scheduler writes or reads. Save it as UTF-8. {convert}",
    )


def _packed(program: str, magic: bytes) -> tuple[bytes, str]:
    return magic, f"compressed with {program}. {_PIPE.format(f'{program} -dc')}"


_SIGNS = (
    _encoded("UTF-32LE", rb"\xff\xfe\0\0", rb"A\0\0\0"),
    _encoded("UTF-32BE", rb"\0\0\xfe\xff", rb"\0\0\0A"),
    _encoded("UTF-16LE", rb"\xff\xfe", rb"A\0"),
    _encoded("UTF-16BE", rb"\xfe\xff", rb"\0A"),
    _packed("bzip2", rb"BZh[1-9]1AY&SY"),
    _packed("xz", rb"\xfd7zXZ\0"),
    _packed("zstd", rb"\x28\xb5\x2f\xfd"),
    _packed("lz4", rb"\x04\x22\x4d\x18"),
    (rb"\x1f\x8b\x08", f"compressed with gzip twice. {_PIPE.format('gzip -dc')}"),
    (rb"PK\x03\x04", "a zip archive or an office document. Unpack it, and give the folder"),
    (rb"(?s:.{257})ustar(?:\x0000|  \0)", "a tar archive. Unpack it, and give the folder"),
    (rb"\{\\rtf1", "rich text. Save it as plain text"),
    (rb"(?i:\s*<(?:!doctype html|html)\b)", "a web page. Fetch the raw file"),
)


def foreign_form(head: bytes) -> str | None:
    """The rest of a sentence that starts with "the file is"."""
    return next((what for sign, what in _SIGNS if re.match(sign, head)), None)
