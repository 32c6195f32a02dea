"""Secrets in a record. Univa and OCS keep the submit command, with any `-v TOKEN=...` in it."""

import re

_SECRET = re.compile(
    r"((?:token|secret|passw(?:or)?d|credential|[a-z]_?key)s?\w{0,40}=(?:\\?[\"'])?"
    r"|--(?:token|password) )"
    r"([^\s,:\"'\\]+)",
    re.IGNORECASE,
)


def masked(text: str) -> str:
    """The text with an `x` for each byte of each secret value."""
    return _SECRET.sub(
        lambda found: found[1] + "x" * len(found[2].encode("utf-8", "surrogateescape")), text
    )
