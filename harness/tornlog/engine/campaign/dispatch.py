"""Filling one row: hand out shards until the time is used, and take in what they find."""

import contextlib
import math
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import count

from tornlog.core.errors import BadInput, TornlogError
from tornlog.core.text import shown
from tornlog.engine.budget import Budget
from tornlog.engine.campaign.executors import Workers
from tornlog.engine.campaign.shard import POLL_SECONDS, Batch, Line, Shard, run_shard
from tornlog.engine.campaign.stock import Stock, Waiting
from tornlog.engine.judge import Trial
from tornlog.engine.search import Harvest, reserve_seconds

SHARD_SECONDS = 60.0
SHARD_CASES_MIN = 10
REMOTE_SECONDS_MIN = 1.0
SLOTS_SECONDS = 1.0
LOSSES_IN_A_ROW_MAX = 5
"""For each slot. After that the row gives up, as no shard is likely to fare better."""

Ending = Future[tuple[Batch, TornlogError | None]]


@dataclass(eq=False)
class _Flight:
    unmeasured: dict[int, Waiting]
    cases: int = 0


@dataclass
class Dispatcher:
    trial: Trial
    rebuild: Callable[[], Trial]
    seed: int
    budget: Budget
    workers: Workers
    stock: Stock | None
    harvest: Harvest
    notes: set[str] = field(default_factory=set)
    _flights: dict[_Flight, Ending] = field(default_factory=dict)
    _mail: "queue.SimpleQueue[tuple[_Flight, Batch | None]]" = field(
        default_factory=queue.SimpleQueue
    )
    _stop: threading.Event = field(default_factory=threading.Event)
    _numbers: "count[int]" = field(default_factory=count)
    _losses_in_a_row: int = 0
    _slots: int = 0
    _counted_at: float = -math.inf

    def run(self, go_on: Callable[[], bool]) -> None:
        """`go_on` is called often, and at once after any news."""
        started, allowed_seconds = time.monotonic(), self.budget.seconds_left
        try:
            while go_on() and not self.budget.interrupted:
                busy_seconds = (time.monotonic() - started) * max(self._slots, 1)
                measured = busy_seconds / max(self.harvest.tally.cases, 1)
                case_seconds = self.trial.subject.target.case_seconds or measured
                reserve = reserve_seconds(self.harvest, case_seconds, allowed_seconds)
                if not self._launch(self.budget.seconds_left - reserve):
                    break
                with contextlib.suppress(queue.Empty):
                    self._open(*self._mail.get(timeout=POLL_SECONDS))
        finally:
            self._stop.set()
            for ending in self._flights.values():
                with contextlib.suppress(Exception):
                    ending.cancel()
        for _ in range(self._mail.qsize()):
            flight, batch = self._mail.get()
            if batch:
                self._take(flight, batch)
        if not self._slots and not self.workers.local:
            self.notes.add("The dask cluster had no workers, or its scheduler was lost.")

    def _launch(self, seconds_left: float) -> bool:
        """Fill the free slots. Returns whether there is anything left to wait for."""
        if time.monotonic() - self._counted_at > SLOTS_SECONDS:
            self._slots, self._counted_at = self.workers.slots(), time.monotonic()
        if seconds_left <= 0 or self._losses_in_a_row >= LOSSES_IN_A_ROW_MAX * max(self._slots, 1):
            return False
        case_seconds = self.trial.subject.target.case_seconds
        usual_seconds = max(SHARD_SECONDS, SHARD_CASES_MIN * case_seconds)
        # A remote shard that is still running when time is up is lost, so they get shorter.
        seconds = min(usual_seconds, seconds_left if self.workers.local else seconds_left / 3)
        if not self.workers.local and seconds < max(REMOTE_SECONDS_MIN, case_seconds / 2):
            return bool(self._flights)
        free = self._slots - len(self._flights)
        if self.budget.cases is None:
            for left in range(free, 0, -1):
                self._submit(seconds, None, left)
        elif not self._flights:
            cases = self.budget.cases - self.harvest.tally.cases - len(self.harvest.timeouts)
            if cases <= 0:
                return False
            for left in range(min(free, cases), 0, -1):
                self._submit(seconds, cases // left, left)
                cases -= cases // left
        return True

    def _submit(self, seconds: float, cases: int | None, free_slots: int) -> None:
        waiting = self.stock.hand_out(free_slots) if self.stock else []
        flight = _Flight(dict(enumerate(waiting)))
        corpus = self.stock.pool.reaches() if self.stock else []
        unmeasured = [item.entry for item in waiting]
        number = next(self._numbers)
        shard = Shard(self.rebuild, self.seed, number, seconds, cases, corpus, unmeasured)
        line = Line(lambda batch: self._mail.put((flight, batch)), self._stop)
        ending: Ending
        try:
            ending = self.workers.executor.submit(run_shard, shard, *[line] * self.workers.local)
        except Exception as error:
            ending = Future()
            ending.set_exception(error)
        self._flights[flight] = ending
        ending.add_done_callback(lambda _: self._mail.put((flight, None)))

    def _open(self, flight: _Flight, batch: Batch | None) -> None:
        if batch:
            self._take(flight, batch)
            return
        loss: BaseException | None
        try:
            batch, loss = self._flights.pop(flight).result()
            self._take(flight, batch)
        except Exception as error:
            loss = error
        if isinstance(loss, BadInput):
            raise loss
        effort = self.harvest.tally.effort
        effort["shards_ended"] = effort.get("shards_ended", 0) + 1
        self._losses_in_a_row = self._losses_in_a_row + 1 if loss and not flight.cases else 0
        if loss:
            why = str(loss) if isinstance(loss, TornlogError) else type(loss).__name__
            self.harvest.tally.count_unknown(f"a shard was lost: {shown(why, 300)}")
            # The input that it was measuring may be what ended it.
            flight.unmeasured.pop(min(flight.unmeasured, default=0), None)
        if self.stock:
            self.stock.hand_back(list(flight.unmeasured.values()))

    def _take(self, flight: _Flight, batch: Batch) -> None:
        flight.cases += batch.harvest.tally.cases + len(batch.harvest.timeouts)
        self.harvest.add(batch.harvest)
        self.notes |= batch.notes
        if self.stock:
            for place, measured in batch.measured.items():
                source = flight.unmeasured.pop(place).path
                if measured:
                    self.stock.offer(measured, source)
            for reach in batch.reaches:
                self.stock.offer(reach)
