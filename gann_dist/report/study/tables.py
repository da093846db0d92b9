"""The results as tidy tables."""

from gann_dist.report.study.papers import entries
from gann_dist.report.subject import Facts


def tidy_tables(everything: list[Facts]) -> dict[str, list[Facts]]:
    (results,) = everything
    rows = [
        {
            "figure": entry.number,
            "file": f"figures/{entry.name}.pdf" if entry.draw else "",
            "stage": " ".join(entry.stages),
            "lacks": entry.lacks,
        }
        for entry in entries(results)
    ]
    return {"figures": rows}
