"""Seeds' values as a mean and a scatter, and the tables that compare an experiment's variants."""

import math
from collections.abc import Sequence

import numpy as np

from gann_dist.report.accreted.experiments.findings import TITLES, Findings, Variant
from gann_dist.report.accreted.wording import mean, mean_and_scatter
from gann_dist.report.sheet import Sheet
from gann_dist.report.text import number


def centres(samples: Sequence[Sequence[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's mean and standard deviation, without its undefined values. Too few give NaN."""
    defined = [[value for value in sample if math.isfinite(value)] for sample in samples]
    scatter = [np.std(each, ddof=1) if each[1:] else math.nan for each in defined]
    return np.array([mean(each) for each in defined]), np.array(scatter)


def over_galaxies(samples: Sequence[Sequence[float]]) -> str:
    """The mean of the galaxies' means. The scatter is still among seeds, which galaxies' would drown."""
    samples = [each for each in samples if each]
    if len(samples) == 1:
        return mean_and_scatter(samples[0])
    means, scatters = centres(samples)
    text, defined = number(mean(means.tolist())), [math.isfinite(value) for each in samples for value in each]
    if np.isfinite(scatters).any():
        text += f" ± {number(math.sqrt(np.nanmean(scatters**2)))}"
    return text + (f" ({sum(defined)} of {len(defined)})" if any(defined) and not all(defined) else "")


def mean_of_galaxies(samples: Sequence[Sequence[Sequence[float]]]) -> np.ndarray:
    """A value for each variant, from the seeds' values by galaxy and then by variant."""
    return np.array([mean([mean(seeds) for seeds in variant]) for variant in zip(*samples, strict=True)])


def comparison(
    found: Findings, header: list[str], variants: list[Variant], measures: list[str]
) -> list[Sheet]:
    """A row for each variant, and then the same for each galaxy. `header` names any group, and the title."""
    titles, labels = [TITLES[measure] for measure in measures], _labels(variants, len(header))
    judged = found.having(measures[0])  # a galaxy without truth is not missing from a mean that needs it
    covered = [tuple(galaxy for galaxy in judged if found.tried(galaxy, each.where)) for each in variants]
    uneven = len(set(covered)) > 1
    rows = [
        label + _cells(found, found.galaxies, variant, measures) + [str(len(galaxies))] * uneven
        for label, variant, galaxies in zip(labels, variants, covered, strict=True)
    ]
    usual = tuple(index for index, variant in enumerate(variants) if variant.usual)
    summary = Sheet(found.name, header + titles + ["Galaxies"] * uneven, rows, len(header), usual)
    if not found.galaxies[1:]:
        return [summary]
    rows = [
        ["" if index else galaxy, *labels[index], *_cells(found, [galaxy], variant, measures)]
        for galaxy in found.galaxies
        for index, variant in enumerate(variants)
    ]
    return [summary, Sheet(f"{found.name}-galaxies", ["Galaxy", *header, *titles], rows, len(header) + 1)]


def openers(variants: list[Variant]) -> list[str]:
    """Each variant's group if it is the first of that group, and otherwise nothing."""
    groups = [variant.group for variant in variants]
    return [group if group != before else "" for group, before in zip(groups, ["", *groups], strict=False)]


def _labels(variants: list[Variant], columns: int) -> list[list[str]]:
    return [[group, each.title][-columns:] for group, each in zip(openers(variants), variants, strict=True)]


def _cells(found: Findings, galaxies: list[str], variant: Variant, measures: list[str]) -> list[str]:
    return [
        over_galaxies([found.seeds(measure, galaxy, variant.where) for galaxy in galaxies])
        for measure in measures
    ]
