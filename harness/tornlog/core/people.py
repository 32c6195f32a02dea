"""Invented users, hosts and paths for generators.

Faker is slow to call, so each pool is built once from a fixed seed. Pools are sorted short to
long, so that the simplest choice is the shortest.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

POOL_SIZE = 64


class Pools(NamedTuple):
    users: tuple[str, ...]
    hosts: tuple[str, ...]
    paths: tuple[str, ...]
    words: tuple[str, ...]


@cache
def pools() -> Pools:
    from faker import Faker

    fake = Faker("en_US")
    fake.seed_instance(0)

    def pool(make: Callable[[], str]) -> tuple[str, ...]:
        return tuple(sorted({make() for _ in range(POOL_SIZE)}, key=lambda s: (len(s), s)))

    return Pools(
        users=pool(fake.user_name),
        hosts=pool(lambda: f"{fake.hostname(0)}.{fake.domain_word()}.test"),
        paths=pool(lambda: fake.file_path(depth=fake.random_int(1, 4))),
        words=pool(fake.word),
    )
