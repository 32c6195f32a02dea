"""A shard's work as its own process sees it: judge cases, report them, and know when to stop."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn

from tornlog.engine.campaign.shard import INDEXES_A_SHARD, Batch, Shard
from tornlog.engine.judge import Judge, Trial
from tornlog.engine.search import Order, try_seeded

REPORT_SECONDS = 0.2


class Over(BaseException):
    """The shard has used its time or its cases, and has reported them all."""


@dataclass
class Shift:
    shard: Shard
    trial: Trial
    judge: Judge
    send: Callable[[Batch], None]
    batch: Batch = field(default_factory=Batch)
    cases: int = 0
    started: float = field(default_factory=time.monotonic)
    _sent_at: float = 0.0
    _witnessed: dict[str, Order] = field(default_factory=dict)

    @property
    def index(self) -> int:
        """Of the case at hand. No two shards have one in common."""
        return self.shard.number * INDEXES_A_SHARD + self.cases

    @property
    def share_done(self) -> float:
        by_cases = self.cases / self.shard.cases if self.shard.cases else 0
        return max(by_cases, (time.monotonic() - self.started) / self.shard.seconds)

    def case_done(self) -> None:
        """A new finding is reported at once. Raises `Over` after the last case."""
        self.cases += 1
        harvest, over = self.batch.harvest, self.share_done >= 1
        urgent = over or harvest.timeouts or harvest.firsts.keys() - self._witnessed.keys()
        if urgent or time.monotonic() - self._sent_at > REPORT_SECONDS:
            harvest.omit_witnessed(self._witnessed)
            self.send(self.batch)
            self.batch, self._sent_at = Batch(), time.monotonic()
        if over:
            raise Over

    def run_seeded(self) -> NoReturn:
        """For a live suite: the cases that `run` would draw."""
        while True:
            try_seeded(self.trial, self.judge, self.shard.seed, self.index, self.batch.harvest)
            self.case_done()
