"""The nodes of a grid, and example spectra."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from gann_dist.report.planes import draw_scale
from gann_dist.report.population import Arrays
from gann_dist.report.spectra.charts import finish
from gann_dist.report.spectra.node_maps import kiel_axes
from gann_dist.report.spectra.wording import axis_label
from gann_dist.report.style import BLUE, GREEN, INK, VERMILION, beside, chart, notice, round_ticks, wide
from gann_dist.report.text import counted, number
from gann_dist.spectra.examples import TYPICAL

_WAVELENGTH, _FLUX = "Wavelength (nm)", "Relative flux per nm"
_NO_PAIRS = "No two models of the grid differ in [α/Fe] alone."
_DUST = ListedColormap(colormaps["viridis"](np.linspace(0.15, 0.92, 32)))


def nodes(examples: Arrays) -> Figure:
    teff, logg, counts = examples["nodes"].T
    figure, axes = chart(axis_label("teff"), axis_label("logg"), 1)
    axes.plot(teff, logg, "o", color=BLUE, markersize=2.6, markeredgewidth=0)
    kiel_axes(axes, teff, logg)
    axes.set_title(f"{counted(int(counts.sum()), 'spectrum', 'spectra')} at {counted(len(teff), 'node')}")
    return figure


def pairs(examples: Arrays) -> Figure:
    if "pairs" not in examples:
        return notice(_NO_PAIRS)
    figure, panels = wide(1, len(TYPICAL), 1.5, top=0.55)
    for axes, kind, fluxes, labels in zip(
        panels, TYPICAL, examples["pairs"], examples["pair_labels"], strict=True
    ):
        for flux, alpha, colour, dashes in zip(
            fluxes, labels[:, 3], (BLUE, VERMILION), ("-", "--"), strict=True
        ):
            title = f"[α/Fe] = {number(alpha, '.1f')}"
            axes.plot(examples["wavelength"], flux, dashes, color=colour, linewidth=0.8, label=title)
        axes.set(title=f"{kind.capitalize()}\n{_described(labels[0])}", ylim=(0, None))
        _along_wavelength(axes, examples["wavelength"], 4)
    panels[0].set_ylabel(_FLUX)
    return finish(figure, panels)


def ratios(examples: Arrays) -> Figure:
    if "pairs" not in examples:
        return notice(_NO_PAIRS)
    figure, (axes,) = wide(1, 1, 1.9, top=0.25)
    axes.axhline(1, color=INK, linewidth=0.4)
    looks = (BLUE, "-"), (VERMILION, "--"), (GREEN, "-.")
    for kind, (poor, rich), (colour, dashes) in zip(TYPICAL, examples["pairs"], looks, strict=True):
        ratio = _ratio(poor, rich)
        title = f"{kind.capitalize()} ({np.sqrt(np.nanmean((ratio - 1) ** 2)):.1%})"
        axes.plot(examples["wavelength"], ratio, dashes, color=colour, linewidth=0.9, label=title)
    axes.set_ylabel("Flux, α-poor / α-rich")
    _along_wavelength(axes, examples["wavelength"])
    return finish(figure, [axes])


def star(examples: Arrays) -> Figure:
    if "star" not in examples:
        return notice("No tested star has all four labels.")
    figure, (above, below) = wide(2, 1, 1.4, top=0.4, aside=0.72)
    wavelength, a0 = examples["wavelength"], examples["model_a0"]
    dust = ScalarMappable(Normalize(0, max(float(a0.max()), 0.1)), _DUST)
    observed = np.interp(wavelength, examples["star_wavelength"], examples["star"], np.nan, np.nan)
    for flux, colour in zip(examples["models"], dust.to_rgba(a0), strict=True):
        above.plot(wavelength, flux, color=colour, linewidth=0.5)
        below.plot(wavelength, _ratio(flux, observed), color=colour, linewidth=0.5)
    title = f"Gaia {int(examples['star_id'])}: {_described(examples['star_labels'], alpha=True)}"
    above.plot(examples["star_wavelength"], examples["star"], color=INK, linewidth=1.1, label=title)
    title = f"Models: {_described(examples['model_labels'], alpha=True)}"
    above.plot([], [], color=_DUST(0.5), linewidth=0.8, label=title)
    below.axhline(1, color=INK, linewidth=0.5)
    # The faint blue end of a red star is mostly noise, and must not set the scale.
    low, high = np.nanquantile(_ratio(examples["models"], observed), [0.04, 0.96])
    margin = 0.15 * (high - low) + 0.01
    below.set(ylabel="Model / star", ylim=(min(low, 1) - margin, max(high, 1) + margin))
    for axes in (above, below):
        _along_wavelength(axes, wavelength)
    above.set(xlabel="", ylabel=_FLUX)
    ticks = {tick: f"{tick:g}" for tick in round_ticks(*dust.get_clim())}
    draw_scale(beside(figure, above), dust, ticks, "Extinction A₀ (mag)")
    return finish(figure, [above, below], 1)


def _ratio(over: np.ndarray, under: np.ndarray) -> np.ndarray:
    return over / np.where(under > 0, under, np.nan)


def _described(labels: np.ndarray, *, alpha: bool = False) -> str:
    teff, *rest = labels.tolist()
    logg, iron, alpha_fe = (number(round(value, 2), "g") for value in rest)
    return f"{teff:.0f} K, log g {logg}, [Fe/H] {iron}" + (f", [α/Fe] {alpha_fe}" if alpha else "")


def _along_wavelength(axes: Axes, wavelength: np.ndarray, ticks: int = 8) -> None:
    ends = float(wavelength.min()), float(wavelength.max())
    axes.set(xticks=round_ticks(*ends, ticks), xlim=ends, xlabel=_WAVELENGTH)
