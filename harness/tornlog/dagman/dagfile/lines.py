"""From bytes to the lines and words of the DAG language, split as DAGMan 25 splits them."""

import re
from collections.abc import Callable, Iterator

from tornlog.core.text import split_lines, to_text
from tornlog.dagman.dagfile import flaws
from tornlog.dagman.dagfile.flaws import Kind

Note = Callable[[Kind, int, str, str], None]
"""Records a flaw: its kind, line, cause and message."""

BLANKS = " \t\r\n\v\f"
_READ_BYTES = 1023
"""DAGMan reads a line in pieces of this size, and a NUL ends only the piece that it is in."""

_QUOTED = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_TEXT = rf"""(?:[^ \t"']++|{_QUOTED})++(?![^ \t])"""
_WORD = re.compile(rf"[ \t]*+({_TEXT})")
_PAIR = re.compile(rf"""[ \t]*+([^ \t"'=]*+)[ \t]*+=[ \t]*+({_TEXT})""")
_NOT_PLAIN = re.compile(r"[^\t !#-&(-~]").search


def _physical(data: bytes, note: Note) -> Iterator[tuple[int, str]]:
    if b"\0" not in data:
        yield from enumerate(to_text(data).split("\n"), 1)
        return
    held, first = b"", 0
    for number, line in enumerate(split_lines(data), 1):
        first = first or number
        if count := line.count(b"\0"):
            message = f"{count:,} NUL bytes: DAGMan loses text here and says nothing"
            note(flaws.NUL, number, "nul", message)
        pieces = (line[at : at + _READ_BYTES] for at in range(0, len(line), _READ_BYTES))
        held += b"".join(piece.partition(b"\0")[0] for piece in pieces)
        if held.endswith(b"\n"):
            yield first, to_text(held)
            held, first = b"", 0
    if held:
        yield first, to_text(held)


def meaningful_lines(data: bytes, note: Note) -> Iterator[tuple[int, str]]:
    """Each line that is neither blank nor a comment, trimmed, with its number."""
    if b"\r" in data and b"\n" not in data:
        message = "its lines end in carriage returns alone, so DAGMan reads it as one line"
        note(flaws.SUSPECT, 1, "carriage-return", message)
    for number, raw in _physical(data, note):
        line = raw.strip(BLANKS)
        if len(line) != len(raw) and line != raw.strip(" \t\r\n"):
            note(flaws.UNUSUAL, number, "blank", "a form feed or vertical tab is taken for a blank")
        if line.startswith("//"):
            note(flaws.UNUSUAL, number, "comment", "older releases take no `//` comments")
        elif line and line[0] != "#":
            if "\r" in line:
                message = "releases differ on a carriage return inside a line, which never ends it"
                note(flaws.SUSPECT, number, "carriage-return", message)
            yield number, line.replace("\r", " ")


def continued(number: int, line: str, rest: Iterator[tuple[int, str]], note: Note) -> str:
    """A line that ends in a backslash, with those that follow. Empty if the file ends first."""
    parts, last = [], number
    while line.endswith("\\"):
        parts.append(line[:-1].rstrip(BLANKS))
        following = next(rest, None)
        if following is None:
            message = "the file ends after a backslash: DAGMan 25 drops this command silently"
            note(flaws.SUSPECT, number, "continuation", message)
            return ""
        if line[-2:-1] not in (" ", "\t") or following[0] != last + 1:
            message = "releases differ on a backslash that follows no blank or precedes a comment"
            note(flaws.UNUSUAL, last, "continuation", message)
        last, line = following
    return " ".join([*parts, line]).strip(BLANKS)


def words_of(line: str, most: int = -1) -> tuple[list[str], str]:
    """The words, with their quotes, then what is left: all after `most`, or an unclosed quote."""
    if not _NOT_PLAIN(line):
        words = line.split(None, most)
        return (words[:-1], words[-1]) if 0 <= most < len(words) else (words, "")
    words, at = [], 0
    while len(words) != most and (match := _WORD.match(line, at)):
        words.append(match[1])
        at = match.end()
    return words, line[at:].lstrip(" \t")


def pairs_of(text: str) -> tuple[list[str], str]:
    """Like `words_of`, but `name = "a b"` is one word, without the blanks around its sign."""
    words, at = [], 0
    while match := _PAIR.match(text, at) or _WORD.match(text, at):
        words.append("=".join(match.groups()))
        at = match.end()
    return words, text[at:].lstrip(" \t")


def unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "\"'" else word
