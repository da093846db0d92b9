"""Figures with a panel for each label."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gann_dist.report.planes import FEWEST_FOR_CONTOURS, colour_bar, draw_stars, plane, span
from gann_dist.report.population import Arrays, Population
from gann_dist.report.spectra.node_maps import draw_hull
from gann_dist.report.spectra.wording import NAMES, amount, axis_label, is_grid, metric, noun
from gann_dist.report.style import BLUE, INK, VERMILION, beside, round_ticks, strip
from gann_dist.report.subject import Facts
from gann_dist.spectra.hull import PLANES
from gann_dist.spectra.results import GIANT_LOGG

_FEWEST_IN_BIN = 20
_MOST_BINS, _RESIDUAL_BINS = 12, 40
_LETTERS_ACROSS = 16  # of a panel
_X_LABELS = {"snr": "XP S/N", "g_mag": "G (mag)"}


def against_labels(results: Facts, stars: Arrays, targets: list[str]) -> Figure:
    figure, panels = strip(len(targets), aside=0.64, top=0.26)
    for axes, name in zip(panels, targets, strict=True):
        label, estimate = stars[f"{name}_label"], stars[name]
        ends = span([label, estimate])
        draw_stars(axes, label, estimate, np.ones(len(label)), (ends, ends))
        axes.plot(ends, ends, "--", color=VERMILION, linewidth=0.7)
        ticks = _spaced_ticks(*ends)
        axes.set(xticks=ticks, yticks=ticks, xlim=ends, ylim=ends, xlabel="Label")
        axes.set_ylabel("Estimate" if axes is panels[0] else "")
        row = metric(results, name)
        axes.set_title(axis_label(name) + (f"\nRMSE {amount(name, row['rmse'])}" if row else ""))
    if len(stars["flag"]) >= FEWEST_FOR_CONTOURS:
        colour_bar(beside(figure, panels[-1]), noun=noun(results))
    return figure


def label_plane(results: Facts, groups: list[Population], name: str) -> Figure:
    """One of `PLANES`, with the hull of a training set that is not just the stars shown."""
    nouns = "spectrum" if is_grid(results) else "star", noun(results)
    figure = plane(groups, *PLANES[name], axis_label, nouns=nouns)
    if shows_hull(results, name):
        for axes in figure.axes[: len(groups)]:
            draw_hull(axes, results["model"]["hulls"][name])
    return figure


def shows_hull(results: Facts, name: str) -> bool:
    others = results["command"] in ("evaluate", "predict")
    return name in results["model"]["hulls"] and (others or is_grid(results))


def normalised(stars: Arrays, name: str, error: str) -> np.ndarray:
    """The paper's equation 4, over the column `error`. NaN where that is unknown or zero."""
    scale = stars.get(error, np.full(len(stars[name]), np.nan))
    return (stars[f"{name}_label"].astype(np.float64) - stars[name]) / np.where(scale > 0, scale, np.nan)


def residuals(
    stars: Arrays, targets: list[str], error: str, whose: str, noun: str = "stars"
) -> Figure | None:
    """`error` is the ending of the columns to divide by."""
    found = {name: normalised(stars, name, name + error) for name in targets}
    found = {name: values for name, values in found.items() if np.isfinite(values).any()}
    if not found:
        return None
    figure, panels = strip(len(found), aside=_aside(len(found)), top=0.32)
    for axes, (name, values) in zip(panels, found.items(), strict=True):
        curves = [(f"All {noun}", BLUE, values), ("Giants", VERMILION, values[giants(stars)])]
        draw_residuals(axes, curves, residual_reach(values))
        axes.set(xlabel=f"Residual / {whose} σ", title=NAMES[name])
    panels[0].set_ylabel("Density")
    return finish(figure, panels)


def giants(stars: Arrays) -> np.ndarray:
    return stars["logg_label"] < GIANT_LOGG if "logg_label" in stars else np.zeros(len(stars["flag"]), bool)


def residual_reach(values: np.ndarray, share: float = 0.95) -> float:
    """A survey's errors may be a hundredth of ours, so the range follows the residuals."""
    return max(4.0, 1.2 * float(np.quantile(np.abs(values[np.isfinite(values)]), share)))


