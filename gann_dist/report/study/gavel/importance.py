"""Figures 12 and 14: the wavelengths that a model of either sample uses, on both."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from gann_dist.report.importance.answer import findings, varying
from gann_dist.report.importance.cautions import of_fit
from gann_dist.report.importance.charts import importance_chart
from gann_dist.report.population import Arrays
from gann_dist.report.spectra.wording import describe_model, training_set
from gann_dist.report.study.entry import Entry
from gann_dist.report.study.gavel.stages import Stage, find, like_the_paper, no_stage
from gann_dist.report.style import BLUE, VERMILION
from gann_dist.report.subject import Facts
from gann_dist.spectra.examples import TYPICAL

_ALPHA = "alpha_fe"
# By whether the spectra are of a grid.
_SAMPLES = {True: "the grid", False: "observed stars"}
_COLOURS = {True: VERMILION, False: BLUE}
_ENTRIES = {
    True: Entry(
        "12",
        "What a model of the grid uses",
        "On observed stars three peaks stand higher than on the grid. Elsewhere the importance on them is "
        "near zero, or below it.",
    ),
    False: Entry(
        "14",
        "What a model of observed stars uses",
        "Several peaks on its own training stars, and no large one on the grid. They lie at other "
        "wavelengths than those of Figure 12.",
    ),
}


def entries(study: Facts) -> Iterator[Entry]:
    for from_grid, entry in _ENTRIES.items():
        runs = _runs(study, from_grid)
        wanted = f"`spectra importance` of a model of [α/Fe] trained on {_SAMPLES[from_grid]}, tested on"
        absent = [sample for on_grid, sample in _SAMPLES.items() if on_grid not in runs]
        lacks = no_stage(f"{wanted} {' or on '.join(absent)}") if absent else ""
        if not runs:
            yield replace(entry, lacks=lacks)
            continue
        model = next(iter(runs.values())).results["model"]
        yield replace(
            entry,
            shown=f"The fall in R² when an input is shuffled among the spectra, for a model of "
            f"{describe_model(model)} trained on {training_set(model)}. Shading and whiskers are the "
            "standard deviation over the repeats. Neighbouring inputs are correlated, so single ones can "
            "understate what matters.",
            ours=[_measured(on_grid, stage.results) for on_grid, stage in runs.items()],
            stages=[stage.name for stage in runs.values()],
            lacks=lacks,
            draw=partial(_draw, runs),
        )


def _runs(study: Facts, from_grid: bool) -> dict[bool, Stage]:
    """Of one model, which is one that was tested on both samples if any was."""
    models: dict[str, dict[bool, Stage]] = {}
    for on_grid in (from_grid, not from_grid):
        found = find(study, "importance", on_grid=on_grid, from_grid=from_grid)
        for stage in like_the_paper(found, labels=1):
            if _ALPHA in varying(stage.results):
                models.setdefault(repr(stage.results["model"]), {}).setdefault(on_grid, stage)
    return max(models.values(), key=len, default={})


def _measured(on_grid: bool, results: Facts) -> str:
    notes = [each.gist for each in of_fit(results)]
    return " ".join([f"On {_SAMPLES[on_grid]}: {findings(results, _ALPHA)}", *notes])


def _draw(runs: dict[bool, Stage], arrays: Arrays) -> Figure:
    name = next(iter(runs.values())).name
    spectrum, whose = arrays[f"{name}/spectrum"], "Median spectrum (scaled)"
    pairs = arrays.get("_examples/pairs")
    if pairs is not None and np.array_equal(arrays["_examples/wavelength"], arrays[f"{name}/wavelength"]):
        spectrum, whose = pairs[list(TYPICAL).index("dwarf"), 1], "α-rich dwarf (scaled)"
    curves = [
        (f"On {_SAMPLES[on_grid]}", _COLOURS[on_grid], stage.results) for on_grid, stage in runs.items()
    ]
    return importance_chart(curves, [_ALPHA], spectrum, whose)
