"""What a file format hands to `tornlog check`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tornlog.core.target import Target

Severity = Literal["error", "warning", "note"]


class Problem(NamedTuple):
    line: int
    offset: int
    severity: Severity
    message: str


@dataclass(frozen=True)
class CheckOptions:
    mode: str = "strict"
    state: bool = False
    show_secrets: bool = False
    targets: Sequence[Target[Any]] = ()
    """Programs to ask as well, on a copy. None is open yet."""


@dataclass(frozen=True)
class Diagnosis:
    problems: Sequence[Problem]
    facts: Mapping[str, Any] = field(default_factory=dict)
    """The format's own keys in the JSON."""
    conclusions: Sequence[str] = ()
    """What the real program will do with the file, in sentences."""

    @property
    def damaged(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)


@dataclass(frozen=True)
class FileFormat:
    name: str
    suite: str
    """The suite whose targets read it."""
    likeness: Callable[[bytes], float]
    """From 0 to 1: how much a file's first bytes, damaged or not, look like this format."""
    diagnose: Callable[[Path, CheckOptions], Diagnosis]
    usual_name: str | None = None
    """A pattern for the whole file name. It decides only where the content tells nothing."""


class CheckedFile(NamedTuple):
    path: str
    format: str
    diagnosis: Diagnosis
