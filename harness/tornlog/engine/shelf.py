"""A row's findings on disk. A folder appears whole, and is replaced whole, even under a kill."""

import ctypes
import os
import shutil
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path

from tornlog.core.results import Finding, Report
from tornlog.engine.store import save_finding

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


@dataclass
class Shelf:
    report: Report
    folder: Path
    drafts: dict[str, Finding] = field(default_factory=dict)
    """Those that are stored as first seen, and wait to be shrunk and confirmed."""

    def put(self, finding: Finding, *, draft: bool = False) -> Finding:
        """Store a finding and list it in the report, in place of its draft if it has one."""
        staged, earlier = self.folder / ".staged", self.drafts.get(finding.id)
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        save_finding(replace(finding, path=staged), self.folder, self.report.seed or 0)
        if earlier and earlier.path:
            finding = replace(finding, path=earlier.path)
            _exchange(staged, earlier.path)
            self._unlist(earlier)
            shutil.rmtree(staged, ignore_errors=True)
        else:
            names = chain([finding.id], (f"{finding.id}.{number}" for number in count(2)))
            paths = (self.folder / "findings" / name for name in names)
            finding = replace(finding, path=staged.rename(next(p for p in paths if not p.exists())))
        self.report.findings.append(finding)
        if draft:
            self.drafts[finding.id] = finding
        return finding

    def recount(self, id: str, cases: int) -> None:
        draft = self.drafts[id]
        self._unlist(draft)
        self.drafts[id] = replace(draft, count=cases)
        self.report.findings.append(self.drafts[id])

    def withdraw_drafts(self) -> None:
        """For those that did not repeat in a fresh process."""
        for draft in list(self.drafts.values()):
            self._unlist(draft)
            assert draft.path is not None
            shutil.rmtree(draft.path.rename(self.folder / ".staged"))

    def _unlist(self, draft: Finding) -> None:
        self.report.findings[:] = [other for other in self.report.findings if other is not draft]
        del self.drafts[draft.id]


def _exchange(new: Path, old: Path) -> None:
    """Swap two folders in one step. Where that cannot be done, as on NFS, one is always whole."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None)
    paths = (_AT_FDCWD, os.fsencode(new), _AT_FDCWD, os.fsencode(old))
    if swap is None or swap(*paths, _RENAME_EXCHANGE):
        aside = old.rename(old.with_name(f"{old.name}.draft"))
        new.rename(old)
        aside.rename(new)
