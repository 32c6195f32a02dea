"""Masking the secrets that any format can hold. Lengths stay, and so do quotes and separators."""

import re

_TOKEN = re.compile(rb"(?<=#)(?:\[[^\]\n]{0,1000}\])?[0-9a-fA-F]{16,}|eyJ[\w-]{8,}\.[\w.-]+")
_URL_PASSWORD = re.compile(rb"""(://[^\s/:@"']{0,200}:)([^\s/:@"'\\]{1,1000})(?=@)""")
_SETTING_PIECE = re.compile(
    rb"""(?P<name>(?<![^\s"';|,])[A-Za-z_]\w*=)|\\"|\\\s*\n|(?P<value>\\\\|[^\s"';|,])"""
)
SECRET_NAME = rb"(?:token|secret|passw|credential|claimid|(?:api|access|private)[-_]?key|_key)"
"""A pattern for part of the name of a setting whose value is secret."""


def masked_tokens(data: bytes) -> bytes:
    """Claim ids, JSON web tokens and URLs' passwords, known by their shape under any name."""
    data = _URL_PASSWORD.sub(lambda match: match[1] + b"x" * len(match[2]), data)
    return _TOKEN.sub(lambda match: re.sub(rb"\w", b"x", match[0]), data)


def masked_environment(settings: bytes) -> bytes:
    """Of `A=1 B='2 3'`, or the like with `;`, `|` or `,`, only the names stay."""
    return _SETTING_PIECE.sub(
        lambda match: b"x" * len(match[0]) if match["value"] else match[0], settings
    )
