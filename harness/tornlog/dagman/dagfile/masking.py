"""Secrets in a DAG: environments, tokens, and each `password = ...` and its like."""

import re

from tornlog.core.secrets import SECRET_NAME, masked_environment, masked_tokens
from tornlog.core.text import to_bytes, to_text

_QUOTED = rb'"(?:[^"\\\n]|\\\s*\n|\\.)*"'
_REST_OF_COMMAND = rb"(?:\\[ \t\r]*\n|[^\n])*"
_NAMED = re.compile(
    rb"""(?i)(%b\w{0,40}[ \t]*=[ \t]*|(?<![^\s"'])--[\w-]{0,40}%b\w{0,40}[ \t]+)"""
    rb"""(%b|[^\s;"'\\]+)""" % (SECRET_NAME, SECRET_NAME, _QUOTED)
)
_ENVIRONMENT_NAME = rb"(?:\+|my\.)?env(?:ironment)?[ \t]*=[ \t]*"
_ENVIRONMENTS = (
    re.compile(
        rb"(?im)^([ \t]*(?:env[ \t]+set[ \t]|%b))(%b)" % (_ENVIRONMENT_NAME, _REST_OF_COMMAND)
    ),
    re.compile(rb"(?i)((?<!\S)%b(?:\\\s*\n\s*)?)(%b)" % (_ENVIRONMENT_NAME, _QUOTED)),
)
_HINT = re.compile(rb"(?i)env|set\s|eyJ|#\d|" + SECRET_NAME)
_NEARBY_BYTES = 10_000
_COMMAND = re.compile(_REST_OF_COMMAND)
_KEYWORD = re.compile(rb"[ \t]*[A-Za-z_-]+(?:\s|$)")
_VALUE_START = re.compile(rb'["=]')
_WORD = re.compile(r"\\x\w\w|\\.|\w+=|(\w{4,})")


def _blotted(match: re.Match[bytes]) -> bytes:
    quote = b'"' * match[2].startswith(b'"')
    value = match[2][len(quote) : len(match[2]) - len(quote)]
    kept_lines = re.sub(rb"(\\\s*\n)|.", lambda piece: piece[1] or b"x", value)
    return match[1] + quote + kept_lines + quote


def masked(data: bytes) -> bytes:
    """The same length, and the same lines."""
    for environment in _ENVIRONMENTS:
        data = environment.sub(lambda match: match[1] + masked_environment(match[2]), data)
    return _NAMED.sub(_blotted, masked_tokens(data))


def _private_text(data: bytes, offset: int) -> bytes:
    """Of the command at `offset`, whatever could be a secret that damage has hidden from
    `masked`: its values, or all of it if it looks like the rest of the line before."""
    command = _COMMAND.match(data, offset)
    assert command is not None
    nearby = data[max(offset - _NEARBY_BYTES, 0) : offset].split(b"\n")[-3:-1] or [b""]
    before, line = nearby[-1], command[0].replace(b"\\\n", b"")
    if not _HINT.search(b"".join([*nearby, line])):
        return b""
    if before.count(b'"') % 2 or not _KEYWORD.match(line):
        return line
    value = _VALUE_START.search(line)
    return line[value.start() :] if value else b""


def masked_message(message: str, data: bytes, offset: int) -> str:
    """A message about the command at `offset`, with no secret in what it quotes."""
    message = to_text(masked(to_bytes(message)))
    private = to_text(_private_text(data, offset)) if "`" in message else ""
    if not private:
        return message
    start, end = message.index("`"), message.rindex("`")
    quoted = _WORD.sub(
        lambda word: "x" * len(word[0]) if word[1] and word[1] in private else word[0],
        message[start:end],
    )
    return message[:start] + quoted + message[end:]
