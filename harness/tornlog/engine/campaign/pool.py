"""Pruning by coverage: an input stays only while it is the smallest to reach something."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from tornlog.engine.campaign.entry import Entry

ENTRIES_MAX = 2000


class Reach(NamedTuple):
    """An input, and the points of coverage that it reaches."""

    entry: Entry
    points: Collection[int]


@dataclass
class Pool:
    """The order is total, so campaigns that share a corpus agree on which of two inputs goes."""

    _holders: dict[int, tuple[int, str]] = field(default_factory=dict)
    _entries: dict[str, tuple[Entry, set[int]]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    @property
    def points(self) -> Collection[int]:
        return self._holders.keys()

    def reaches(self) -> list[Reach]:
        """Each entry, with only those points for which it is kept."""
        return [Reach(entry, tuple(points)) for entry, points in self._entries.values()]

    def offer(self, reach: Reach) -> list[str]:
        """Take the input if it is of use. Returns the names of those that no longer are."""
        name, dropped = reach.entry.name, []
        rank = (reach.entry.size_bytes, name)
        for point in reach.points:
            holder = self._holders.get(point)
            if holder is None or rank < holder:
                self._holders[point] = rank
                self._entries.setdefault(name, (reach.entry, set()))[1].add(point)
                if holder and holder[1] in self._entries:
                    held = self._entries[holder[1]][1]
                    held.discard(point)
                    if not held:
                        dropped.append(holder[1])
                        del self._entries[holder[1]]
        if len(self._entries) > ENTRIES_MAX:
            dropped.append(max(self._entries, key=self._dispensability))
            del self._entries[dropped[-1]]
        return dropped

    def _dispensability(self, name: str) -> tuple[int, int, str]:
        entry, points = self._entries[name]
        return -len(points), entry.size_bytes, name
