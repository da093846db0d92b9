"""The HTML page: one file that needs no network and no scripts. Its prose is in `templates`."""

from functools import cache

from jinja2 import Environment

from gann_dist.report.comparison import answer, sheets
from gann_dist.report.frame import templates
from gann_dist.report.subject import Facts, Subject


def render_page(kind: str, title: str, subjects: list[Subject], provenance: Facts) -> str:
    (subject,) = subjects
    return (
        _templates()
        .get_template("comparison/page.html")
        .render(
            kind=f"accreted {subject.results['command']}",
            title=title,
            subject=subject,
            results=subject.results,
            provenance=provenance,
        )
    )


@cache
def _templates() -> Environment:
    return templates(answer=answer, sheets=sheets)
