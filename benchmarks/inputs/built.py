"""What every builder returns, and the made-up site that they all describe."""

from pathlib import Path
from random import Random
from typing import Any, NamedTuple

SAMPLES = Path(__file__).parents[2] / "tests"
USERS = 300
HOSTS = 2000
STEPS = ("align", "calib", "merge", "fit", "reco", "skim", "train", "sim", "stack", "plot")


class Built(NamedTuple):
    path: Path
    facts: dict[str, Any]
    """What `check --json` must say of it. The builder counts these, with no parser."""


def user_number(source: Random) -> int:
    """A few users submit most of the jobs."""
    return int(USERS * source.random() ** 3)


def host_name(number: int) -> str:
    return f"node{number // 40:02}-{number % 40:02}.pool.test"


def skewed(source: Random, most: int) -> int:
    """From 1 to `most`, with every order of magnitude equally likely."""
    return int(most ** source.random())
