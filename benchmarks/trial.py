"""Tries the gate: it must pass unchanged code every time, and fail parsers that are slowed."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from xml.etree import ElementTree

ROWS = Path(__file__).with_name("test_check.py")


class Result(NamedTuple):
    speed: float
    tripped: bool


def run_gate(folder: Path, *options: object) -> dict[str, Result]:
    """By benchmark. One that fails for any other reason than a ratio ends the trial."""
    ratios, verdicts = folder / "ratios.json", folder / "verdicts.xml"
    files = (f"--benchmark-json={ratios}", f"--junit-xml={verdicts}")
    baseline = f"--bench-baseline={folder / 'baseline.json'}"
    argv = [sys.executable, "-m", "pytest", ROWS, *files, baseline, *options]
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    failures = {
        case.get("name"): "".join(case.itertext())
        for case in ElementTree.parse(verdicts).iter("testcase")
    }
    if any(text and "past its limit" not in text for text in failures.values()):
        sys.exit(done.stdout)
    return {
        each["param"]: Result(each["extra_info"]["speed"], bool(failures[each["name"]]))
        for each in json.loads(ratios.read_text())["benchmarks"]
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="of unchanged code")
    parser.add_argument("--scale", type=float, default=0.2, help="a share of the full size")
    parser.add_argument("--slowed", type=float, default=1.0, help="a share of the parser's time")
    arguments = parser.parse_args()
    scale = f"--bench-scale={arguments.scale}"
    with TemporaryDirectory() as name:
        recorded = run_gate(folder := Path(name), scale, "--bench-record")

        def attempt(label: str, *options: str) -> list[bool]:
            results = run_gate(folder, scale, *options)
            cells = (
                f"{row} {speed / recorded[row].speed:.2f}{' TRIPPED' * tripped}"
                for row, (speed, tripped) in results.items()
            )
            print(f"{label:14}", *cells, sep="  ", flush=True)
            return [result.tripped for result in results.values()]

        print("Each speed is a share of the one just recorded.", flush=True)
        caught = attempt("slowed", f"--bench-slowed={arguments.slowed}")
        alarms = sum(any(attempt(f"unchanged {run + 1}")) for run in range(arguments.runs))
    print(f"{sum(caught)} of {len(caught)} slowed rows tripped the gate, ", end="")
    print(f"and {alarms} of {arguments.runs} unchanged runs.")
    return int(bool(alarms) or not all(caught))


if __name__ == "__main__":
    sys.exit(main())
