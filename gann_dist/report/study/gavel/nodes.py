"""Figures 9, 10, 13, B.1 and B.2: alpha-rich against alpha-poor at the nodes of a grid."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from gann_dist.report.spectra.node_maps import crossover_map, difference_map
from gann_dist.report.spectra.nodes import crossover_answer, difference_answer, mean_difference
from gann_dist.report.spectra.wording import describe_model, training_set
from gann_dist.report.study.entry import Entry
from gann_dist.report.study.gavel.stages import Stage, find, like_the_paper, no_stage
from gann_dist.report.subject import Facts
from gann_dist.report.text import counted, number

_DIFFERENCE = "Estimated [α/Fe], α-rich minus α-poor, averaged over [Fe/H] and extinction at each node"
_MARKS = "The dashed line is the hull of the training set, and grey has no twins to compare."
_FOLDS = {
    "spectrum": "Folds by spectrum are the paper's, and put an atmosphere's reddened twins on both sides.",
    "atmosphere": "Folds by atmosphere keep every tested atmosphere out of training.",
}
_NOISE = {
    "test": ("with noise in the tested spectra alone", "with noise_from"),
    "none": ("with no noise", "without noise_from"),
    "both": ("with noise in training too", 'with noise_from and noise_mode = "both"'),
}
_OF_NOISE = {
    "test": Entry(
        "9",
        "Telling α-rich from α-poor in the grid",
        "About zero for the hottest stars, and as low as −0.03 dex; above 0.2 dex for cooler ones. The true "
        "difference is 0.4 dex.",
    ),
    "none": Entry(
        "B.1",
        "Figure 9 without noise",
        "Larger differences than with noise, and a jump among dwarfs at 5000 K that it suspects is an "
        "artefact of the models.",
    ),
    "both": Entry(
        "B.2", "Figure 9 with noise in training", "No node moves from Figure 9 by as much as 0.03 dex."
    ),
}
_CROSSOVER = Entry("10", "The crossover error rate", "Near 50% around 6000 K, and below 10% around 4000 K.")
_TRANSFER = Entry(
    "13",
    "The grid, to a model of observed stars",
    "Under 0.05 dex at every node, and negative for cool dwarfs, which its training set does not cover.",
)


def entries(study: Facts) -> Iterator[Entry]:
    runs = {mode: _runs(study, mode) for mode in _NOISE}
    alike = [stage.results for stages in runs.values() for stage in stages]
    for mode, entry in _OF_NOISE.items():
        yield _of_difference(entry, mode, runs, alike)
    yield _of_crossover(runs["test"])
    yield _of_transfer(study)


def _runs(study: Facts, mode: str) -> list[Stage]:
    """The best cross-validation with this noise, and any that differs from it in its kind of folds."""
    found = [
        stage
        for stage in like_the_paper(find(study, "cv", on_grid=True))
        if stage.results["nodes"] and stage.results["settings"]["noise_mode"] == mode
    ]
    others = [stage for stage in found[1:] if _folds(stage) != _folds(found[0]) and _match(stage, found[0])]
    return found[:1] + others[:1]


def _of_difference(entry: Entry, mode: str, runs: dict[str, list[Stage]], alike: list[Facts]) -> Entry:
    if not (stages := runs[mode]):
        return replace(entry, lacks=_no_run(mode))
    ours = []
    for stage in stages:
        nodes = stage.results["nodes"]
        more = _by_teff(nodes, "difference", ".3f", " dex") if mode == "test" else _shift(stage, runs["test"])
        ours.append(f"{_opening(stage)} {difference_answer(nodes)} {more}".strip())
    return replace(
        entry,
        shown=f"{_DIFFERENCE}, cross-validated {_NOISE[mode][0]}. {_explained(stages)} Figures 9, B.1 and "
        "B.2 share their colour scale.",
        ours=ours,
        stages=[stage.name for stage in stages],
        draw=lambda _: difference_map(_panels(stages), alike),
    )


def _of_crossover(stages: list[Stage]) -> Entry:
    if not stages:
        return replace(_CROSSOVER, lacks=_no_run("test"))
    return replace(
        _CROSSOVER,
        shown="The share of Figure 9's spectra on the wrong side of a threshold in estimated [α/Fe], set at "
        f"each node so that both kinds err equally often. {_explained(stages)}",
        ours=[
            f"{_opening(stage)} {crossover_answer(stage.results['nodes'])} "
            f"{_by_teff(stage.results['nodes'], 'crossover_error', '.0%')}"
            for stage in stages
        ],
        stages=[stage.name for stage in stages],
        draw=lambda _: crossover_map(_panels(stages)),
    )


def _of_transfer(study: Facts) -> Entry:
    found = like_the_paper(find(study, "evaluate", on_grid=True, from_grid=False))
    if not (found := [stage for stage in found if stage.results["nodes"]]):
        wanted = "`spectra evaluate` of a model of observed stars' [α/Fe] on a grid with two values of it"
        return replace(_TRANSFER, lacks=no_stage(wanted))
    name, results = found[0]
    nodes, model = results["nodes"], results["model"]
    ours = f"A model of {describe_model(model)}, trained on {training_set(model)}. {difference_answer(nodes)}"
    if "kiel" in model["hulls"] and (outside := [node for node in nodes if not node["in_training_hull"]]):
        ours += f" Outside the hull ({counted(len(outside), 'node')}) it averages"
        ours += f" {number(mean_difference(outside))} dex."
    noise = "noise-free" if results["settings"]["noise_mode"] == "none" else "noisy"
    return replace(
        _TRANSFER,
        shown=f"{_DIFFERENCE}, for {noise} spectra. {_MARKS} The colour scale is not that of Figure 9.",
        ours=[ours],
        stages=[name],
        draw=lambda _: difference_map({"": results}),
    )


def _no_run(mode: str) -> str:
    return no_stage(f"`spectra cv` of [α/Fe] on a grid with two values of it, {_NOISE[mode][1]}")


def _folds(stage: Stage) -> str:
    return str(stage.results["settings"]["folds_by"])


def _match(one: Stage, other: Stage) -> bool:
    """Whether the grid and the learner are the same, so that a difference is down to folds or noise."""
    first, second = (
        [each["spectra"]["path"], *(each["model"][name] for name in ("model", "members", "basis", "targets"))]
        for each in (one.results, other.results)
    )
    return first == second


def _panels(stages: list[Stage]) -> dict[str, Facts]:
    return {f"Folds by {_folds(stage)}": stage.results for stage in stages}


def _explained(stages: list[Stage]) -> str:
    return " ".join([*(_FOLDS[_folds(stage)] for stage in stages), _MARKS])


def _opening(stage: Stage) -> str:
    folds = stage.results["settings"]["folds"]
    return f"{describe_model(stage.results['model'])}, in {folds} folds by {_folds(stage)}."


def _by_teff(nodes: list[Facts], name: str, form: str, unit: str = "") -> str:
    """At the steps nearest the temperatures of which the paper speaks."""
    steps = sorted({node["teff"] for node in nodes})
    chosen = dict.fromkeys(min(steps, key=lambda step: abs(step - teff)) for teff in (6000, 4000))
    means = {teff: fmean(node[name] for node in nodes if node["teff"] == teff) for teff in chosen}
    found = [f"{number(mean, form)}{unit} at {teff:g} K" for teff, mean in means.items()]
    return f"Its mean over log g is {' and '.join(found)}."


def _shift(stage: Stage, references: list[Stage]) -> str:
    """From the run of Figure 9 that differs in noise alone. Empty if there is none."""
    for reference in references:
        if _folds(reference) == _folds(stage) and _match(reference, stage):
            before = {(node["teff"], node["logg"]): node["difference"] for node in reference.results["nodes"]}
            after = {(node["teff"], node["logg"]): node["difference"] for node in stage.results["nodes"]}
            if shifts := [after[node] - before[node] for node in after if node in before]:
                return (
                    f"From Figure 9 the nodes move by {number(fmean(shifts), '+.3f')} dex on average, and by "
                    f"up to {max(map(abs, shifts)):.3f} dex."
                )
    return ""
