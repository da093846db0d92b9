"""The one figure of an importance run."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from gann_dist.report.importance.answer import varying
from gann_dist.report.importance.charts import importance_chart
from gann_dist.report.population import Arrays
from gann_dist.report.style import BLUE, save_all
from gann_dist.report.subject import Facts


def figure_files(results: Facts, arrays: Arrays) -> dict[str, bytes]:
    return save_all(figures(results, arrays))


def figures(results: Facts, arrays: Arrays) -> Iterator[tuple[str, Figure]]:
    if labels := varying(results):
        runs = [("Importance", BLUE, results)]
        yield "importance", importance_chart(runs, labels, arrays["spectrum"], "Median spectrum (scaled)")
