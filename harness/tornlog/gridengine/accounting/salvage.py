"""The jobs that can still be made out in a damaged line."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tornlog.gridengine.accounting.reader import EVENT

JOB_COLUMN = 5
_JOB = rb"[1-9]\d{0,9}"
_TIME = rb"[1-9]\d{9}(?:\d{3})?"
# A time is the landmark. A job that never ran may have none, and then its account must be a word.
_COLONS = re.compile(
    rb":(?P<job>%s):(?:[^:]{1,999}:-?\d+:%s|[A-Za-z][^:]{0,999}:-?\d+:0(?=:0:0:)):" % (_JOB, _TIME)
    + rb"(?:(?:(?:0|%s):){2}\d+:-?\d+:(?P<seconds>\d{1,20}(?:\.\d+)?):" % _TIME
    + rb"(?:(?:[\d.]+:){17}(?:[^:]+:){3}\d+:(?P<task>\d{1,10}):)?)?"
)
_JSON = re.compile(rb'"job_number":(%s),(?:"task_number":(\d{1,10}),)?' % _JOB)
_JSON_SECONDS = re.compile(rb'"ru_wallclock":(\d{1,20}(?:\.\d+)?)[,}]')


class Remnant(NamedTuple):
    job_number: int
    task_number: int
    """0 if there is none, or it is not legible."""
    wallclock_seconds: float | None
    column: int
    """How many colons lie before the job number. `JOB_COLUMN` is its proper place."""


def remnants_in(text: bytes) -> list[Remnant]:
    if jobs := list(_JSON.finditer(text)):
        ends = pairwise([*(job.start() for job in jobs), len(text)])
        times = (_JSON_SECONDS.search(text, start, end) for start, end in ends)
        return [
            Remnant(int(job[1]), int(job[2] or 0), float(seconds[1]) if seconds else None, 0)
            for job, seconds in zip(jobs, times, strict=True)
        ]
    event = EVENT.match(text)
    if event and event[1] == b"acct":
        text, event = text[event.end() :], None
    remnants, column, at = [], 0, 0
    for found in _COLONS.finditer(text):
        column, at = column + text.count(b":", at, found.start("job")), found.start("job")
        seconds = float(found["seconds"]) if found["seconds"] else None
        remnants.append(Remnant(int(found["job"]), int(found["task"] or 0), seconds, column))
    # A record that breaks off before its times has only its place to go by.
    early = re.match(rb"(?:[^:\0]*:){%d}(%s):" % (JOB_COLUMN, _JOB), text)
    if early and not event and (not remnants or remnants[0].column > JOB_COLUMN + 1):
        remnants.insert(0, Remnant(int(early[1]), 0, None, JOB_COLUMN))
    return remnants


def is_glued(remnants: Sequence[Remnant]) -> bool:
    """Whether a record starts in mid-line. One column too far may be just a stray colon."""
    return any(remnant.column > JOB_COLUMN + 1 for remnant in remnants)