def draw_residuals(
    axes: Axes, curves: list[tuple[str, str, np.ndarray]], reach: float, bins: int = _RESIDUAL_BINS
) -> None:
    """Each curve is a title, a colour and residuals. Those beyond `reach` still count in its density."""
    known = [values[np.isfinite(values)] for _, _, values in curves]
    edges, peak = np.linspace(-reach, reach, (bins if max(map(len, known)) > 500 else 16) + 1), 0.0
    for (title, colour, _), values in zip(curves, known, strict=True):
        if len(values):
            density = np.histogram(values, edges)[0] / (len(values) * (edges[1] - edges[0]))
            axes.stairs(density, edges, color=colour, label=title, linewidth=1)
            peak = max(peak, density.max())
    x = np.linspace(-4, 4, 81)
    axes.plot(x, np.exp(-x * x / 2) / np.sqrt(2 * np.pi), "--", color=INK, lw=0.7, label="Standard normal")
    top = 1.1 * max(peak, 0.4) if reach < 10 else 1.25 * peak or 0.44
    axes.set(xticks=_spaced_ticks(-reach, reach), yticks=round_ticks(0, top))
    axes.set(xlim=(-reach, reach), ylim=(0, top))


def binned(x: np.ndarray, *values: np.ndarray) -> np.ndarray:
    """The median of `x` and the root mean square of each of `values`, in bins of equal numbers of stars."""
    bins = np.array_split(np.argsort(x, kind="stable"), min(_MOST_BINS, len(x) // _FEWEST_IN_BIN))
    return np.array(
        [[np.median(x[rows]), *(np.sqrt(np.mean(each[rows] ** 2)) for each in values)] for rows in bins]
    ).T


def errors_against(stars: Arrays, targets: list[str], variable: str) -> Figure | None:
    x = stars.get(variable, np.empty(0))
    known = np.isfinite(x) & ((x > 0) | (variable != "snr"))
    if known.sum() < 2 * _FEWEST_IN_BIN or not np.ptp(x[known]):
        return None
    figure, panels = strip(len(targets), aside=_aside(len(targets)), top=0.32)
    for axes, name in zip(panels, targets, strict=True):
        columns = [stars[f"{name}_error"]]
        columns += [stars[name] - stars[f"{name}_label"]] if f"{name}_label" in stars else []
        middle, stated, *measured = binned(x[known], *(each[known] for each in columns))
        for rmse in measured:
            axes.plot(middle, rmse, "o-", color=INK, markersize=2.2, linewidth=1, label="Measured RMSE")
        axes.plot(middle, stated, "s--", color=BLUE, markersize=2, linewidth=1, label="Stated error")
        top, ends = 1.12 * float(np.max([stated, *measured])) or 1.0, span([middle])
        axes.set(xticks=_spaced_ticks(*ends), yticks=round_ticks(0, top), xlim=ends, ylim=(0, top))
        axes.set(xlabel=_X_LABELS[variable], title=axis_label(name))
    panels[0].set_ylabel("Error")
    return finish(figure, panels)


def distributions(groups: list[Population], targets: list[str], noun: str) -> Figure:
    """Stands in for the planes, where a model has no pair of labels to span one."""
    figure, panels = strip(len(targets), aside=_aside(len(targets)), top=0.2)
    for axes, name in zip(panels, targets, strict=True):
        samples = [group.known(name)[0] for group in groups]
        edges = np.linspace(*span(samples), 31)
        for group, values, colour in zip(groups, samples, (BLUE, VERMILION), strict=False):
            if len(values):
                share = 100 * np.histogram(values, edges)[0] / len(values)
                axes.stairs(share, edges, color=colour, label=group.title, linewidth=1)
        axes.set(xticks=_spaced_ticks(edges[0], edges[-1]), xlabel=axis_label(name))
    panels[0].set_ylabel(f"{noun.title()} in bin (%)")
    return finish(figure, panels)


def _spaced_ticks(low: float, high: float) -> list[float]:
    """Every other one, where their labels would touch."""
    ticks = round_ticks(low, high)
    room = _LETTERS_ACROSS * (ticks[1] - ticks[0]) / (high - low)
    if room >= max(len(f"{tick:g}") for tick in ticks) + 1.5:
        return ticks
    rounder = ticks[round(ticks[0] / (ticks[1] - ticks[0])) % 2 :: 2]
    return rounder if len(rounder) > 1 else ticks[::2]


def _aside(panels: int) -> float:
    """A lone panel is narrower than its legend."""
    return 0.6 if panels == 1 else 0.16


def finish(figure: Figure, panels: list[Axes], columns: int = 3) -> Figure:
    """Open frames, and one legend above all the panels."""
    entries: dict[str, Artist] = {}
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        handles, titles = axes.get_legend_handles_labels()
        entries |= dict(zip(titles, handles, strict=True))
    figure.legend(list(entries.values()), list(entries), loc="upper center", ncols=columns, borderaxespad=0.1)
    return figure
