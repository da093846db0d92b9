"""Everything that a report says of scored stars, counted by block.

Numbers come from sums over every star. Figures come from a random draw of each class.
"""

import json
from functools import partial
from itertools import chain

import numpy as np

from gann_dist.accreted import metrics
from gann_dist.accreted.baselines import baseline_score
from gann_dist.accreted.ensemble import Ensemble, Model, describe_store
from gann_dist.accreted.metrics import DECISION, NEGATIVE, Row, ratio
from gann_dist.accreted.scores import Scores
from gann_dist.accreted.supervised import Limit
from gann_dist.runtime.blocks import Block, Columns
from gann_dist.runtime.jobs import Job, Step, given, reduce_steps
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.store import Facts, Store
from gann_dist.stars.draws import Draw, lowest, priorities, take
from gann_dist.stars.schema import MISSING_INPUT, UNLIKE_TRAINING, USED_IN_TRAINING

# By truth (unknown, in situ, accreted), and within it by verdict (negative, neither, positive).
CLASSES = (
    *("negative", "undecided", "positive"),
    *("true negative", "undecided in situ", "false positive"),
    *("false negative", "undecided accreted", "true positive"),
)
RADIUS_BINS = 50  # of 1 kpc

_SHOWN = ("fe_h", "alpha_fe", "age", "mass", "energy", "circularity", "radius", "height")
_SHOWN_PER_CLASS = 20_000
_DEX_STEP, _LEAST_DEX, _DEX_BINS = 0.002, -8.0, 6000
_FLAGS = {
    "missing_input": MISSING_INPUT,
    "outside_range": UNLIKE_TRAINING,
    "trained_on": USED_IN_TRAINING,
}


def plan_results(
    output: Output,
    stem: str,
    name: str,
    store: Store,
    ensemble: Ensemble,
    scores: Scores,
    about: Step,
    limit: Step | None = None,
) -> Job:
    """The job that writes `stem`.json and `stem`.npz. `about` gives further facts for the first."""
    counts = [
        Step(
            partial(_count_block, block, ensemble.folder),
            [ensemble.model, *scores.of_block(block)],
        )
        for block in store.blocks()
    ]
    write = partial(_write_results, stem, {"name": name, "stars": describe_store(store)}, ensemble.folder)
    needs = [reduce_steps(Draw.merge, counts), ensemble.model, about, limit or given(None)]
    return Job(write, needs, output=output, name=stem, key=scores.key, derived=True)


def _count_block(block: Block, folder: str, trained: Receipt, combined: Block, seeds: list[Block]) -> Draw:
    model = Model(trained, folder).description()
    scored = combined.read("score", "probability", "flag", *combined.layout.variables.keys() & {"evaluated"})
    region = scored.get("evaluated", np.ones(block.rows)) > 0
    rows = np.flatnonzero(region & np.isfinite(scored["score"]))
    present = [name for name in (*_SHOWN, "accreted") if name in block.layout.variables]
    stars = {
        name: block.read(name)[name][rows] for name in dict.fromkeys(["id", *model["features"], *present])
    }
    score, truth = scored["score"][rows], stars.get("accreted", np.full(len(rows), -1, np.int8))

    tallies = [metrics.tally(score, truth)]
    tallies += [metrics.tally(baseline_score(rival, stars), truth) for rival in model["baselines"].values()]
    tallies += [metrics.tally(seed.read("score")["score"][rows], truth) for seed in seeds]
    verdict = (score >= NEGATIVE).astype(np.intp) + (score > DECISION)
    kind = 3 * (truth + 1) + verdict
    weight = np.rint(np.nan_to_num(stars["mass"])) if "mass" in stars else None  # whole numbers add exactly
    sums = {
        "above": np.array([above for above, _ in tallies]),
        "histogram": np.array([histogram for _, histogram in tallies]),
        "stars": np.array(region.sum()),
        "flags": np.array([np.count_nonzero(scored["flag"][region] & bit) for bit in _FLAGS.values()]),
        "class_stars": np.bincount(kind, minlength=len(CLASSES)),
        "class_mass": np.bincount(kind, weight, len(CLASSES)),
    }
    if "probability" in seeds[0].layout.variables and (threshold := model["calibration"].get("threshold")):
        sums |= _count_probabilities(scored["probability"], rows, seeds, truth, threshold)
    for name in {"fe_h", "alpha_fe"} & stars.keys():
        sums[name] = _by_class(kind, (stars[name] - _LEAST_DEX) / _DEX_STEP, _DEX_BINS)
    if "fe_h" in stars:
        sums["fe_h_mass"] = _by_class(kind, (stars["fe_h"] - _LEAST_DEX) / _DEX_STEP, _DEX_BINS, weight)
    if "radius" in stars and "height" in stars:
        stars["cylindrical_radius"] = np.sqrt(np.maximum(stars["radius"] ** 2 - stars["height"] ** 2, 0))
        sums["by_radius"] = _by_class(kind, stars["cylindrical_radius"], RADIUS_BINS)

    priority = priorities(stars["id"], model["settings"]["seed"] + 1)  # not the draw that was trained on
    shown = {name: stars[name] for name in (*_SHOWN, "cylindrical_radius") if name in stars}
    shown |= {"score": score, "pool": kind.astype(np.int8), "priority": priority}
    return Draw(take(shown, lowest(kind, priority, _SHOWN_PER_CLASS)), sums, _SHOWN_PER_CLASS)


