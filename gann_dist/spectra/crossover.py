"""How well estimates part a grid's alpha-rich spectra from its alpha-poor ones (Gavel et al. 2021, 4.1-2)."""

import numpy as np

from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.store import Facts
from gann_dist.spectra.hull import Hull, contains


def crossover_error(poor: np.ndarray, rich: np.ndarray) -> float:
    """The share of each kind that is misplaced, at the threshold where the two shares are equal."""
    thresholds = np.unique(np.concatenate([[-np.inf], poor, rich]))
    called_rich = 1 - np.searchsorted(np.sort(poor), thresholds, side="right") / len(poor)
    called_poor = np.searchsorted(np.sort(rich), thresholds, side="right") / len(rich)
    return float(np.interp(0, called_poor - called_rich, called_poor))


def node_rows(stars: Columns, estimates: Columns, hull: Hull | None) -> list[Facts]:
    """A row for each Teff-log g node, comparing the grid's highest alpha with its lowest.

    A spectrum counts only beside its twin, or a model that is missing would pass [Fe/H] off as alpha.
    """
    alphas = np.unique(stars["alpha_fe"])
    if "alpha_fe" not in estimates or len(alphas) < 2:
        return []
    others = np.column_stack([stars[name] for name in ("teff", "logg", "fe_h", "a0")])
    twin = np.unique(others, axis=0, return_inverse=True)[1]
    poor, rich = (np.flatnonzero(stars["alpha_fe"] == alpha) for alpha in alphas[[0, -1]])
    _, in_poor, in_rich = np.intersect1d(twin[poor], twin[rich], return_indices=True)
    poor, rich = poor[in_poor], rich[in_rich]
    nodes, node = np.unique(others[poor, :2], axis=0, return_inverse=True)
    alpha, rows = estimates["alpha_fe"].astype(np.float64), []
    for index, (teff, logg) in enumerate(nodes.astype(np.float64).round(4).tolist()):
        low, high = alpha[poor[node == index]], alpha[rich[node == index]]
        rows.append(
            {
                "teff": teff,
                "logg": logg,
                "difference": float((high - low).mean()),
                "true_difference": round(float(alphas[-1] - alphas[0]), 4),
                "crossover_error": crossover_error(low, high),
                "pairs": len(low),
                "in_training_hull": bool(hull and contains(hull, teff, logg)),
            }
        )
    return rows
