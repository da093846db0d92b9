"""The counterparts of a paper's figures. A study that follows no paper has none."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from gann_dist.report.population import Arrays
from gann_dist.report.study.papers import entries
from gann_dist.report.style import save_all
from gann_dist.report.subject import Facts


def figure_files(results: Facts, arrays: Arrays) -> dict[str, bytes]:
    return save_all(figures(results, arrays))


def figures(results: Facts, arrays: Arrays) -> Iterator[tuple[str, Figure]]:
    return ((entry.name, entry.draw(arrays)) for entry in entries(results) if entry.draw)
