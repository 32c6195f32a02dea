"""The time that one search has taken, in this process and all below it."""

import contextlib
import os
import time
from pathlib import Path

from tornlog.core.errors import Unavailable, Undecided

LOOK_SECONDS = 0.25
WALL_SECONDS_MAX = 1200
"""A search that is starved or stuck for this long is left unmeasured. It is no miss."""


def _cpu_seconds(pid="self"):
    """A child that has ended counts in its parent's times."""
    seconds, process = 0.0, Path("/proc", pid)
    with contextlib.suppress(OSError):
        ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:15]
        seconds += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        for thread in (process / "task").iterdir():
            with contextlib.suppress(OSError):
                seconds += sum(map(_cpu_seconds, (thread / "children").read_text().split()))
    return seconds


class Stopwatch:
    def __init__(self, limit_seconds):
        if not Path("/proc/thread-self/children").exists():
            raise Unavailable("CPU time is added up through /proc/PID/task/TID/children")
        self._limit_seconds, self._cpu_before = limit_seconds, _cpu_seconds()
        self._cpu_most = self._cpu_before
        self._started = self._looked_at = time.monotonic()

    def times(self):
        """A process that ends during the walk can be overlooked, so the most seen is kept."""
        self._cpu_most = max(self._cpu_most, _cpu_seconds())
        return {
            "cpu_seconds": round(self._cpu_most - self._cpu_before, 2),
            "wall_seconds": round(time.monotonic() - self._started, 2),
        }

    def is_over(self):
        if time.monotonic() - self._looked_at < LOOK_SECONDS:
            return False
        cpu_seconds, wall_seconds = self.times().values()
        self._looked_at = time.monotonic()
        if cpu_seconds < self._limit_seconds and wall_seconds > WALL_SECONDS_MAX:
            raise Undecided(f"the search had only {cpu_seconds} s of CPU in {wall_seconds} s")
        return cpu_seconds >= self._limit_seconds
