"""Faults that any file of lines can suffer. Each is a `Strike`."""

from tornlog.core.choices import Choices
from tornlog.core.damage import Hit, Sheet


def position_in(choices: Choices, piece: bytes) -> int:
    """Any byte of a piece. Its two ends, where framing lives, come up most."""
    last = len(piece) - 1
    zone = choices.weighted({"anywhere": 3, "start": 1, "end": 1})
    distance = choices.integer(0, last if zone == "anywhere" else min(last, 4))
    return last - distance if zone == "end" else distance


def truncate(choices: Choices, sheet: Sheet, index: int) -> Hit:
    cut = position_in(choices, sheet.pieces[index])
    sheet.pieces[index] = sheet.pieces[index][:cut]
    sheet.end = index + 1
    return Hit(cut, 0)


def blank_line(choices: Choices, sheet: Sheet, index: int) -> Hit:
    blank = choices.weighted({b"\n": 6, b" \n": 1, b"\t\n": 1, b"\r\n": 1, b"\n\n": 1})
    sheet.pieces[index] = blank + sheet.pieces[index]
    return Hit(0, len(blank))


def zero_block(choices: Choices, sheet: Sheet, index: int) -> Hit:
    """NULs over what was written, or a hole between two writes."""
    start = position_in(choices, sheet.pieces[index])
    length = choices.weighted({1: 3, 4: 2, 16: 3, 64: 2, 512: 2, 4096: 1})
    if choices.chance(0.3):
        piece = sheet.pieces[index]
        sheet.pieces[index] = piece[:start] + bytes(length) + piece[start:]
        return Hit(start, length)
    left, at = length, start
    for later in range(index, sheet.end):
        piece = sheet.pieces[later]
        count = min(left, len(piece) - at)
        sheet.pieces[later] = piece[:at] + bytes(count) + piece[at + count :]
        left, at = left - count, 0
        if not left:
            break
    return Hit(start, length - left)


def bit_flip(choices: Choices, sheet: Sheet, index: int) -> Hit:
    piece = bytearray(sheet.pieces[index])
    at = position_in(choices, sheet.pieces[index])
    piece[at] ^= 1 << choices.integer(0, 7)
    sheet.pieces[index] = bytes(piece)
    return Hit(at, 1)


def lost_newline(choices: Choices, sheet: Sheet, index: int) -> Hit:
    line, instead = sheet.pieces[index].removesuffix(b"\n"), choices.pick((b"", b" "))
    sheet.pieces[index] = line + instead
    return Hit(len(line), len(instead))


def drop_record(choices: Choices, sheet: Sheet, index: int) -> Hit:
    sheet.pieces[index] = b""
    return Hit(0, 0)


def duplicate_record(choices: Choices, sheet: Sheet, index: int) -> Hit:
    length = len(sheet.pieces[index])
    sheet.pieces[index] *= 2
    return Hit(length, length)
