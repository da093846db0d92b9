"""The papers whose figures a study can give."""

from gann_dist.report.study import gavel
from gann_dist.report.study.entry import Entry
from gann_dist.report.subject import Facts

_PAPERS = {"gavel2021": ("Gavel et al. (2021)", gavel.entries)}


def citation(results: Facts) -> str:
    return _PAPERS[results["paper"]][0] if results["paper"] else ""


def entries(results: Facts) -> list[Entry]:
    return _PAPERS[results["paper"]][1](results) if results["paper"] else []
