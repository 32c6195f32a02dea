"""Why a line is bad, in words that name the usual causes and give away no secret."""

import re
from codecs import BOM_UTF8

from tornlog.classadlog.check.pasting import is_sound
from tornlog.classadlog.format import Flaw, Line, record_of, tidied
from tornlog.classadlog.masking import is_secret, masked_line
from tornlog.core.pasting import pasting_cause
from tornlog.core.text import shown

_RECORD_START = re.compile(
    rb"10?|10[1-7]|105 |106 (?:#[^\0]*)?|10[1247] (?:[^\s\0]+ ){0,2}[^\s\0]*"
    rb"|103 (?:[^\s\0]+ (?:[^\s\0]+ [^\0]*|[^\s\0]*)|[^\s\0]*)"
)
_QUOTE = re.compile('"|\u201c|\u201d|\u201e|&(?:amp;)*(?:quot|[lr]dquo|#34|#x22);'.encode())
"""As it is written, or as a word processor or a web page leaves it."""
_PRIVATE = re.compile(rb'["#]|\w=\w')
_HEAD = re.compile(rb'[^\s"=]{0,12}(?:(?: [^\s"=]{1,40}){1,2}(?![^\s"]))? ?')
"""An opcode, a key and a name, or as much of them as is there."""
_OPENING = re.compile(rb"\W{0,4}10[1-7]|\S{0,12} (?:-?\d+\.-?\d+|[A-Z]\w+\.\S*) ")
_CR_ONLY = re.compile(rb"\r10[1-7] ")


def is_unfinished(line: Line) -> bool:
    """Whether it is the start of a record, as the last line of a live log may be."""
    if line.flaw != Flaw.UNTERMINATED:
        return False
    return bool(_RECORD_START.fullmatch(line.text)) and not is_cr_only(line)


def is_crlf(line: Line) -> bool:
    return line.flaw == Flaw.SPACING and line.text.endswith(b"\r\n")


def is_cr_only(line: Line) -> bool:
    return bool(_CR_ONLY.search(line.text))


def complaint(line: Line, show_secrets: bool) -> str:
    quote = quoted(line.text, show_secrets) if line.text.strip() else ""
    return f"bad line, as {cause_of(line)}" + (quote and f": {quote}")


def cause_of(line: Line) -> str:
    text = line.text
    if text.startswith(BOM_UTF8):
        return "it opens with a byte-order mark, as some editors add"
    if is_crlf(line):
        return "it ends in CRLF, as Windows saves text, and HTCondor needs LF alone"
    if is_cr_only(line):
        return "its records end in CR, and HTCondor needs LF"
    if cause := pasting_cause(text, is_sound):
        return cause
    if line.flaw == Flaw.SPACING and text.rstrip() + b"\n" == tidied(text):
        return "it ends in whitespace"
    if text in (b"105\n", b"106\n"):
        return "it lacks the space after its opcode, which editors and pasting strip"
    if line.flaw == Flaw.UNTERMINATED:
        return Flaw.NUL if b"\0" in text else "it has no newline, and is not part of a record"
    return str(line.flaw)


def shown_word(word: bytes) -> str:
    """A lost space glues a value, which may be a secret, to the word before it."""
    quote = _QUOTE.search(word)
    return f"{shown(word[: quote.end()], 60)}..." if quote else shown(word, 60)


def quoted(text: bytes, show_secrets: bool) -> str:
    text = text.rstrip(b"\n")
    if show_secrets:
        return shown(text)
    text = _QUOTE.sub(b'"', text)
    # Damage can take away the quotes or the name that mark a secret. So a value is shown
    # only if it looks like neither a string nor an environment, and has an innocent name.
    record = record_of(text + b"\n")
    if record and not is_secret(record.name) and not _PRIVATE.search(record.value):
        return shown(masked_line(text))
    # With a quote in it and no record's opening, it may be the rest of a string that was split.
    if b'"' in text and not _OPENING.match(text):
        return shown(text[:3]) + ("..." if text[3:].strip() else "")
    head = _HEAD.match(text)
    assert head is not None
    return shown(masked_line(head[0])) + ("..." if text[head.end() :].strip() else "")
