"""Remembering results by an expression's text, in bounded memory."""

import re
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

SHORT_BYTES = 1000

is_plain = re.compile(rb'0|-?[1-9]\d{0,17}|"[^"\\]*"|true|false|undefined').fullmatch
"""Most values in a log. Every grammar takes these, and writes them back unchanged."""


def memoised(function: Callable[Concatenate[bytes, P], T]) -> Callable[Concatenate[bytes, P], T]:
    short: Callable[..., T] = lru_cache(1024)(function)
    long: Callable[..., T] = lru_cache(2)(function)

    @wraps(function)
    def recall(text: bytes, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return (short if len(text) <= SHORT_BYTES else long)(text, *args, **kwargs)

    return recall
