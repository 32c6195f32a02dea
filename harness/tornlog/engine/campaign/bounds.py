"""What keeps a night's harvest from growing with the night."""

from collections.abc import Container

from tornlog.core.errors import Undecided
from tornlog.engine.judge import Judgement
from tornlog.engine.search import Harvest

FINDINGS_MAX = 200
TIMEOUTS_MAX = 20
REASONS_MAX = 100
FIGURES_MAX = 100_000
OTHER_REASONS = "other reasons"


def trim(harvest: Harvest, stored: Container[str]) -> bool:
    """Returns whether findings had to be left out. Those already stored never are."""
    tally, timeouts = harvest.tally, harvest.timeouts
    if len(timeouts) > TIMEOUTS_MAX:
        doubt = Judgement(doubt=Undecided("timed out, and was not repeated: smaller cases were"))
        for index in sorted(timeouts, key=lambda i: timeouts[i].case.size_bytes)[TIMEOUTS_MAX:]:
            doubt.count(timeouts.pop(index).case, tally)
    if len(tally.unknown_reasons) > REASONS_MAX:
        for reason, _ in tally.unknown_reasons.most_common()[REASONS_MAX // 2 :]:
            cases = tally.unknown_reasons.pop(reason)
            tally.unknown_reasons[OTHER_REASONS] += cases
    for values in tally.figures.values():
        if len(values) > FIGURES_MAX:
            values[:] = sorted(values, reverse=True)[::2]
    surplus = sorted(harvest.firsts, key=lambda id: id not in stored)[FINDINGS_MAX:]
    for id in surplus:
        del harvest.firsts[id], harvest.counts[id]
    return bool(surplus)
