"""The quick way through a case's log, which the rules and the model each read from end to end.

An everyday line has the writer's form and, if it is a 103, an ordinary value. Most such lines come
up again: in the next reading, in the rewritten log, or in another case. So their records are kept.
"""

from io import BytesIO
from itertools import accumulate

from tornlog.classadlog.expression.ordinary import is_ordinary
from tornlog.classadlog.format import (
    BEGIN,
    COMMIT,
    DELETE,
    SEQUENCE,
    SET,
    Line,
    Record,
    judged,
    record_of,
)
from tornlog.classadlog.loader import Loader, Recovery, recover
from tornlog.classadlog.releases import LATEST, Release

KEPT_BYTES_MAX = 4 << 20
_OVERHEAD_BYTES = 300


class _Records(dict[bytes, Record | None]):
    """By line. One that is not everyday has None."""

    _bytes = 0

    def __missing__(self, text: bytes) -> Record | None:
        record = record_of(text)
        if record and record.opcode == SET and not is_ordinary(record.value):
            record = None
        self._bytes += 2 * len(text) + _OVERHEAD_BYTES
        if self._bytes > KEPT_BYTES_MAX:
            self.clear()
            self._bytes = 0
        self[text] = record
        return record


_everyday_record = _Records().__getitem__


def lines_of(log: bytes) -> list[Line]:
    """What `read_lines` gives."""
    lines, offset, is_open = list[Line](), 0, False
    for number, text in enumerate(BytesIO(log), 1):
        record = _everyday_record(text)
        if record and record[0] <= DELETE:
            line = tuple.__new__(Line, (number, offset, text, record, None, is_open))
        elif record and record[0] == (COMMIT if is_open else BEGIN):
            line = tuple.__new__(Line, (number, offset, text, record, None, is_open))
            is_open = not is_open
        else:
            line = judged(text, number, offset, is_open)
            is_open = line.leaves_open
        lines.append(line)
        offset += len(text)
    return lines


def recover_bytes(log: bytes, lax: bool, release: Release) -> Recovery:
    """What `recover` gives."""
    if release.grammar is not LATEST.grammar:
        return recover(BytesIO(log), lax, release)
    return _EverydayLoader(log, lax, release).run()


class _EverydayLoader(Loader):
    def __init__(self, log: bytes, lax: bool, release: Release) -> None:
        super().__init__(BytesIO(log), lax, release)
        lines = BytesIO(log).readlines()
        self._records = [*map(_everyday_record, lines), None]
        self._starts = [0, *accumulate(map(len, lines))]

    def _advance_to_record(self) -> bool:
        """Takes the everyday lines ahead, up to one that would bring a warning."""
        table, records, index = self.result.table, self._records, self.number
        while index < len(records) and (record := records[index]):
            opcode, pending = record[0], table.pending
            if opcode <= DELETE and pending is not None:
                pending.append(record)
            elif opcode <= DELETE:
                table.apply(record)
            elif opcode == (BEGIN if pending is None else COMMIT):
                self.begun_at = index + 1
                table.read(record)
            elif opcode != SEQUENCE or index:
                break
            index += 1
        if taken := index - self.number:
            self.records += taken
            self._pass(taken, self._starts[index])
        return self._advance()
