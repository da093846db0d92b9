"""The results as tidy tables."""

from gann_dist.report.subject import Facts


def tidy_tables(everything: list[Facts]) -> dict[str, list[Facts]]:
    (results,) = everything
    return {name: results.get(name, []) for name in ("metrics", "indirect", "nodes", "flags", "cuts")}
