"""The experiments' figures and tables."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from gann_dist.report.accreted.answer import Facts
from gann_dist.report.population import Arrays


def figures(results: Facts, arrays: Arrays) -> Iterator[tuple[str, Figure]]:
    yield from ()
