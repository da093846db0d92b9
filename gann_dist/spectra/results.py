"""What a report says of estimates: metrics over every star, and a random draw of them for the figures."""

import json

import numpy as np

from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.receipts import Files
from gann_dist.runtime.store import Facts
from gann_dist.spectra.schema import LABELS
from gann_dist.stars.draws import Draw, lowest, priorities, take
from gann_dist.stars.schema import MISSING_INPUT, UNLIKE_TRAINING, USED_IN_TRAINING

GIANT_LOGG, METAL_POOR, VERY_HOT = 3.3, -1.0, 8000.0

MOST_SHOWN = 60_000
_FLAGS = {"incomplete": MISSING_INPUT, "unlike_training": UNLIKE_TRAINING, "trained_on": USED_IN_TRAINING}
_NEIGHBOURS = 30


def subsets(stars: Columns) -> dict[str, np.ndarray]:
    """Chosen by the labels, and not by the estimates."""
    chosen = {"all": np.ones(len(stars["source_id"]), bool)}
    if "logg" in stars:
        chosen["giants"] = stars["logg"] < GIANT_LOGG
    if "fe_h" in stars:
        chosen["metal_poor"] = stars["fe_h"] < METAL_POOR
    return {name: rows for name, rows in chosen.items() if rows.any()}


def metric_rows(stars: Columns, estimates: Columns) -> list[Facts]:
    rows = []
    for label in (name for name in LABELS if name in estimates):
        residual = estimates[label].astype(np.float64) - stars[label]
        covered = np.abs(residual) <= estimates[f"{label}_error"]
        rows += [
            {
                "label": label,
                "subset": subset,
                "rmse": _rms(residual[own]),
                "bias": float(residual[own].mean()),
                "coverage": float(covered[own].mean()),
                "n": int(own.sum()),
            }
            for subset, own in subsets(stars).items()
        ]
    return rows


def indirect_rows(stars: Columns, estimates: Columns, population: Columns) -> list[Facts]:
    """The alpha error of a predictor that sees no spectrum, only the true Teff, log g and [Fe/H].

    The paper concludes that its alpha is inferred from those three, so this is the figure to beat. The
    predictor is the mean alpha of a star's nearest others in `population`, which includes `stars`.
    """
    from scipy.spatial import KDTree

    if "alpha_fe" not in estimates or not population.keys() >= set(LABELS):
        return []
    known = np.column_stack([population[name] for name in LABELS]).astype(np.float64)
    complete = np.isfinite(known).all(axis=1)
    known, ids = known[complete], population["source_id"][complete]
    asked = np.isin(stars["source_id"], ids)
    if len(known) <= _NEIGHBOURS:
        return []
    place, own = (
        known[:, :3] / (known[:, :3].std(axis=0) + 1e-12),
        np.searchsorted(ids, stars["source_id"][asked]),
    )
    nearest = KDTree(place).query(place[own], _NEIGHBOURS + 1)[1]
    guess = np.average(known[nearest, 3], axis=1, weights=nearest != own[:, None])
    residuals = {
        "model_rmse": estimates["alpha_fe"][asked] - known[own, 3],
        "indirect_rmse": guess - known[own, 3],
    }
    return [
        {"subset": subset}
        | {name: _rms(residual[rows]) for name, residual in residuals.items()}
        | {"label_spread": float(known[own[rows], 3].std()), "n": int(rows.sum())}
        for subset, rows in subsets(take(stars, np.flatnonzero(asked))).items()
    ]


def flag_rows(estimates: Columns, hot: Columns) -> list[Facts]:
    """How often ordinary and hot stars, none of them trained on, are flagged as unlike the training set."""
    groups = {
        "passing the cuts": estimates["flag"] & UNLIKE_TRAINING > 0,
        "above the Teff limit": hot["flagged"],
    }
    if "teff" in hot:
        groups[f"above {VERY_HOT:g} K"] = hot["flagged"][hot["teff"] > VERY_HOT]
    return [
        {"stars": name, "flagged": float(each.mean()), "n": len(each)}
        for name, each in groups.items()
        if len(each)
    ]


def with_labels(stars: Columns, estimates: Columns) -> Columns:
    """The estimates, and beside them `teff_label`, `teff_label_error` and so on, and a grid's own axes."""
    labels = {
        f"{name}_label{end}": stars[name + end]
        for name in LABELS
        for end in ("", "_error")
        if name + end in stars
    }
    return estimates | labels | {name: stars[name] for name in ("atmosphere", "a0") if name in stars}


def count_flags(flag: np.ndarray) -> dict[str, int]:
    return {name: int(np.count_nonzero(flag & bit)) for name, bit in _FLAGS.items()}


def draw_estimates(estimates: Columns, stars: Columns, rows: int = 0) -> Draw:
    """`rows` is the size of the whole of which these are a block, so that it need keep only its share."""
    flag, priority = estimates["flag"], priorities(estimates["source_id"], 0)
    pool = np.where((flag & MISSING_INPUT > 0) | (priority / 2**64 * rows > MOST_SHOWN), -1, 0)
    shown = estimates | {name: stars[name] for name in ("snr", "g_mag") if name in stars}
    sums = {name: np.array(count) for name, count in ({"stars": len(flag)} | count_flags(flag)).items()}
    return Draw(
        take(shown | {"pool": pool, "priority": priority}, lowest(pool, priority, MOST_SHOWN)),
        sums,
        MOST_SHOWN,
    )


def write_results(stem: str, about: Facts, files: Files, draw: Draw) -> None:
    counts = {name: int(count) for name, count in draw.sums.items()}
    files.write(f"{stem}.json", json.dumps(about | {"counts": counts}, indent=1).encode())
    files.write_arrays(
        f"{stem}.npz", {name: draw.stars[name] for name in draw.stars if name not in ("pool", "priority")}
    )


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values * values)))
