"""The seeds and dictionaries in `tornlog_corpora`. Each known finding's input is a seed too."""

import codecs
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path

from tornlog.engine.store import load_finding


def _corpora() -> Path:
    return Path(str(resources.files("tornlog_corpora")))


def dictionary_path(suite: str) -> Path:
    return _corpora() / "dictionaries" / f"{suite}.dict"


def dictionary_of(suite: str) -> list[bytes]:
    """The file is in libFuzzer's format: one quoted word a line."""
    lines = dictionary_path(suite).read_bytes().splitlines()
    quoted = (line[1:-1] for line in lines if line.startswith(b'"'))
    return [codecs.decode(word, "unicode_escape").encode("latin-1") for word in quoted]


def seeds_of(suite: str, first_name: str) -> Iterator[Mapping[str, bytes]]:
    """A seed is one file, or a folder of them in which the reader's has the usual name."""
    for path in sorted((_corpora() / "seeds" / suite).iterdir()):
        if path.is_dir():
            others = {file.name: file.read_bytes() for file in sorted(path.iterdir())}
            yield {first_name: others[first_name]} | others
        else:
            yield {first_name: path.read_bytes()}
    for path in sorted((_corpora() / "known" / suite).glob("*/finding.json")):
        yield load_finding(path).case.files
