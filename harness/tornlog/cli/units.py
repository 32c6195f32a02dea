"""Durations and sizes as people type them."""

import re
from collections.abc import Mapping

from tornlog.core.errors import BadInput

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmg", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


def _amount(option: str, text: str, units: Mapping[str, float], example: str) -> float:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in units or not float(match[1]):
        raise BadInput(f"{option} {text}: give an amount above zero, like {example}")
    return float(match[1]) * units[match[2]]


def seconds_of(option: str, text: str | None) -> float | None:
    return None if text is None else _amount(option, text, _SECONDS, "60s, 10m or 8h")


def bytes_of(option: str, text: str | None) -> int | None:
    return None if text is None else int(_amount(option, text, _BYTES, "200kB or 50MB"))
