"""The keys that every entry of `targets` has, whether a loader or a daemon was asked."""

from typing import Any

from tornlog.classadlog.observation import Load
from tornlog.core.target import Crash, Target


def answer_of(target: Target[Load], seen: Load | Crash, agrees: bool) -> dict[str, Any]:
    load = Load(False) if isinstance(seen, Crash) else seen
    return {
        "target": target.name,
        "version": target.version,
        "real": target.real,
        "loads": load.loaded,
        "crashes": load is not seen,
        "ads": None if load.ads is None else len(load.ads),
        "agrees": agrees,
    }
