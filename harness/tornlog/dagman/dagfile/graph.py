"""A DAG's nodes, edges and saved state. Spliced nodes have their full names, such as `s+A`."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain

from tornlog.dagman.dagfile.flaws import Flaw

Place = tuple[str, int]
"""A file and a line."""

ORDINARY = ("JOB", "SUBDAG")
"""The kinds of node that take dependencies, retries and DONE."""


@dataclass
class Graph:
    nodes: dict[str, str] = field(default_factory=dict)
    """Each node's keyword."""
    children: dict[str, set[str]] = field(default_factory=dict)
    has_parent: set[str] = field(default_factory=set)
    connected: bool = False
    """Whether CONNECT made some of the edges."""
    surplus: list[tuple[Collection[str], Collection[str]]] = field(default_factory=list)
    """The parents and children that DAGMan links, where they are more than the DAG says."""
    done: set[str] = field(default_factory=set)
    retries: dict[str, int] = field(default_factory=dict)
    rescued_done: set[str] = field(default_factory=set)
    rescued_retries: dict[str, int] = field(default_factory=dict)
    """These two hold what the rescue file alone says."""
    forgotten: dict[str, Flaw] = field(default_factory=dict)
    """The done nodes that DAGMan takes for not done."""
    folders: set[str] = field(default_factory=set)
    """What follows DIR on nodes' lines."""
    _links: list[tuple[Collection[str], Collection[str], Place]] = field(default_factory=list)

    def link(self, parents: Collection[str], children: Collection[str], place: Place) -> None:
        if parents and children:
            for parent in parents:
                if parent in self.children:
                    self.children[parent].update(children)
                else:
                    self.children[parent] = set(children)
            self.has_parent.update(children)
            self._links.append((parents, children, place))

    def edges(self) -> Iterator[tuple[str, str]]:
        return ((parent, child) for parent, each in self.children.items() for child in each)

    @property
    def edge_count(self) -> int:
        return sum(map(len, self.children.values()))

    def cycle(self) -> tuple[list[str], Place] | None:
        """The nodes around one cycle, and the last command that helped to make it.

        `graphlib` would visit every edge in Python several times, and a line can make a million.
        """
        waiting = Counter(chain.from_iterable(self.children.values()))
        ready = [name for name in self.children if name not in waiting]
        for name in ready:
            for child in self.children.get(name, ()):
                waiting[child] -= 1
                if not waiting[child]:
                    ready.append(child)
        stuck = {name for name, count in waiting.items() if count}
        if not stuck:
            return None
        parent_of = {child: name for name in sorted(stuck) for child in self.children.get(name, ())}
        walk: dict[str, int] = {}
        name = min(stuck)
        while name not in walk:
            walk[name] = len(walk)
            name = parent_of[name]
        ring = list(walk)[walk[name] :]
        inside = set(ring)
        for parents, children, place in reversed(self._links):
            if not {parent_of[each] for each in children if each in inside}.isdisjoint(parents):
                return [name, *reversed(ring)], place
        raise AssertionError("every edge comes from a link")
