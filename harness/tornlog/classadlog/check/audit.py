"""A forgiving pass over a log's lines: what is damaged, and what its writer had committed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from tornlog.classadlog.check.suspects import Suspects
from tornlog.classadlog.expression.meaning import parsed_loosely
from tornlog.classadlog.expression.memo import is_plain
from tornlog.classadlog.format import (
    BEGIN,
    COMMIT,
    DELETE,
    DESTROY_AD,
    NEW_AD,
    SET,
    Flaw,
    Line,
    Record,
    record_of,
    tidied,
)
from tornlog.classadlog.loader import Recovery, is_taken_whole, parsed_by
from tornlog.classadlog.masking import is_secret, masked_line
from tornlog.classadlog.model import rewritten
from tornlog.classadlog.quirks import SUMMARIES, Quirk
from tornlog.classadlog.releases import LATEST
from tornlog.core.checking import Problem, Severity
from tornlog.core.text import counted, shown

PROBLEMS_MAX = 10_000
_RECORD_START = re.compile(
    rb"10?|10[1-7]|105 |106 (?:#[^\0]*)?|10[1247] (?:[^\s\0]+ ){0,2}[^\s\0]*"
    rb"|103 (?:[^\s\0]+ (?:[^\s\0]+ [^\0]*|[^\s\0]*)|[^\s\0]*)"
)
_PRIVATE = re.compile(rb'["#]|\w=\w')
_HEAD = re.compile(rb'[^\s"=]{0,12}(?:(?: [^\s"=]{1,40}){1,2}(?![^\s"]))? ?')
"""An opcode, a key and a name, or as much of them as is there."""
_CR_ONLY = re.compile(rb"\r10[1-7] ")
_DAMAGED_COMMIT = re.compile(rb"(?:.?06|1.?6|10.?|106).{0,3}\n|106[^\n]*\n|.*106 \n", re.DOTALL)
_GLUED_RECORD = re.compile(rb"10[1-4] \S+")
_TOKENS_SAFE = 150
"""Too few to reach any limit on depth."""
_FRAGILE = re.compile(rb"[\d.]{16}|'|\d[eE]|\d\s*(?:/\*|[\[?]|\.\s*[A-Za-z_/])")
"""All that a rewrite can change: long numbers, quoted names, and a postfix on a number."""
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


@dataclass
class Losses:
    """Records that the loader drops."""

    records: int = 0
    keys: dict[bytes, None] = field(default_factory=dict)
    first_line: int = 0

    def add(self, other: "Losses") -> None:
        self.records += other.records
        self.keys |= other.keys
        self.first_line = self.first_line or other.first_line


class Audit:
    def __init__(self, recovery: Recovery, show_secrets: bool) -> None:
        self._recovery, self._show_secrets = recovery, show_secrets
        self.problems: list[Problem] = []
        self.unlisted = 0
        self.suspects = Suspects()
        self.lost = Losses()
        """Committed, and yet dropped."""
        self.keys: set[bytes] = set()
        """The ads that the writer had at its last commit."""
        self.at_risk: list[bytes] = []
        """The ads of a last transaction whose 106 may be among zeroed bytes."""
        self.zeroed_bytes = 0
        self.crlf_lines = 0
        self.crashes = False
        self._begun: Line | None = None
        self._pending = Losses()
        self._pending_records = 0
        self._commit_may_be_hidden = False
        self._pending_keys: dict[bytes, bool] = {}

    def read(self, lines: Iterable[Line]) -> None:
        for line in lines:
            record = line.record or self._salvaged(line)
            if line.flaw and not self._follows_from_earlier_damage(line):
                self._report_flaw(line)
            elif record and record.opcode == SET and not is_plain(record.value):
                self._check_value(line, record)
            elif record and record.name.lower() == b"mytype" and record.value.split()[1:]:
                self._report(line, "warning", SUMMARIES[Quirk.REWRITE_SPLITS_TYPE])
            if line.flaw in (Flaw.NUL, Flaw.UNTERMINATED):
                self.zeroed_bytes += line.text.count(b"\0")
            self._commit_may_be_hidden |= bool(self._begun and b"\0" * 4 in line.text)
            if record and not line.record and record.opcode == COMMIT and line.text[:3] != b"106":
                self._follow_wreck(line)  # What the 106 is stuck to.
            if record:
                self._follow(line, record)
            elif line.flaw != Flaw.UNTERMINATED:
                self._follow_wreck(line)
        if self._begun:
            records = counted(self._pending_records, "record")
            state = "may have lost its commit" if self._commit_may_be_hidden else "is not committed"
            message = f"the last transaction ({records}) {state}, and is rolled back"
            self.at_risk = list(self._pending.keys) if self._commit_may_be_hidden else []
            self._report(self._begun, "note", message)

    def _report(self, line: Line, severity: Severity, message: str) -> None:
        if len(self.problems) < PROBLEMS_MAX or (severity == "error" and not self.unlisted):
            self.problems.append(Problem(line.number, line.offset, severity, message))
        self.unlisted += len(self.problems) >= PROBLEMS_MAX and severity == "error"

    def _salvaged(self, line: Line) -> Record | None:
        """What a bad line plainly was, for the count of what is lost."""
        if line.flaw == Flaw.UNTERMINATED:
            return None
        if record := record_of(tidied(line.text.lstrip(b"\0").removeprefix(_BYTE_ORDER_MARK))):
            return record
        is_commit = self._begun and _DAMAGED_COMMIT.fullmatch(line.text[-40:])
        return Record(COMMIT) if is_commit and line.text[:4] != b"105 " else None

    def _follows_from_earlier_damage(self, line: Line) -> bool:
        """A 105 or 106 is only out of place because its partner is damaged, and reported."""
        if line.flaw == Flaw.NESTED:
            return self._begun is None
        return line.flaw == Flaw.UNMATCHED and self._begun is not None

    def _quote(self, text: bytes) -> str:
        if self._show_secrets:
            return shown(text.rstrip(b"\n"))
        # Damage can take away the quotes or the name that mark a secret. So a value is shown
        # only if it looks like neither a string nor an environment, and has an innocent name.
        text = text.rstrip(b"\n")
        record = record_of(text + b"\n")
        if record and not is_secret(record.name) and not _PRIVATE.search(record.value):
            return shown(masked_line(text))
        head = _HEAD.match(text)
        assert head is not None
        return shown(masked_line(head[0])) + ("..." if text[head.end() :].strip() else "")

    def _report_flaw(self, line: Line) -> None:
        text, cause = line.text, str(line.flaw)
        if line.flaw == Flaw.UNTERMINATED:
            if _RECORD_START.fullmatch(text) and not _CR_ONLY.search(text):
                self._report(
                    line, "note", "the last record is unfinished, as in a log being written"
                )
                return
            cause = Flaw.NUL if b"\0" in text else "it has no newline, and is not part of a record"
        if text.startswith(_BYTE_ORDER_MARK):
            cause = "it opens with a byte-order mark, as some editors add"
        elif line.flaw == Flaw.SPACING and text.endswith(b"\r\n"):
            self.crlf_lines += 1
            cause = "it ends in CRLF, as Windows saves text, and HTCondor needs LF alone"
        elif _CR_ONLY.search(text):
            cause = "its records end in CR, and HTCondor needs LF"
        elif line.flaw == Flaw.SPACING and text.rstrip() + b"\n" == tidied(text):
            cause = "it ends in whitespace"
        elif text in (b"105\n", b"106\n"):
            cause = "it lacks the space after its opcode, which editors and pasting strip"
        quote = self._quote(text) if text.strip() else ""
        self._report(line, "error", f"bad line, as {cause}" + (quote and f": {quote}"))

    def _check_value(self, line: Line, record: Record) -> None:
        """The line is sound by the loosest grammar, which leaves what HTCondor makes of it."""
        parsed = parsed_loosely(record.value)
        assert parsed is not None
        if not (parsed.doubtful or parsed.tokens > _TOKENS_SAFE or _FRAGILE.search(record.value)):
            return
        if not is_taken_whole(parsed_by(record.value, LATEST.grammar)):
            why = "is not valid in" if parsed.doubtful else "is nested too deeply for"
            message = f"bad line, as its value {why} HTCondor 25.14: {self._quote(line.text)}"
            self._report(line, "error", message)
        elif quirk := rewritten(record.value, LATEST.grammar).quirk:
            self.crashes |= quirk is Quirk.STACK_OVERFLOW
            severity: Severity = "error" if quirk is Quirk.STACK_OVERFLOW else "warning"
            self._report(
                line, severity, f"{shown(record.name, 60)} will not survive. {SUMMARIES[quirk]}"
            )

    def _follow(self, line: Line, record: Record) -> None:
        if record.opcode == BEGIN:
            self._begun = self._begun or line
        elif NEW_AD <= record.opcode <= DELETE:
            if line.record:
                self.suspects.see(line, self._pending_keys.get(record.key, record.key in self.keys))
            if record.opcode in (NEW_AD, DESTROY_AD):
                self._pending_keys[record.key] = record.opcode == NEW_AD
            self._pending_records += 1
            self._count_if_dropped(line, record)
        if record.opcode == COMMIT or not self._begun:
            self._commit()

    def _follow_wreck(self, line: Line) -> None:
        """A line too damaged to read counts as one record, unless it is too short for one."""
        words = line.text.replace(b"\0", b"").split(None, 2)
        if words[1:] and self._is_dropped(line):
            known = words[1] in self.keys or words[1] in self._pending_keys
            self._pending.add(Losses(1, {words[1]: None} if known else {}, line.number))
            if not self._begun:
                self._commit()

    def _is_dropped(self, line: Line) -> bool:
        start = self._recovery.dropped_from_line
        return bool(start and line.number >= start) or line.number in self._recovery.skipped_lines

    def _count_if_dropped(self, line: Line, record: Record) -> None:
        if self._is_dropped(line):
            self._pending.add(Losses(1, {record.key: None}, line.number))
        if line.flaw == Flaw.EXPRESSION and (parsed := parsed_loosely(record.value)):
            # A lost newline leaves a second record in the text that the loader ignores.
            glued = _GLUED_RECORD.search(record.value, max((parsed.rest or 0) - 4, 0))
            if glued:
                self._pending.add(Losses(1, {glued[0][4:]: None}, line.number))

    def _commit(self) -> None:
        if self._pending.records:
            self.lost.add(self._pending)
            self._pending = Losses()
        for key, exists in self._pending_keys.items():
            (self.keys.add if exists else self.keys.discard)(key)
        self._begun, self._pending_records, self._pending_keys = None, 0, {}
        self._commit_may_be_hidden = False
