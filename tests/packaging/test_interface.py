"""Flags, functions, names and JSON keys may be added, and never taken away."""

from typing import Annotated

import pytest
import typer
from typer.main import get_command

from tests.packaging.interface import broken, frozen, of_command, of_function, of_json, promises


def test_every_frozen_promise_is_kept():
    assert broken(frozen(), promises()) == []


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda case, mode="strict", seed=None: 0, False),
        (lambda case=None, mode="strict": 0, False),
        (lambda case: 0, True),
        (lambda log, mode="strict": 0, True),
        (lambda case, mode="lax": 0, True),
        (lambda case, *, mode="strict": 0, True),
        (lambda case, mode="strict", *, seed: 0, True),
    ],
)
def test_a_function_may_only_gain_what_is_optional(changed, breaks):
    before = set(of_function("f", lambda case, mode="strict": 0))
    assert bool(broken(before, set(of_function("f", changed)))) is breaks


def test_a_command_may_only_gain_what_is_optional():
    def first(seed: int = 0): ...
    def wider(seed: int = 0, json: bool = False): ...
    def renamed(random_seed: int = 0): ...
    def demanding(out: Annotated[str, typer.Option()], seed: int = 0): ...

    def lines(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return set(of_command("c", get_command(app)))

    assert [broken(lines(first), lines(each)) for each in (wider, renamed, demanding)] == [
        [],
        ["c: takes --seed"],
        ["c: needs --out"],
    ]


@pytest.mark.parametrize(
    ("row", "breaks"),
    [({"cases": 2.5, "more": 1}, False), ({"count": 1}, True), ({"cases": "1"}, True)],
)
def test_json_may_only_gain_keys(row, breaks):
    before, now = (set(of_json("j", {"runs": [each]})) for each in ({"cases": 1}, row))
    assert bool(broken(before, now)) is breaks
