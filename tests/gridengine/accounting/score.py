"""The detection figures in docs/accounting.md.

python -m tests.gridengine.accounting.score bugs SEED...
python -m tests.gridengine.accounting.score sound CASES SEED
"""

import contextlib
import sys
import time
from collections import Counter

from tests.gridengine.accounting.reader_copies import BUGS, SOUND
from tests.support import trial_of
from tornlog.commands.selection import locate
from tornlog.core.target import TargetSpec
from tornlog.engine.judge import Judge
from tornlog.gridengine.accounting.suite import SUITE
from tornlog.sandbox.scratch import scratch_folder

LIMIT_SECONDS = 10


def catch(copy, seed):
    """The cases and seconds until a `python:` target first fails, on one core. None if it holds."""
    with scratch_folder() as folder:
        (folder / "copy_of_reader.py").write_text(copy.source())
        started = time.monotonic()
        target = locate(SUITE, TargetSpec(f"python:{folder}/copy_of_reader.py:read")).target
        trial, cases = trial_of(SUITE, target, modes=(copy.dialect,)), 0
        with trial.judging() as judge:
            while time.monotonic() - started < LIMIT_SECONDS:
                failure, cases = judge(trial.draw(seed, cases)[0]).failure, cases + 1
                if failure:
                    return cases, round(time.monotonic() - started, 2)
    return None


def bugs(*seeds):
    for name, copy in BUGS.items():
        print(name, *(catch(copy, seed) or "MISSED" for seed in seeds), flush=True)


def sound(cases, seed):
    verdicts = Counter()
    with contextlib.ExitStack() as stack:
        readers = {name: stack.enter_context(copy.target()) for name, copy in SOUND.items()}
        trial = trial_of(SUITE, readers["as-it-is"])
        for index in range(cases):
            case, _ = trial.draw(seed, index)
            for name, reader in readers.items():
                judgement = Judge(SUITE, reader)(case)
                verdicts[judgement.verdict] += 1
                if judgement.verdict != "pass":
                    print(index, name, judgement.failure or judgement.doubt, flush=True)
    print(dict(verdicts))


if __name__ == "__main__":
    {"bugs": bugs, "sound": sound}[sys.argv[1]](*map(int, sys.argv[2:]))
