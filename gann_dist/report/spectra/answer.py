"""The answer."""

from gann_dist.report.subject import Facts


def summary_lines(results: Facts) -> list[str]:
    return [str(row) for name in ("cuts", "metrics", "indirect", "flags") for row in results.get(name, [])]
