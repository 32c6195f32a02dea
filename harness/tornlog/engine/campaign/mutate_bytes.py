"""Mutation and crossover for raw inputs: by record, by field, by dictionary word and by byte."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tornlog.core.raw import RawFormat
from tornlog.core.text import split_lines

Files = Mapping[str, bytes]
FILE_BYTES_MAX = 24 << 10
_TOKEN = re.compile(rb"\w+|.", re.DOTALL)


@dataclass(frozen=True)
class ByteMutator:
    raw: RawFormat
    words: Sequence[bytes]
    chance: random.Random
    scramble: Callable[[bytes, int], bytes]
    """libFuzzer's own mutations of some bytes, up to a length."""

    def mutated(self, files: Files) -> Files:
        name = self.one_of(files)
        lines = split_lines(files[name]) or [b"\n"]
        at = self.chance.randrange(len(lines))
        edit = self.chance.choice(
            (self._records, self._new_record, self._field, self._token, self._bytes)
        )
        edit(lines, at)
        return {**files, name: b"".join(lines)[:FILE_BYTES_MAX]}

    def crossed(self, files: Files, others: Files) -> Files:
        """Some of another input's records, in place of some of ours. It may bring files along."""
        name = self.one_of(files)
        ours = split_lines(files[name])
        theirs = split_lines(others.get(name) or others[self.one_of(others)])
        ours[self._span(len(ours))] = theirs[self._span(len(theirs))]
        brought = {other: others[other] for other in list(others)[1:] if other not in files}
        return {**files, **(brought if len(files) < 4 else {}), name: b"".join(ours)}

    def with_word(self, line: bytes, word: bytes) -> bytes:
        """The word in place of one field or token, or of the line's rest, or after its end."""
        body = line.removesuffix(b"\n")
        separator = self.raw.separator(line) if self.chance.random() < 0.7 else b""
        pieces = body.split(separator) if separator else _TOKEN.findall(body) or [b""]
        at = self.chance.randint(0, len(pieces))
        pieces[at : at + 1 if self.chance.random() < 0.6 else None] = [word]
        return separator.join(pieces) + line[len(body) :]

    def one_of(self, files: Files) -> str:
        return self.chance.choice([next(iter(files)), *files])

    def _span(self, length: int) -> slice:
        return slice(*sorted(self.chance.randint(0, length) for _ in range(2)))

    def _records(self, lines: list[bytes], at: int) -> None:
        """Delete, move, repeat or tear."""
        chance, line = self.chance, lines[at]
        match chance.randrange(5):
            case 0:
                del lines[at]
            case 1:
                del lines[self._span(len(lines))]
            case 2:
                lines.insert(chance.randrange(len(lines)), lines.pop(at))
            case 3:
                lines.insert(chance.randint(0, len(lines)), line)
            case _:
                lines[at : chance.choice((at + 1, len(lines)))] = [
                    line[: chance.randrange(len(line))]
                ]

    def _new_record(self, lines: list[bytes], at: int) -> None:
        line = self.raw.new_line(self.chance, lines, self.words)
        lines[at : at + 1] = self.chance.choice(([line], [line, lines[at]], [lines[at], line]))

    def _field(self, lines: list[bytes], at: int) -> None:
        body, separator = lines[at].removesuffix(b"\n"), self.raw.separator(lines[at])
        donor = self.chance.choice(lines).removesuffix(b"\n").split(separator)
        fields = self._edited(body.split(separator), donor)
        lines[at] = separator.join(fields) + lines[at][len(body) :]

    def _token(self, lines: list[bytes], at: int) -> None:
        donor = _TOKEN.findall(self.chance.choice(lines))
        lines[at] = b"".join(self._edited(_TOKEN.findall(lines[at]), donor))

    def _edited(self, pieces: list[bytes], donor: Sequence[bytes]) -> list[bytes]:
        chance, at = self.chance, self.chance.randrange(len(pieces))
        piece, word = pieces[at], chance.choice(self.words if chance.random() < 0.7 else donor)
        if chance.random() < 0.03:
            # Buffers and limits come in powers of two.
            length = (1 << chance.randint(3, 13)) + chance.randint(-2, 2)
            pieces[at] = (piece or word) * (length // max(len(piece or word), 1))
        else:
            options = [[word], [word], [word, piece], [piece, word], [piece + word], [b""], []]
            pieces[at : at + 1] = chance.choice(options)
        return pieces

    def _bytes(self, lines: list[bytes], at: int) -> None:
        lines[at] = self.scramble(lines[at], len(lines[at]) + 32)
