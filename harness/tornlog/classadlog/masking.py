"""Masking claim ids, tokens and environments. Lengths stay, and so does a line's validity."""

import re
from difflib import get_close_matches
from functools import lru_cache

from tornlog.core.secrets import masked_tokens

_SECRET_NAME = (
    rb"(?:(?<!Public)ClaimId(?:s|List)?|Capability|TransferKey|Env|Environment|_condor_priv\w*"
    rb"|\w*(?:Token|Secret|Passw|Credential|(?:Api|Access|Private)-?Key|_Key)\w*)"
)
_IS_SECRET = re.compile(_SECRET_NAME + rb"\Z", re.IGNORECASE).search
_AFTER_SECRET_NAME = re.compile(_SECRET_NAME + rb"[\s\0=]", re.IGNORECASE)
_HINT = re.compile(rb"(?i)claimid|capab|credential|key|env|_priv|token|secret|passw|#|eyJ|://")
_STRING = re.compile(rb'"(?:[^"\\\n]|\\"?)*"?')
_MASKABLE = re.compile(rb'[^"\\\n]')
_USUAL_SECRETS = (b"claimid", b"claimids", b"environment", b"capability", b"transferkey")
_NAME_BYTES_MAX = 200


def _mask_strings(text: bytes) -> bytes:
    return _STRING.sub(lambda match: _MASKABLE.sub(b"x", match[0]), text)


@lru_cache(4096)
def is_secret(name: bytes) -> bool:
    """A name that one slip has damaged still counts."""
    name = name[-_NAME_BYTES_MAX:]
    return bool(_IS_SECRET(name) or get_close_matches(name.lower(), _USUAL_SECRETS, 1, 0.85))


def masked_value(name: bytes, value: bytes) -> bytes:
    return _mask_strings(value) if is_secret(name) else masked_line(value)


def masked_line(text: bytes) -> bytes:
    """For any bytes, damaged or not: every string after a secret's name is masked."""
    if not _HINT.search(text):
        return text
    for word in re.finditer(rb"(?<![\w-])[\w-]+[\s\0=]", text):
        if _AFTER_SECRET_NAME.search(word[0][-_NAME_BYTES_MAX:]):
            # A name inside a string, as in "API_TOKEN=...", masks that string from its start.
            opened = (m.start() for m in _STRING.finditer(text) if m.end() > word.start())
            start = min(next(opened, word.end()), word.end())
            text = text[:start] + _mask_strings(text[start:])
            break
    return masked_tokens(text)
