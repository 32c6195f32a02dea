"""Known findings: tornlog's own list, and a user's."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from tornlog.core.errors import BadInput
from tornlog.core.target import Target, release_of
from tornlog.engine.stored import read_versioned

SCHEMA = 1


@dataclass(frozen=True)
class Known:
    id: str
    suite: str
    target: str
    reason: str
    since: str | None = None
    until: str | None = None
    """Inclusive, as far as it is written: `24.0` covers 24.0.24."""

    def covers(self, version: str) -> bool:
        release = release_of(version)
        first, last = release_of(self.since or ""), release_of(self.until or "")
        return release >= first and release[: len(last)] <= last


@dataclass(frozen=True)
class Baseline:
    entries: tuple[Known, ...] = ()

    def knows(self, finding_id: str, suite: str, target: Target[Any]) -> bool:
        """The model has the quirks of what it copies, so any real target's entry covers it."""
        return any(
            entry.id == finding_id
            and entry.suite == suite
            and (not target.real or (entry.target == target.name and entry.covers(target.version)))
            for entry in self.entries
        )


def load_baseline(own: Path | None = None) -> Baseline:
    """The built-in baseline, with the user's own added."""
    known = Path(str(resources.files("tornlog_corpora"))) / "known"
    paths = [*sorted(known.glob("*/baseline.json")), *([own] if own else [])]
    return Baseline(tuple(entry for path in paths for entry in _entries(path)))


def _entries(path: Path) -> list[Known]:
    items = read_versioned(path, "baseline", SCHEMA).get("known")
    if not isinstance(items, list):
        raise BadInput(f"{path}: a baseline needs a list named `known`")
    entries = []
    for number, item in enumerate(items, 1):
        fields = item if isinstance(item, dict) else {}
        for name in ("id", "suite", "target", "reason"):
            if not isinstance(fields.get(name), str) or not fields[name].strip():
                raise BadInput(f"{path}: entry {number} needs `{name}`, as text")
        for name in ("since", "until"):
            bound = fields.get(name)
            if bound is not None and not (isinstance(bound, str) and release_of(bound)):
                raise BadInput(f'{path}: entry {number}: `{name}` must be a release, like "24.0.1"')
        entries.append(Known(**{name: fields.get(name) for name in Known.__dataclass_fields__}))  # type: ignore[arg-type]
    return entries
