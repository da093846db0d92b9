"""Dot plots: a row for each thing compared, and a panel for each measure."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from gann_dist.report.accreted.experiments import marks
from gann_dist.report.accreted.experiments.findings import TITLES, Findings, Variant
from gann_dist.report.accreted.experiments.marks import Look
from gann_dist.report.accreted.experiments.summaries import mean_of_galaxies, openers
from gann_dist.report.style import abreast, printable, room_for

_WIDTH = 2.3
# Behind every second row, and behind the usual choice. Any paler would be white in the PNG's palette.
_BANDS = ("#eeeeef", "#d3e6f4")


def by_variant(found: Findings, variants: list[Variant], measures: list[str]) -> Figure:
    """Variants down the side, with a dot for each galaxy."""
    return _dots(
        variants,
        marks.galaxy_looks(found),
        measures,
        lambda measure, row, galaxy: found.seeds(measure, galaxy, row.where),
        with_mean=marks.crowded(found),
    )


def by_galaxy(found: Findings, variants: list[Variant], measures: list[str]) -> Figure:
    """Galaxies down the side, with a dot for each variant."""
    where = {variant.title: variant.where for variant in variants}
    return _dots(
        [Variant(galaxy, {}) for galaxy in found.galaxies],
        {title: marks.nth_look(index, title) for index, title in enumerate(where)},
        measures,
        lambda measure, row, title: found.seeds(measure, row.title, where[title]),
    )


def _dots(
    rows: list[Variant],
    looks: dict[str, Look],
    measures: list[str],
    seeds: Callable[[str, Variant, str], Sequence[float]],
    *,
    with_mean: bool = False,
) -> Figure:
    groups, labels = openers(rows), [printable(row.title, 28) for row in rows]
    places = np.arange(len(rows)) + 0.9 * np.cumsum([bool(group) for group in groups])
    key = [*looks.values(), *[marks.MEAN] * with_mean]
    left = room_for([*labels, *(f"{group}MM" for group in groups)])  # bold takes more room
    pitch = max(min(0.1 + 0.035 * len(looks), 0.26), 0.8 / len(rows))
    height, top = pitch * (places[-1] + 1), marks.key_height(key, left + _WIDTH)
    figure, panels = abreast(len(measures), _WIDTH, height, left=left, top=top)
    offsets = (np.arange(len(looks)) - (len(looks) - 1) / 2) * 0.8 / len(looks)
    for axes, measure in zip(panels, measures, strict=True):
        samples = [[seeds(measure, row, name) for row in rows] for name in looks]
        for own, look, offset in zip(samples, looks.values(), offsets, strict=True):
            marks.draw_means(axes, own, [[place + offset] for place in places], look)
        if with_mean:
            marks.MEAN.plot(axes, mean_of_galaxies(samples), places)
        for index, (row, place) in enumerate(zip(rows, places, strict=True)):
            if row.usual or index % 2:
                axes.axhspan(place - 0.5, place + 0.5, color=_BANDS[row.usual], linewidth=0, zorder=0)
        limits = marks.share_limits([each for own in samples for each in own])
        marks.linear_scale(axes, "x", limits, TITLES[measure])
        axes.set(ylim=(places[-1] + 0.5, -0.5), yticks=[])
        axes.grid(axis="x", color="#d8dadd", linewidth=0.4)
        axes.set_axisbelow(True)
        axes.spines[["top", "right", "left"]].set_visible(False)
    edge = {"transform": panels[0].get_yaxis_transform(), "ha": "right", "va": "center"}
    for label, group, place in zip(labels, groups, places, strict=True):
        panels[0].text(0, place, f"{label}  ", None, **edge)
        if group:
            panels[0].text(0, place - 0.85, f"{group}  ", None, weight="bold", **edge)
    marks.key_above(figure, key)
    return figure
