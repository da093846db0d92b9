"""One disc's accreted stars above its flagged ones, coloured by the galaxy that they came from."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from gann_dist.accreted.metrics import DECISION
from gann_dist.report.accreted.experiments import marks
from gann_dist.report.accreted.experiments.findings import Findings
from gann_dist.report.accreted.experiments.marks import Look
from gann_dist.report.accreted.wording import axis_label
from gann_dist.report.planes import Span, span
from gann_dist.report.style import PALE, round_ticks

_PLANES = (("x", "y"), ("x", "z"), ("lz", "energy"))
_LABELS = {name: f"{name} (kpc)" for name in "xyz"} | {
    "lz": "Lz (10³ kpc km s⁻¹)",
    "energy": axis_label("energy"),
}
_UNITS = {"lz": 1e3, "energy": 1e5}
_FEW_STARS = 3000
_BEHIND_TITLE = {"facecolor": "white", "linewidth": 0, "pad": 1}


def debris(found: Findings, galaxy: str) -> Figure:
    stars = {name: found.arrays[f"{galaxy}/{name}"] for name in (*_LABELS, "score", "accreted", "source")}
    stars |= {name: stars[name] / unit for name, unit in _UNITS.items()}
    looks, kind = _kinds(found, galaxy, stars["source"], stars["accreted"])
    colours = (255 * to_rgba_array([look.colour for look in looks])[:, :3]).astype(np.uint8)[kind]
    rows = {
        "Truly accreted": stars["accreted"] == 1,
        "Flagged": (stars["score"] > DECISION) & (stars["accreted"] >= 0),
    }
    spans = {name: span([known]) for name in _LABELS if len(known := stars[name][np.isfinite(stars[name])])}
    reach = max(map(abs, (*spans["x"], *spans["y"])))
    spans |= dict.fromkeys("xy", (-reach, reach))
    planes = [plane for plane in _PLANES if spans.keys() >= set(plane)]
    figure, panels = marks.keyed_panels(len(planes), looks, rows=2)
    dot = 2 if len(kind) > _FEW_STARS else 4
    for index, axes in enumerate(panels):
        (title, chosen), (x, y) = list(rows.items())[index // len(planes)], planes[index % len(planes)]
        _paint(axes, stars[x][chosen], stars[y][chosen], colours[chosen], (spans[x], spans[y]), dot)
        axes.set(
            xticks=round_ticks(*spans[x]), yticks=round_ticks(*spans[y]), xlabel=_LABELS[x], ylabel=_LABELS[y]
        )
        if x == "x" and y == "y":
            axes.text(
                0.03, 0.97, title, va="top", weight="bold", transform=axes.transAxes, bbox=_BEHIND_TITLE
            )
    return figure


def _kinds(
    found: Findings, galaxy: str, source: np.ndarray, accreted: np.ndarray
) -> tuple[list[Look], np.ndarray]:
    """The key, and each star's place in it. The sources with most mass in the disc get the colours."""
    ranked = sorted((row for row in found.of[galaxy] if row["disc_stars"]), key=lambda row: -row["disc_mass"])
    named = {row["source"]: colour for row, colour in zip(ranked, marks.COLOURS, strict=False)}
    titles = {f"Source {each}": colour for each, colour in named.items()}
    titles |= {"Other sources": PALE, "False positive": "black"}
    kind = np.full(len(source), len(named))
    for index, each in enumerate(named):
        kind[source == each] = index
    kind[accreted == 0] = len(named) + 1
    return [Look(title, colour, size=4.5) for title, colour in titles.items()], kind


def _paint(
    axes: Axes, x: np.ndarray, y: np.ndarray, colours: np.ndarray, spans: tuple[Span, Span], dot: int
) -> None:
    """Stars as squares of `dot` pixels in an image, which is quicker to draw and smaller than symbols."""
    cells = round(axes.bbox.width / dot)
    column, row = (
        np.floor((values - low) / (high - low) * cells)
        for values, (low, high) in zip((x, y), spans, strict=True)
    )
    inside = np.flatnonzero((np.minimum(column, row) >= 0) & (np.maximum(column, row) < cells))
    # In a random order, so that no source is always on top.
    inside = np.random.default_rng(0).permutation(inside)
    image = np.full((cells, cells, 3), 255, np.uint8)
    image[row[inside].astype(int), column[inside].astype(int)] = colours[inside]
    image = image.repeat(dot, axis=0).repeat(dot, axis=1)
    axes.imshow(image, extent=(*spans[0], *spans[1]), origin="lower", aspect="auto", interpolation="none")