def _count_probabilities(
    probability: np.ndarray, rows: np.ndarray, seeds: list[Block], truth: np.ndarray, threshold: float
) -> Columns:
    known = np.isfinite(probability[rows])
    each = chain([probability], (seed.read("probability")["probability"] for seed in seeds))
    above, histogram = zip(
        *(metrics.tally(one[rows[known]], truth[known], [threshold]) for one in each), strict=True
    )
    return {"calibrated_above": np.array(above), "calibrated_histogram": np.array(histogram)}


def _by_class(kind: np.ndarray, place: np.ndarray, bins: int, weight: np.ndarray | None = None) -> np.ndarray:
    """A histogram for each class. The end bins take what lies beyond them, and NaN goes nowhere."""
    column = np.nan_to_num(np.clip(place, 0, bins - 1), nan=bins).astype(np.intp)
    counts = np.bincount(kind * (bins + 1) + column, weight, len(CLASSES) * (bins + 1))
    return counts.reshape(len(CLASSES), bins + 1)[:, :bins]


def _median(histogram: np.ndarray) -> float:
    running = np.cumsum(histogram)
    middle = np.searchsorted(running, running[-1] / 2)
    return round(_LEAST_DEX + (float(middle) + 0.5) * _DEX_STEP, 3) if running[-1] else np.nan


def _class_rows(sums: Columns, has_mass: bool) -> list[Row]:
    rows: list[Row] = []
    for index in np.flatnonzero(sums["class_stars"]):
        row: Row = {"class": CLASSES[index], "stars": int(sums["class_stars"][index])}
        row["mass"] = float(sums["class_mass"][index]) if has_mass else np.nan
        for name in ("fe_h", "alpha_fe"):
            row[f"median_{name}"] = _median(sums[name][index]) if name in sums else np.nan
        row["share_above_median_fe_h"] = np.nan
        if "fe_h" in sums:
            running, mass = np.cumsum(sums["fe_h"].sum(axis=0)), sums["fe_h_mass"][index]
            middle = np.searchsorted(running, running[-1] / 2)
            row["share_above_median_fe_h"] = ratio(mass[middle + 1 :].sum() + mass[middle] / 2, mass.sum())
        rows.append(row)
    return rows


def _write_results(
    stem: str,
    heading: Facts,
    folder: str,
    files: Files,
    draw: Draw,
    trained: Receipt,
    about: Facts,
    limit: Limit | None,
) -> None:
    model, sums = Model(trained, folder), draw.sums
    description = model.description()
    method = "paper"
    scorers = [(method, "ensemble"), *((rival, None) for rival in description["baselines"])]
    scorers += [(method, fit["seed"]) for fit in description["fits"]]
    unknown, in_situ, accreted = sums["histogram"][0].sum(axis=1).tolist()
    counts = {"stars": int(sums["stars"]), "scored": unknown + in_situ + accreted}
    counts |= {"in_situ": in_situ, "accreted": accreted} | dict(
        zip(_FLAGS, sums["flags"].tolist(), strict=True)
    )
    results = heading | about
    results |= {
        "model": description,
        "counts": counts,
        "median_fe_h": _median(sums["fe_h"].sum(axis=0)) if "fe_h" in sums else np.nan,
        "metrics": [
            {"method": name, "seed": seed} | row
            for (name, seed), above, histogram in zip(scorers, sums["above"], sums["histogram"], strict=True)
            for row in metrics.metric_rows(above, histogram)
        ],
        "classes": _class_rows(sums, "mass" in draw.stars),
        "rings": _radius_rows(sums["by_radius"]) if "by_radius" in sums else [],
    }
    arrays = {f"stars/{name}": values for name, values in draw.stars.items() if name != "priority"}
    arrays |= model.shown_sample()
    arrays |= {name: sums[name] for name in ("class_stars", "by_radius") if name in sums}
    rivals = [method, *description["baselines"]]
    arrays |= {f"histogram/{name}": sums["histogram"][index] for index, name in enumerate(rivals)}
    if "calibrated_above" in sums:
        results["metrics"] += _calibrated_rows(sums, description["calibration"]["threshold"])
        arrays["histogram/calibrated"] = sums["calibrated_histogram"][0]
        results["reliability"] = metrics.reliability_rows(sums["calibrated_histogram"][0])
    if limit:
        results["metrics"] += limit[0]
        arrays["histogram/supervised"] = limit[1]
    files.write(f"{stem}.json", json.dumps(results, indent=1).encode())
    files.write_arrays(f"{stem}.npz", arrays)


def _calibrated_rows(sums: Columns, threshold: float) -> list[Row]:
    tallies = zip(sums["calibrated_above"], sums["calibrated_histogram"], strict=True)
    return [
        {"method": "calibrated", "seed": "ensemble" if seed < 0 else seed} | row
        for seed, tally in enumerate(tallies, -1)
        for row in metrics.metric_rows(*tally, [threshold])
    ]


def _radius_rows(by_radius: np.ndarray) -> list[Row]:
    """The last ring has no outer edge."""
    counts = by_radius.reshape(3, 3, -1)  # truth, verdict, radius
    columns = {
        "stars": counts.sum((0, 1)),
        "flagged": counts[:, 2].sum(0),
        "n": counts[1:].sum((0, 1)),
        "accreted": counts[2].sum(0),
    }
    return [
        {"inner_radius": ring, "outer_radius": ring + 1 if ring < RADIUS_BINS - 1 else None}
        | {name: int(values[ring]) for name, values in columns.items()}
        for ring in np.flatnonzero(columns["stars"]).tolist()
    ]
