"""Gaia-Enceladus in the plane of alpha and iron: the paper's Figures 8, 17 and 18."""

import numpy as np
from matplotlib.figure import Figure

from gann_dist.report.map.lacking import trend_bins
from gann_dist.report.map.panel import panel
from gann_dist.report.planes import FEWEST_FOR_CONTOURS, colour_bar, draw_stars, span
from gann_dist.report.population import Arrays
from gann_dist.report.spectra.wording import axis_label
from gann_dist.report.style import BLUE, INK, PALE, VERMILION, beside, chart, legend, round_ticks
from gann_dist.report.subject import Facts
from gann_dist.spectra.map.sums import TREND

ALPHA_POOR = 0.1  # dex, as in the paper's Figure 17

_POPULATIONS = {"galaxy": ("Galaxy", INK, "s"), "enceladus": ("Members", VERMILION, "o")}


def literature(arrays: Arrays) -> Figure:
    iron, alpha = _labels(arrays)
    dense = len(iron) >= FEWEST_FOR_CONTOURS
    names = (f"Literature {axis_label(name)}" for name in ("fe_h", "alpha_fe"))
    figure, axes = panel(*names, shape=1 if dense else 0.8, bar=dense)
    across, up = (span([each]) if dense else _whole(each) for each in (iron, alpha))
    draw_stars(axes, iron, alpha, np.ones(len(iron)), (across, up))
    axes.set(xticks=round_ticks(*across, 5), yticks=round_ticks(*up, 6), xlim=across, ylim=up)
    if dense:
        colour_bar(beside(figure, axes))
    return figure


def estimates(results: Facts, arrays: Arrays) -> Figure:
    figure, axes = chart(axis_label("fe_h"), axis_label("alpha_fe"))
    stars, labels = np.array([arrays["member_fe_h"], arrays["member_alpha_fe"]]), _labels(arrays)
    poor = (stars[1] < ALPHA_POOR) & (arrays["member_logg"] < results["settings"]["max_logg"])
    hull = (results["model"] or {}).get("hulls", {}).get("alpha-iron")
    # Within the whole hull the members take up a small part of the panel.
    size = float(np.clip(3000 / len(poor), 1.5, 3 if hull else 7))
    for points, title, colour, marker in (
        (labels, "Literature", PALE, "o"),
        (stars[:, ~poor], "Other estimates" if poor.any() else "Estimates", VERMILION, "o"),
        (stars[:, poor], "α-poor giants", BLUE, "^"),
    ):
        if points.size:
            area = size * (1.5 if marker == "^" else 1)
            axes.scatter(points[0], points[1], s=area, color=colour, marker=marker, linewidths=0, label=title)
    if hull:
        axes.plot(*np.array([*hull, hull[0]]).T, "--", color=INK, linewidth=0.8, label="Training hull")
    axes.legend(
        loc="lower center",
        bbox_to_anchor=(0.44, 1),
        ncols=2,
        borderaxespad=0.2,
        markerscale=(14 / size) ** 0.5,
    )
    return figure


def trend(results: Facts) -> Figure:
    figure, axes = chart(axis_label("fe_h"), f"Mean {axis_label('alpha_fe')}")
    for source, dashes in (("estimate", "-"), ("label", "--")):
        for population, (title, colour, marker) in _POPULATIONS.items():
            if rows := trend_bins(results, population, source):
                iron, alpha, error = _broken(rows)
                axes.errorbar(
                    iron,
                    alpha,
                    error,
                    fmt=marker + dashes,
                    color=colour,
                    markerfacecolor=colour if source == "estimate" else "white",
                    markersize=2.8,
                    markeredgewidth=0.6,
                    linewidth=1 if source == "estimate" else 0.7,
                    elinewidth=0.6,
                    label=f"{title}, {source}s",
                )
    legend(axes, 2)
    return figure


def _broken(rows: list[Facts]) -> np.ndarray:
    """[Fe/H], mean alpha and its standard error, with a NaN wherever bins are skipped, to break the line."""
    points = np.array([[row["fe_h"], row["alpha_fe"], row["scatter"] / row["n"] ** 0.5] for row in rows])
    gaps = np.flatnonzero(np.diff(points[:, 0]) > 1.5 * TREND.step) + 1
    return np.insert(points, gaps, np.nan, axis=0).T


def _labels(arrays: Arrays) -> np.ndarray:
    labels = np.array([arrays["member_fe_h_label"], arrays["member_alpha_fe_label"]])
    return labels[:, np.isfinite(labels).all(axis=0)]


def _whole(values: np.ndarray) -> tuple[float, float]:
    """Limits that hold every one of a few stars."""
    low, high = (float(values.min()), float(values.max())) if len(values) else (0, 0)
    margin = 0.06 * (high - low) or 0.1
    return low - margin, high + margin
