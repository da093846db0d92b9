"""The results as tidy tables."""

from gann_dist.report.subject import Facts


def tidy_tables(everything: list[Facts]) -> dict[str, list[Facts]]:
    (results,) = everything
    return {name: results[name] for name in ("recovery", "gain")}
