"""A file under damage, and the drawing and aiming of faults. `core.faults` has the common ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from tornlog.core.case import Fault, Recipe
from tornlog.core.choices import Choices
from tornlog.core.text import split_lines

ANCHORS = 1 << 16
UNDAMAGED_SHARE = 0.12


def draw_anchor(choices: Choices) -> int:
    return choices.integer(0, ANCHORS - 1)


def spread_anchor(number: int) -> int:
    """An anchor for a line that has no choices of its own. Neighbours land far apart."""
    return number * 40503 % ANCHORS


def draw_faults(
    choices: Choices, weights: Mapping[str, float], recipe: Recipe
) -> Iterator[tuple[str, Choices]]:
    """The name of each fault for one case, with the choices that it draws from."""
    if recipe.every_fault:
        # A cut goes first, so that the other faults strike what it leaves.
        for name in sorted(recipe.faults, key=lambda name: name != "truncate"):
            yield name, choices.part("fault")
        return
    if recipe.faults:
        weights = {name: weight for name, weight in weights.items() if name in recipe.faults}
    elif not choices.chance(1 - UNDAMAGED_SHARE):
        return
    for item in choices.many("fault", 1.3, least=1, most=4):
        name = item.weighted(weights)
        if name not in recipe.without:
            yield name, item


class Hit(NamedTuple):
    """The bytes that a fault left, counted from the start of the piece that it struck."""

    offset: int
    length: int


class _Struck(NamedTuple):
    name: str
    piece_index: int
    hit: Hit
    place: str
    implies: str


class Sheet:
    """One piece for each line of the clean file. Faults edit pieces, so indexes never move."""

    def __init__(self, file: str, clean: bytes, anchors: Sequence[int] = ()) -> None:
        self.file = file
        self.lines = split_lines(clean)
        self.pieces = list(self.lines)
        self.end = len(self.lines)
        """Pieces from here on were cut off."""
        whole = len(anchors) == len(self.lines)
        self._anchors = anchors if whole else [spread_anchor(n) for n in range(len(self.lines))]
        self._struck: list[_Struck] = []

    def aim(self, choices: Choices, candidates: Sequence[int]) -> int:
        """The candidate whose anchor is nearest: deleting other lines does not change it."""
        goal = draw_anchor(choices)
        distances = [(self._anchors[index] - goal) % ANCHORS for index in candidates]
        return candidates[distances.index(min(distances))]

    def intact(self) -> list[int]:
        return [index for index in range(self.end) if self.pieces[index] is self.lines[index]]

    def note(self, name: str, index: int, hit: Hit, place: str, implies: str) -> None:
        self._struck.append(_Struck(name, index, hit, place, implies))

    def data(self) -> bytes:
        return b"".join(self.pieces[: self.end])

    def faults(self) -> tuple[Fault, ...]:
        """The faults that were not cut off, in file order, placed in the damaged bytes."""
        data = self.data()
        starts = [0, *accumulate(map(len, self.pieces))]
        faults = []
        for name, index, hit, place, implies in self._struck:
            if index < self.end:
                offset = min(starts[index] + hit.offset, len(data))
                line = data.count(b"\n", 0, offset) + 1
                length = min(hit.length, len(data) - offset)
                faults.append(Fault(name, self.file, line, offset, length, place, implies))
        return tuple(sorted(faults, key=lambda fault: fault.offset))


Strike = Callable[[Choices, Sheet, int], Hit]
"""Damages the intact piece at an index, and perhaps those after it."""
