"""The page."""

from gann_dist.report.subject import Facts, Subject


def render_page(kind: str, title: str, subjects: list[Subject], provenance: Facts) -> str:
    return ""
