"""The HTML page: one file that needs no network and no scripts. Its prose is in `templates`."""

from functools import cache

from jinja2 import Environment

from gann_dist.report.frame import templates
from gann_dist.report.spectra import answer, sheets
from gann_dist.report.spectra.cautions import cautions
from gann_dist.report.spectra.charts import shows_hull
from gann_dist.report.spectra.nodes import nodes_answer
from gann_dist.report.spectra.wording import is_grid, noun, tally
from gann_dist.report.subject import Facts, Subject
from gann_dist.spectra.results import GIANT_LOGG, METAL_POOR


def render_page(kind: str, title: str, subjects: list[Subject], provenance: Facts) -> str:
    (subject,) = subjects
    return (
        _templates()
        .get_template("spectra/page.html")
        .render(
            kind=f"spectra {subject.results['command']}",
            title=title,
            subject=subject,
            results=subject.results,
            grid=is_grid(subject.results),
            stars=noun(subject.results),
            tested=kind != "prediction",
            provenance=provenance,
        )
    )


@cache
def _templates() -> Environment:
    return templates(
        GIANT_LOGG=GIANT_LOGG,
        METAL_POOR=METAL_POOR,
        answer=answer,
        cautions=cautions,
        nodes_answer=nodes_answer,
        sheets=sheets,
        shows_hull=shows_hull,
        tally=tally,
    )
