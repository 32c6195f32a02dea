"""A row's inputs: those that wait to be measured, those worth keeping, and their files."""

from collections import deque
from pathlib import Path
from typing import NamedTuple

from tornlog.engine.campaign.corpus import Corpus
from tornlog.engine.campaign.coverage import count_branches, count_outcomes
from tornlog.engine.campaign.entry import BYTES_MAX, Entry
from tornlog.engine.campaign.pool import Pool, Reach
from tornlog.engine.campaign.seeds import seeds_of
from tornlog.engine.judge import Trial

UNMEASURED_A_SHARD = 2000


class Waiting(NamedTuple):
    entry: Entry
    path: Path | None


class Stock:
    def __init__(self, root: Path, trial: Trial) -> None:
        assert trial.suite.raw is not None
        self.pool, self.corpus = Pool(), Corpus(root, trial)
        self._takes_raw = not trial.recipe.faults
        self._waiting: deque[Waiting | Path] = deque(self.corpus.news())
        self.resumed = len(self._waiting)
        for mode in trial.recipe.modes or ("",) if not trial.recipe.sources else ():
            for files in seeds_of(trial.suite.name, trial.suite.raw.file_name(mode)):
                if (entry := Entry(None, mode, files)).size_bytes <= BYTES_MAX:
                    self._waiting.append(Waiting(entry, None))

    def hand_out(self, shards: int) -> list[Waiting]:
        """One shard's share of what waits, including what another campaign has added."""
        self._waiting += self.corpus.news()
        share = []
        for _ in range(min(-(-len(self._waiting) // shards), UNMEASURED_A_SHARD)):
            item = self._waiting.popleft()
            if isinstance(item, Waiting):
                share.append(item)
            elif entry := self.corpus.read(item):
                share.append(Waiting(entry, item))
        return [item for item in share if self._takes_raw or item.entry.tape is not None]

    def hand_back(self, unmeasured: list[Waiting]) -> None:
        self._waiting.extendleft(reversed(unmeasured))

    def offer(self, reach: Reach, source: Path | None = None) -> None:
        """The new file is written before any that it replaces is removed."""
        dropped, name = self.pool.offer(reach), reach.entry.name
        if name in self.pool:
            self.corpus.add(reach.entry)
        if source and self.corpus.owns(source) and source.name not in self.pool:
            dropped.append(source.name)
        if not self.corpus.problem:
            for name in dropped:
                self.corpus.remove(name)

    def effort(self) -> dict[str, float]:
        return {
            "branches_covered": count_branches(self.pool.points),
            "distinct_outcomes": count_outcomes(self.pool.points),
            "corpus_inputs": len(self.pool),
            "corpus_inputs_at_start": self.resumed,
        }
