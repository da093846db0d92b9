"""The figures of Gavel et al. (2021), from whichever of a study's stages can give them."""

from gann_dist.report.study.entry import Entry
from gann_dist.report.study.gavel import galaxy, importance, nodes, residuals, samples
from gann_dist.report.subject import Facts
from gann_dist.report.text import natural_order


def entries(study: Facts) -> list[Entry]:
    """In the paper's order."""
    found = [each for part in (samples, nodes, residuals, importance, galaxy) for each in part.entries(study)]
    return sorted(found, key=lambda entry: natural_order(entry.number))
