"""What a DAG means: its files followed, its splices expanded, and its rescue file applied.

One pass serves the rules, the model and `check`. Where it finds no flaw, the result is what
the manual says. Past a flaw it goes on as DAGMan does, and the flaw's kind says who objects.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tornlog.core.text import shown
from tornlog.dagman.dagfile import flaws
from tornlog.dagman.dagfile.flaws import Flaw
from tornlog.dagman.dagfile.forms import NODE_KEYWORDS
from tornlog.dagman.dagfile.graph import Graph
from tornlog.dagman.dagfile.lines import unquoted
from tornlog.dagman.dagfile.scope import Scope
from tornlog.dagman.dagfile.syntax import Command, parse_dag

RESCUE_SUFFIX = ".rescue001"
READS_MAX = 200_000
"""A few files that each splice the next twice describe more nodes than any machine holds."""

Load = Callable[[str], tuple[str, bytes]]
"""From a path to the file's one true name and its bytes. Raises `OSError`."""


@dataclass
class Reading:
    graph: Graph = field(default_factory=Graph)
    flaws: list[Flaw] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    """The DAG files that were read, by the path that led to each."""
    rescue: str | None = None

    def has(self, grammar: str) -> bool:
        return any(flaw.kind.grammar == grammar for flaw in self.flaws)


def loader_of(files: Mapping[str, bytes]) -> Load:
    def load(path: str) -> tuple[str, bytes]:
        if path not in files:
            raise FileNotFoundError(2, "No such file or directory")
        return path, files[path]

    return load


def disk_loader(*folders: Path) -> Load:
    """A relative path starts from the first of the folders that has it."""

    def load(path: str) -> tuple[str, bytes]:
        place = next((f / path for f in folders if (f / path).exists()), folders[0] / path)
        if place.exists() and not place.is_file():
            raise OSError(22, "Not a regular file")
        return os.path.realpath(place), place.read_bytes()

    return load


def read_files(files: Mapping[str, bytes]) -> Reading:
    """A case's files: the first is the DAG."""
    dag = next(iter(files))
    rescue = dag + RESCUE_SUFFIX
    return read_dag(dag, loader_of(files), rescue if rescue in files else None)


def read_dag(dag: str, load: Load, rescue: str | None = None, *, connect: bool = True) -> Reading:
    """Raises `OSError` only if the DAG itself or the rescue file cannot be read."""
    reader = _Reader(load, connect)
    reading = reader.reading
    top = Scope(reading.graph, reading.flaws)
    reader.run(dag, top)
    top.close()
    if rescue is not None:
        reading.rescue = rescue
        top.in_rescue = True
        reader.run(rescue, top)
        top.close()
    if found := reading.graph.cycle():
        names, (file, line) = found
        listed = " -> ".join(shown(name, 40) for name in names[:8])
        message = f"a cycle: {listed}{' -> ...' if len(names) > 8 else ''}"
        reading.flaws.append(Flaw(flaws.ERROR, file, line, "PARENT", "cycle", message))
    reading.flaws[:] = dict.fromkeys([*reading.flaws, *reading.graph.forgotten.values()])
    return reading


def referred_path(command: Command, folder: str) -> tuple[str, str]:
    """The file that an INCLUDE, SPLICE or CONFIG names, and the folder in force inside it."""
    if command.keyword == "SPLICE" and len(command.words) > 3:
        folder = os.path.join(folder, unquoted(command.words[3]))
    name = unquoted(command.words[command.keyword == "SPLICE"])
    return os.path.normpath(os.path.join(folder, name)), folder


class _Reader:
    """Files nest to any depth, so each is a generator that yields those it refers to."""

    def __init__(self, load: Load, connect: bool) -> None:
        self._connect = connect
        self.reading = Reading()
        self._load = load
        self._parsed: dict[str, tuple[str, list[Command]]] = {}
        self._open: set[str] = set()
        self._reads = 0

    def run(self, path: str, scope: Scope) -> None:
        self._parse(path)
        stack: list[Iterator[object]] = [self._file(path, "", scope)]
        while stack:
            inner = next(stack[-1], None)
            if isinstance(inner, Iterator):
                stack.append(inner)
            else:
                stack.pop()

    def _parse(self, path: str) -> str:
        if path not in self._parsed:
            identity, self.reading.files[path] = self._load(path)
            commands, found = parse_dag(self.reading.files[path], path)
            self._parsed[path] = identity, commands
            self.reading.flaws += found
        return self._parsed[path][0]

    def _file(self, path: str, folder: str, scope: Scope) -> Iterator[object]:
        """Nodes and splices first, then the other commands in order, as DAGMan does."""
        identity, commands = self._parsed[path]
        self._open.add(identity)
        later = []
        for command in commands:
            if command.keyword in NODE_KEYWORDS:
                scope.add_node(path, command)
            elif command.keyword != "SPLICE":
                later.append(command)
            elif scope.is_free(path, command, command.words[0]):
                inner = scope.open_splice(command.words[0])
                if found := self._follow(path, command, folder, scope):
                    yield self._file(*found, inner)
                scope.close_splice(command.words[0], inner)
        for command in later:
            if command.keyword == "INCLUDE":
                if found := self._follow(path, command, folder, scope):
                    yield self._file(*found, scope)
                    scope.end_include()
            elif command.keyword == "CONFIG":
                self._configure(path, command, folder, scope)
            elif self._connect or command.keyword != "CONNECT":
                scope.apply(path, command)
        self._open.discard(identity)

    def _follow(
        self, file: str, command: Command, folder: str, scope: Scope
    ) -> tuple[str, str] | None:
        path, folder = referred_path(command, folder)
        self._reads += 1
        try:
            if self._parse(path) in self._open:
                cause, why = "recursion", "is already being read: the files are recursive"
            elif self._reads > READS_MAX:
                cause, why = "too-large", f"is past the limit of {READS_MAX:,} files"
            else:
                return path, folder
        except OSError as error:
            cause, why = "missing-file", f"cannot be read: {error.strerror}"
        scope.note(flaws.ERROR, file, command, cause, f"`{shown(path)}` {why}")
        return None

    def _configure(self, file: str, command: Command, folder: str, scope: Scope) -> None:
        path, _ = referred_path(command, folder)
        ignored = bool(scope.prefix) or scope.in_rescue
        if scope.config is not None:
            kind = flaws.CHECKER_ONLY if ignored or scope.config == path else flaws.ERROR
            scope.note(kind, file, command, "config", "a DAG takes one configuration file")
        scope.config = path
        try:
            self._load(path)
        except OSError as error:
            message = f"`{shown(path)}` cannot be read: {error.strerror}"
            kind = flaws.CHECKER_ONLY if ignored else flaws.ERROR
            scope.note(kind, file, command, "missing-file", message)
