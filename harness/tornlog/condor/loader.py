"""HTCondor's real log recovery, in a worker process that we can lose."""

import marshal
import os
import sys
from pathlib import Path
from typing import NamedTuple

from tornlog.condor.wheels import Library
from tornlog.core.errors import Unavailable, Undecided
from tornlog.core.target import Crash
from tornlog.sandbox.process import Finished, Worker, WorkerEnded
from tornlog.sandbox.usage import Command

WORKER = Path(__file__).with_name("loader_worker.py")
LOADS_A_WORKER = 5000
EXCEPT_STATUS = 4


class RawLoad(NamedTuple):
    status: int
    """0, `EXCEPT_STATUS` for a refusal, or negative for a signal."""
    forces_rotation: bool
    messages: bytes
    rewritten: bytes


def _environment() -> dict[str, str]:
    """Times with no zone are read in the local one, and no _CONDOR_ setting may leak in."""
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    return {"TZ": "UTC", **kept}


def one_load(library: Library, log: Path) -> Command:
    """A process that loads a log of ours and prints the number of its ads."""
    script = WORKER.with_name("loader_once.py")
    return Command([sys.executable, "-I", "-S", "-B", script, library.path, log], _environment())


class RealLoader:
    def __init__(self, library: Library, *, plain: bool) -> None:
        self._library = library
        self._way = "fork" if plain else "jump"
        self._worker: Worker | None = None
        self._loads = 0

    def load(self, log: bytes, mode: str, seconds: float) -> tuple[RawLoad, RawLoad | None] | Crash:
        """The load of a log, and the load of what HTCondor then rewrites."""
        if not (self._worker and self._worker.alive and self._loads < LOADS_A_WORKER):
            self._start()
        assert self._worker is not None
        self._loads += 1
        try:
            reply = self._worker.ask(mode[:1].encode() + log, seconds, (1 << 20) + 20 * len(log))
        except WorkerEnded as ended:
            if crash := ended.finished.crash:
                return crash
            raise Undecided(f"the loader's worker ended with {ended.finished.status}") from ended
        answer = marshal.loads(reply)
        if isinstance(answer, str):
            raise Unavailable(f"htcondor {self._library.version} has an unknown ABI: {answer}")
        first, second = RawLoad(*answer[0]), answer[1] and RawLoad(*answer[1])
        for raw in filter(None, (first, second)):
            if crash := Finished(raw.status, b"", b"").crash:
                return crash
            if raw.status not in (0, EXCEPT_STATUS):
                raise Undecided("the loader could not open or write its copy of the log")
        return first, second

    def _start(self) -> None:
        self.close()
        # The worker's standard error is read as the loader's own, so Python must not warn there.
        python = [sys.executable, "-I", "-S", "-B", "-Wignore"]
        argv = [*python, str(WORKER), str(self._library.path), self._way]
        self._worker, self._loads = Worker(argv, env=_environment()), 0

    def close(self) -> None:
        if self._worker:
            self._worker.close()
