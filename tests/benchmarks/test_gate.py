"""The gate's verdicts, on made-up measurements."""

from itertools import chain, repeat

import pytest

from benchmarks import programs
from benchmarks.gate import Baseline, Ratio
from benchmarks.inputs import built
from benchmarks.pairing import Bench
from tornlog.sandbox.usage import Usage


class Untimed:
    """Stands in for pytest-benchmark's fixture."""

    def __init__(self):
        self.extra_info = {}

    def pedantic(self, target, setup, rounds):
        for _ in range(rounds):
            setup()
            target()


def against_a_peer(pairs):
    return [
        Ratio("speed", 1 / pairs.ratio("cpu_seconds"), 1, higher_is_better=True),
        Ratio("memory", pairs.ratio("peak_bytes")),
    ]


def compare(path, purpose, *seconds, peer=2.0, peak=100, ratios=against_a_peer, **fields):
    """Our rounds take these times, the last of them for ever."""
    times = chain(seconds, repeat(seconds[-1]))
    fields = {"name": "row", "scale": 1} | fields
    bench = Bench(purpose=purpose, baseline=Baseline.load(path), benchmark=Untimed(), **fields)
    bench.compare(lambda: Usage(peer, 1, 100), lambda: Usage(next(times), 1, peak), ratios, 3)


@pytest.fixture
def recorded(tmp_path):
    compare(tmp_path / "baseline.json", "record", 1.0)
    return tmp_path / "baseline.json"


@pytest.mark.parametrize(
    ("seconds", "others"),
    [
        ([1.24], {"peak": 124}),
        ([0.5], {}),
        ([3.0], {"peer": 6.0}),
        ([2.0, 2.0, 2.0, 1.0], {}),
    ],
    ids=["within the slack", "faster", "a slower machine", "noise that passes"],
)
def test_the_gate_stays_quiet(recorded, seconds, others):
    before = recorded.read_bytes()
    compare(recorded, "gate", *seconds, **others)
    assert recorded.read_bytes() == before


@pytest.mark.parametrize(
    ("seconds", "others", "words"),
    [
        (1.3, {}, "speed is 1.54, past its limit of 1.60"),
        (1.0, {"peak": 130}, "memory is 1.30, past its limit of 1.25"),
        (1.0, {"name": "new"}, "new: speed is missing from baseline.json"),
        (1.0, {"scale": 0.5}, "recorded with the scale 1, and run with 0.5"),
    ],
)
def test_the_gate_trips(recorded, seconds, others, words):
    with pytest.raises(pytest.fail.Exception, match=words):
        compare(recorded, "gate", seconds, **others)


@pytest.mark.parametrize("purpose", ["gate", "smoke"])
def test_with_no_baseline_nothing_passes(tmp_path, purpose):
    with pytest.raises(pytest.fail.Exception, match="missing"):
        compare(tmp_path / "absent.json", purpose, 1.0)


def test_recording_does_not_move_a_bound(tmp_path):
    def growth(pairs):
        return [Ratio("time", pairs.ratio("cpu_seconds"), 12, is_bound=True)]

    for purpose in ("record", "gate"):
        with pytest.raises(pytest.fail.Exception, match=r"13\.00, past its limit of 12"):
            compare(tmp_path / "b.json", purpose, 13.0, peer=1.0, ratios=growth)
    compare(tmp_path / "b.json", "gate", 11.0, peer=1.0, ratios=growth)


def test_recording_one_benchmark_keeps_the_others(recorded):
    compare(recorded, "record", 4.0, name="other")
    kept = Baseline.load(recorded).benchmarks
    assert {name: kept[name]["ratios"]["speed"] for name in kept} == {"row": 2, "other": 0.5}


@pytest.mark.parametrize("slowed", [0, 0.5])
def test_a_wrong_answer_is_not_timed(tmp_path, slowed):
    file = built("dag-chain", 0.001, tmp_path)
    with pytest.raises(programs.WrongAnswer, match="'edges': 99"):
        programs.check(file._replace(facts=file.facts | {"edges": 98}), slowed)
