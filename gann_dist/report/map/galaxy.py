"""The Galaxy seen edge on: the paper's Figures 15 and 16, and the stars behind them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gann_dist.report.map.panel import draw_counts, draw_means, occupied, panel
from gann_dist.report.population import Arrays
from gann_dist.report.spectra.wording import axis_label
from gann_dist.report.style import INK, round_ticks
from gann_dist.spectra.map.results import FEWEST_IN_BIN
from gann_dist.stars.catalogue.galactocentric import load_transform

_SCALES = {"alpha_fe": "viridis", "fe_h": "plasma"}
_FLATTEST, _TALLEST = 0.6, 1.25  # a panel's height over its width


def mean_map(arrays: Arrays, name: str) -> Figure:
    shown = arrays["n"] >= FEWEST_IN_BIN
    figure, axes = _frame(arrays, shown)
    means, label = np.where(shown, arrays[name], np.nan), f"Mean {axis_label(name)}"
    draw_means(figure, axes, arrays["R_edges"], arrays["z_edges"], means, label, _SCALES[name])
    return figure


def count_map(arrays: Arrays) -> Figure:
    figure, axes = _frame(arrays, arrays["n"] > 0)
    draw_counts(figure, axes, arrays["R_edges"], arrays["z_edges"], arrays["n"], "Giants in cell")
    return figure


def _frame(arrays: Arrays, shown: np.ndarray) -> tuple[Figure, Axes]:
    """Around the `shown` cells and the Sun, with a kiloparsec as long on either axis."""
    x, y, z = load_transform().sun_position
    sun = np.array([np.hypot(x, y), z])
    ends = np.array([occupied(arrays[f"{name}_edges"], shown, axis) for axis, name in enumerate("Rz")])
    low, high = np.minimum(ends[:, 0], sun), np.maximum(ends[:, 1], sun)
    width, height = 1.08 * (high - low)
    width, height = max(width, height / _TALLEST), max(height, width * _FLATTEST)
    left, bottom = (low + high - (width, height)) / 2
    across, up = (max(left, 0), max(left, 0) + width), (bottom, bottom + height)
    figure, axes = panel("Galactocentric R (kpc)", "Height z (kpc)", shape=height / width)
    axes.set(xticks=round_ticks(*across, 6), yticks=round_ticks(*up, 6), xlim=across, ylim=up)
    axes.plot(*sun, "o", color="white", markeredgecolor=INK, markersize=5.5, mew=0.7, label="Sun")
    axes.plot(*sun, "o", color=INK, markersize=1.6, mew=0)
    return figure, axes
