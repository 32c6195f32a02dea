"""The few lines of a case that a finding shows."""

from typing import NamedTuple

from tornlog.core.case import Case
from tornlog.core.text import split_lines

WHOLE_LINES = 12
"""A file of at most this many lines is shown whole."""
CONTEXT_LINES = 3


class ExcerptLine(NamedTuple):
    file: str
    number: int
    text: bytes
    """With its newline, if it has one."""
    struck: bool


def excerpt_of(case: Case) -> list[ExcerptLine]:
    """Each file whole if it is short, else the lines around its faults."""
    excerpt = []
    for name, data in case.files.items():
        lines = split_lines(data)
        struck = {fault.line for fault in case.faults if fault.file == name}
        for number, text in enumerate(lines, 1):
            near = any(abs(number - line) <= CONTEXT_LINES for line in struck)
            if near or (number <= WHOLE_LINES and (len(lines) <= WHOLE_LINES or not struck)):
                excerpt.append(ExcerptLine(name, number, text, number in struck))
    return excerpt


def every_line(case: Case) -> list[ExcerptLine]:
    """The whole of the first file, for a case that is a short list of steps."""
    name, struck = next(iter(case.files)), {fault.line for fault in case.faults}
    lines = enumerate(split_lines(case.data), 1)
    return [ExcerptLine(name, number, text, number in struck) for number, text in lines]
