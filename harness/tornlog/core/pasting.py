"""What terminals, mail, editors and web pages do to text that is pasted."""

import re
from collections.abc import Callable

BYTES_MAX = 20_000
"""Longer lines are not tried."""
_ENTITIES = {"quot": b'"', "lt": b"<", "gt": b">", "nbsp": b" ", "amp": b"&"}
_MARKS = [
    (sign.encode(), was, cause)
    for sign, was, cause in (
        (r"\x1b\[[\d;]*[mK]", b"", "it holds a terminal's colour codes"),
        ("\xa0|\u202f", b" ", "it has no-break spaces, as text from a web page may"),
        ("\ufeff", b"", "it holds a byte order mark"),
        ("\u200b|\u200e|\u2060", b"", "it holds invisible Unicode characters"),
        ("\u201c|\u201d", b'"', "it has curly quotes, as word processors make them"),
        *((f"&{name};", was, "it has HTML entities") for name, was in _ENTITIES.items()),
        (r"(?m)^(?:> ?)+(?=[^>\s])", b"", "it opens with a mail's quoting mark"),
        (r"(?m)^ *\d{1,9}[:\t]", b"", "it opens with a line number"),
    )
]
_STRANGERS = (
    (rb"(?:```\w*|~~~\w*|\{(?:code|noformat)\})\s*", "it is a code block's fence"),
    (rb"(?:\[?[\w.-]+@[^$#\n]{1,200}[$#]|\$)(?: .*)?\s*", "it is a shell's prompt"),
    (rb"(?:<{7} .*|={7}|>{7} .*)\s*", "it marks a merge conflict"),
    (rb"\x1a\s*", "it is the end-of-file mark of DOS"),
    (rb"(?:\xff\xfe|\xfe\xff)?\0?(?:[\t\r -~]\0){4,}\n?", "it is UTF-16 text, and must be UTF-8"),
)


def unpasted(text: bytes) -> bytes:
    for sign, was, _ in _MARKS:
        text = re.sub(sign, was, text)
    return text


def pasting_cause(line: bytes, is_sound: Callable[[bytes], bool]) -> str | None:
    """Why a bad line is bad. A mark is blamed only if the line is sound without it."""
    if len(line) > BYTES_MAX:
        return None
    if cause := next((cause for form, cause in _STRANGERS if re.fullmatch(form, line)), None):
        return cause
    cause = next((cause for sign, _, cause in _MARKS if re.search(sign, line)), None)
    return cause if cause and is_sound(unpasted(line)) else None
