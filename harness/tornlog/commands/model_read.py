"""One read by a model, as a process for `tornlog bench` to time: SUITE TARGET MODE FILE"""

import sys
from pathlib import Path

from tornlog.commands.selection import locate
from tornlog.core.case import Case
from tornlog.core.target import TargetSpec
from tornlog.suites import suite_named


def main(suite: str, name: str, mode: str, file: str) -> None:
    path = Path(file)
    with locate(suite_named(suite), TargetSpec(name)).target as target:
        target.observe(Case(suite, {path.name: path.read_bytes()}, {}, mode=mode))


if __name__ == "__main__":
    main(*sys.argv[1:])
