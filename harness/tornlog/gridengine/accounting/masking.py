"""Secrets in a record. Univa and OCS keep the submit command, with any `-v NAME=VALUE` in it."""

import re

from tornlog.core.secrets import SECRET_NAME, masked_environment, masked_tokens
from tornlog.core.text import to_bytes, to_text

_NAMED = re.compile(
    rb"""(?i)(%b\w{0,40}=(?:\\?["'])?|(?<![^\s:"'])--[\w-]{0,40}%b\w{0,40} )([^\s,:"'\\]+)"""
    % (SECRET_NAME, SECRET_NAME)
)
_ENVIRONMENT_IN_FIELD = re.compile(rb"""(?<![^\s:])-v +((?:'[^':\n]*'|"[^":\n]*"|[^\s:])+)""")
_ENVIRONMENT_IN_JSON = re.compile(
    rb"""(?<![^\s"])-v +((?:'(?:[^'"\\\n]|\\.)*'|\\"(?:[^"\\\n]|\\[^"\n])*\\"|\\.|[^\s"\\])+)"""
)
_RANDOM_WORD = re.compile(r"(?i)(?<![\\a-z\d])(?=(?:[a-z]*\d+[a-z]+){2})[a-z\d]{10,}")


def _masked_line(line: bytes) -> bytes:
    environment = _ENVIRONMENT_IN_JSON if line.startswith(b"{") else _ENVIRONMENT_IN_FIELD
    line = environment.sub(
        lambda found: line[found.start() : found.start(1)] + masked_environment(found[1]), line
    )
    return _NAMED.sub(lambda found: found[1] + b"x" * len(found[2]), masked_tokens(line))


def masked(text: str) -> str:
    """The text with an `x` for each byte of each secret value."""
    return to_text(b"\n".join(map(_masked_line, to_bytes(text).split(b"\n"))))


def masked_message(message: str) -> str:
    """Damage can put part of a command in another field, so long random words go too."""
    return _RANDOM_WORD.sub(lambda found: "x" * len(found[0]), masked(message))
