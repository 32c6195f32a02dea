"""The one table of suites and file formats. Each is imported when it is first needed."""

from importlib import import_module
from typing import Any

from tornlog.core.checking import FileFormat
from tornlog.core.errors import BadInput
from tornlog.core.suite import Suite

SUITES = {
    "classad-log": "tornlog.classadlog.suite:SUITE",
    "job-queue": "tornlog.classadlog.jobqueue.suite:SUITE",
    "dag-file": "tornlog.dagman.dagfile.suite:SUITE",
    "rescue": "tornlog.dagman.rescue.suite:SUITE",
    "accounting": "tornlog.gridengine.accounting.suite:SUITE",
    "flush-gap": "tornlog.gridengine.flushgap.suite:SUITE",
}

FORMATS = {
    "classad-log": "tornlog.classadlog.check.diagnosis:FORMAT",
    "dag": "tornlog.dagman.dagfile.check:DAG_FORMAT",
    "rescue": "tornlog.dagman.dagfile.check:RESCUE_FORMAT",
    "accounting": "tornlog.gridengine.accounting.check:FORMAT",
}


def _load(table: dict[str, str], what: str, name: str) -> Any:
    if name not in table:
        raise BadInput(f"there is no {what} named {name!r}; choose from {', '.join(table)}")
    module, _, attribute = table[name].partition(":")
    return getattr(import_module(module), attribute)


def suite_named(name: str) -> Suite[Any]:
    suite: Suite[Any] = _load(SUITES, "suite", name)
    return suite


def format_named(name: str) -> FileFormat:
    format: FileFormat = _load(FORMATS, "format", name)
    return format
