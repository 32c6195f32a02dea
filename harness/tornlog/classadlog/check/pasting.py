"""What editors, terminals, mail and web pages do to a log. A cause is named only if undoing it
mends the line."""

import re

from tornlog.classadlog.expression.meaning import soundness
from tornlog.classadlog.format import SET, Flaw, Line, record_of, tidied

BYTES_MAX = 20_000
"""Longer lines are not tried."""
_ENTITIES = {b"quot": b'"', b"amp": b"&", b"lt": b"<", b"gt": b">", b"nbsp": b" "}
_CHANGES = [
    (re.compile(sign.encode(), re.MULTILINE), was, cause)
    for sign, was, cause in (
        (r"\x1b\[[\d;]*[mK]", b"", "it holds a terminal's colour codes"),
        ("\xa0|\u202f", b" ", "it has no-break spaces, as text from a web page may"),
        ("\u200b|\u200e|\u2060|\ufeff", b"", "it holds invisible Unicode characters"),
        ("\u201c|\u201d", b'"', "it has curly quotes, as word processors make them"),
        *((f"&{n.decode()};", was, "it has HTML entities") for n, was in _ENTITIES.items()),
        (r"^(?:> ?)+(?=10[1-7]\s)", b"", "it opens with a mail's quoting mark"),
        (r"^ *\d{1,9}[:\t] *(?=10[1-7]\s)", b"", "it opens with a line number"),
    )
]
_SURROUNDINGS = (
    (re.compile(rb"(?:```\w*|~~~\w*|\{(?:code|noformat)\})\s*"), "it is a code block's fence"),
    (re.compile(rb"(?:\[?[\w.-]+@[^$#\n]{1,200}[$#]|\$)(?: .*)?\n?"), "it is a shell's prompt"),
)
_READ_AS_MEANT = re.compile(
    rb"[ \t]*(?:(103)[ \t]+(\S+)[ \t]+(\S+)[ \t]+(.+)|10[1247](?:[ \t]+\S+)+|10[56][ \t])\n"
)


def unpasted(text: bytes) -> bytes:
    for sign, was, _ in _CHANGES:
        text = sign.sub(was, text)
    return text


def pasting_cause(text: bytes) -> str | None:
    if len(text) > BYTES_MAX:
        return None
    cause = next((cause for sign, _, cause in _CHANGES if sign.search(text)), None)
    if cause and _is_sound(unpasted(text)):
        return cause
    return next((cause for form, cause in _SURROUNDINGS if form.fullmatch(text)), None)


def _is_sound(text: bytes) -> bool:
    record = record_of(tidied(text))
    return record is not None and (record.opcode != SET or soundness(record.value) != "bad")


def respaced(line: Line) -> bytes | None:
    """The line as its writer spaced it, if it has indents or tabs that the loader passes over."""
    match = _READ_AS_MEANT.fullmatch(line.text) if line.flaw == Flaw.SPACING else None
    return match and (b"%s %s %s %s\n" % match.groups() if match[1] else tidied(line.text))


class Wraps:
    """Finds the first run of bad lines that is one record, broken at a window's edge."""

    def __init__(self) -> None:
        self.lines: range | None = None
        self._run: list[Line] = []

    def see(self, bad: Line) -> None:
        run = self._run
        if self.lines or len(bad.text) > BYTES_MAX // 20:
            return
        if bad.text.startswith(b"103 "):
            self._run = [bad]
        elif 0 < len(run) < 20 and bad.number == run[-1].number + 1 and bad.flaw == Flaw.OPCODE:
            run.append(bad)
            parts = [line.text.rstrip(b"\r\n") for line in run]
            if len(parts[0]) >= 60 and _is_sound(b"".join(parts)):
                self.lines = range(run[0].number, bad.number + 1)
