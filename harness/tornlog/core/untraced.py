"""The draws of `RandomChoices` with no tree: a search needs one only for the few cases it keeps."""

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Self, TypeVar

from tornlog.core.choices import RandomChoices

T = TypeVar("T")


class UntracedChoices(RandomChoices):
    """Every node is this one, and its `trace` means nothing."""

    __slots__ = ("_uniform",)

    def __init__(self, source: random.Random) -> None:
        super().__init__(source)
        self._uniform = source.random

    def integer(self, low: int, high: int) -> int:
        count = high - low + 1
        return low + (int(self._uniform() * count) if count < 1 << 32 else self._draw(count, None))

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._uniform() * len(options))]

    def weighted(self, options: Mapping[T, float]) -> T:
        left = self._uniform() * sum(options.values())
        for option, weight in options.items():
            left -= weight
            if left < 0:
                return option
        return next(iter(options))

    def chance(self, probability: float) -> bool:
        return self._uniform() >= 1 - probability

    def part(self, label: str) -> Self:
        return self

    def many(
        self, label: str, average: float, *, least: int = 0, most: int = 1000
    ) -> Iterator[Self]:
        extra = average - least if average > least else 0
        for index in range(most):
            if index >= least and self._uniform() >= extra / (extra + 1):
                return
            yield self

    def some(self, label: str, options: Sequence[T]) -> list[T]:
        return list(options)
