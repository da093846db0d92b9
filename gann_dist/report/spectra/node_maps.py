"""Maps over the Teff-log g nodes of a grid, and the hull of a training set."""

from collections.abc import Iterable

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from gann_dist.report.planes import Span, draw_scale
from gann_dist.report.spectra.wording import axis_label
from gann_dist.report.style import INK, grid, round_ticks
from gann_dist.report.subject import Facts
from gann_dist.report.text import number
from gann_dist.spectra.hull import Hull

_NO_NODE = "#dcdcdc"
_CHANCE = 50.0


def difference_map(panels: dict[str, Facts], alike: Iterable[Facts] = ()) -> Figure:
    """A panel for each run, by its title. The colour scale also holds the runs in `alike`."""
    found = [node["difference"] for each in (*panels.values(), *alike) for node in each["nodes"]]
    limits = min(0, *found), max(0.01, *found)
    return _map(panels, "difference", 1, _diverging(limits, 0, "RdBu_r"), "Δ[α/Fe], rich − poor (dex)")


def crossover_map(panels: dict[str, Facts]) -> Figure:
    worst = max(100 * node["crossover_error"] for each in panels.values() for node in each["nodes"])
    colours = _diverging((0, max(_CHANCE, worst)), _CHANCE, "RdBu")
    return _map(panels, "crossover_error", 100, colours, "Crossover error rate (%)")


def draw_hull(axes: Axes, hull: Hull | None) -> None:
    if hull:
        axes.plot(*np.transpose([*hull, hull[0]]), color=INK, linewidth=0.8, linestyle=(0, (4, 2.5)))


def kiel_axes(axes: Axes, teff: np.ndarray, logg: np.ndarray) -> None:
    """Limits that hold these points, and fall to the right and upwards."""
    across, up = _padded(teff, 50), _padded(logg, 0.1)
    axes.set(xticks=round_ticks(*across), yticks=round_ticks(*up, 6), xlim=across[::-1], ylim=up[::-1])


def _map(panels: dict[str, Facts], name: str, scale: float, colours: ScalarMappable, label: str) -> Figure:
    figure, made, bar = grid(len(panels), axis_label("teff"), axis_label("logg"), bar=0.76)
    corners: Hull = []
    for axes, (title, results) in zip(made, panels.items(), strict=True):
        teff, logg, values = np.array([[row["teff"], row["logg"], row[name]] for row in results["nodes"]]).T
        (across, column), (up, row) = _edges(teff, 100), _edges(logg, 0.5)
        cells = np.full((len(up) - 1, len(across) - 1), np.nan)
        cells[row, column] = scale * values
        axes.pcolormesh(across, up, cells, cmap=colours.cmap, norm=Normalize(*colours.get_clim()))
        hull = results["model"]["hulls"].get("kiel", [])
        draw_hull(axes, hull)
        axes.set(facecolor=_NO_NODE, title=title)
        corners += [[across[0], up[0]], [across[-1], up[-1]], *hull]
    for axes in made:
        kiel_axes(axes, *np.transpose(corners))
    ticks = round_ticks(*colours.get_clim(), 6)
    draw_scale(bar, colours, {tick: number(round(tick, 6), "g") for tick in ticks}, label, away=7.1)
    return figure


def _diverging(limits: Span, blank: float, name: str) -> ScalarMappable:
    """White at `blank`, where the two kinds of spectrum look alike. Black dashes show on every colour."""
    away = np.linspace(*limits, 48) - blank
    shades = colormaps[name](0.5 + 0.38 * away / np.abs(away).max())
    return ScalarMappable(Normalize(*limits), ListedColormap(shades))


def _edges(values: np.ndarray, lone_step: float) -> tuple[np.ndarray, np.ndarray]:
    """Cells that meet half-way between steps, which need not be even, and the cell of each value."""
    steps, cell = np.unique(values, return_inverse=True)
    gaps = np.diff(steps) if len(steps) > 1 else np.array([lone_step])
    padded = np.r_[steps[0] - gaps[0], steps, steps[-1] + gaps[-1]]
    return (padded[:-1] + padded[1:]) / 2, cell


def _padded(values: np.ndarray, least: float) -> Span:
    margin = max(0.03 * float(np.ptp(values)), least)
    return float(values.min()) - margin, float(values.max()) + margin
