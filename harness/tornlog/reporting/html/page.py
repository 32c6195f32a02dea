"""`report.html`. Every value goes through `shown` and is then escaped, so it stays text."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from tornlog.core.outcome import MEANINGS
from tornlog.core.results import Report
from tornlog.core.text import counted, shown
from tornlog.reporting import wording
from tornlog.reporting.as_json import figures_of
from tornlog.reporting.html import drawing
from tornlog.reporting.html.marking import marked_files
from tornlog.reporting.html.outcomes import outcome_tables

TEXT_LENGTH_MAX = 4000


def _as_text(value: object) -> object:
    plain = isinstance(value, str) and not isinstance(value, Markup)
    return shown(str(value), TEXT_LENGTH_MAX) if plain else value


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("tornlog.reporting.html", "templates"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "counted": counted}
    environment.globals |= {
        "wording": wording,
        "drawing": drawing,
        "marked_files": marked_files,
        "figures_of": figures_of,
        "meanings": MEANINGS,
    }
    return environment.get_template("report.html")


def report_html(report: Report) -> str:
    return _template().render(report=report, tables=outcome_tables(report.rows))
