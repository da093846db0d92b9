"""Each star's chance of being accreted given its orbit too, and from those the fraction and its interval."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gann_dist.accreted.calibration.cells import count_cells, is_cold, is_halo
from gann_dist.accreted.calibration.mixture import Assumptions, fit_origins, halo_contrast
from gann_dist.runtime.blocks import Columns
from gann_dist.stars.draws import take

LEVEL = 0.9
VARIABLES = ("fe_h", "age", "radius", "height", "circularity", "lz")

_ASSUMED = (Assumptions(0.1, 0), Assumptions(0.4, 0), Assumptions(0.3, 30))
_FEWEST_MEMBERS, _FEWEST_COLD, _FEWEST_HALO, _LEAST_COLD_SHARE = 2000, 2000, 1500, 0.05
_GREATEST_AGE_GYR, _GREATEST_AGE_ERROR = 15.0, 0.05
_LEAST_AGE_RANGE_GYR, _LEAST_CONTRAST = 1.0, 0.7


class UnsupportedError(Exception):
    """The stars cannot support a calibration. Its text says why."""


@dataclass(frozen=True)
class Origins:
    rows: np.ndarray  # the population's stars that have an orbit, an age and iron
    accreted: np.ndarray  # their probabilities
    facts: dict[str, Any]


def infer_origins(stars: Columns) -> Origins:
    """`stars` holds `VARIABLES`, `member` to mark the population, and perhaps `mass` and `age_error`."""
    complete = np.isfinite([stars[name] for name in VARIABLES]).all(axis=0)
    known = np.flatnonzero(complete & (stars["age"] < _GREATEST_AGE_GYR))
    if "age_error" in stars and complete.any():
        _check_ages(stars["age"][complete], stars["age_error"][complete])
    own, member = take({name: stars[name] for name in VARIABLES}, known), stars["member"][known]
    halo_stars = _check_support(own, member, int(stars["member"].sum()))
    cells = count_cells(own)
    deficit, scatter = halo_contrast(cells)
    if deficit < _LEAST_CONTRAST * scatter:
        raise UnsupportedError(
            f"at one age the halo has only {deficit:.2f} dex less iron than the cold disc, whose own scatter "
            f"is {scatter:.2f} dex, so chemistry cannot tell their stars apart"
        )
    fits = [fit_origins(cells, each)[:, cells.cell_of_star[member]] for each in _ASSUMED]
    accreted, endo_debris = np.array(fits, np.float64).mean(axis=0)

    weights = {"number": np.ones(member.sum())}
    if "mass" in stars and np.all((mass := stars["mass"][known[member]]) > 0):
        weights["mass"] = mass
    fraction = []
    for name, weight in weights.items():
        estimate = float(np.average(accreted, weights=weight))
        low, high = _interval(estimate, deficit / scatter, halo_stars)
        fraction.append({"weight": name, "estimate": estimate, "low": low, "high": high})
    facts = {"fraction": fraction, "level": LEVEL, "endo_debris": float(endo_debris.mean())}
    facts |= {"halo_deficit": deficit, "disc_scatter": scatter, "gradient": cells.gradient}
    facts |= {"stars_fitted": len(known), "halo_stars": halo_stars}
    return Origins(known[member], accreted.astype(np.float32), facts)


def _interval(estimate: float, contrast: float, halo_stars: int) -> tuple[float, float]:
    """The error is nearly all systematic, so these widths in log-odds were fitted to the errors on mocks.

    Where the contrast is low, heated stars swell a small fraction, and a massive merger hides in a large one.
    """
    from scipy.special import expit, logit

    root = math.sqrt(max(estimate, 1e-6))
    below = math.hypot(0.15, 0.07 / (root * contrast**2))
    above = math.hypot(0.15, 1.3 * root / contrast, 24 / math.sqrt(halo_stars))
    return float(expit(logit(estimate) - below)), float(expit(logit(estimate) + above))


def _check_ages(age: np.ndarray, error: np.ndarray) -> None:
    """At one measured age, stars on hot orbits are truly older, and so poorer in iron, like debris."""
    typical = np.quantile(np.nan_to_num(error / np.maximum(age, 1), nan=1), 0.75)
    if typical > 1.001 * _GREATEST_AGE_ERROR:
        raise UnsupportedError(
            f"a quarter of the ages are uncertain by {typical:.0%} or more, and above "
            f"{_GREATEST_AGE_ERROR:.0%} old stars born in situ pass for debris"
        )


def _check_support(stars: Columns, member: np.ndarray, members: int) -> int:
    cold = int(is_cold(stars["height"], stars["circularity"]).sum())
    halo = int(is_halo(stars["radius"], stars["height"]).sum())
    if member.sum() < max(_FEWEST_MEMBERS, members / 2):
        raise UnsupportedError(
            f"{member.sum():,} of {members:,} disc stars have an orbit, an age and [Fe/H], and it takes "
            f"{_FEWEST_MEMBERS:,} and at least half"
        )
    if cold < max(_FEWEST_COLD, _LEAST_COLD_SHARE * len(member)):
        raise UnsupportedError(
            f"there is no cold disc to learn from: {cold:,} of {len(member):,} stars have a circularity "
            f"above 0.9 within 1 kpc of the plane, and it takes {_FEWEST_COLD:,} and {_LEAST_COLD_SHARE:.0%}"
        )
    if halo < _FEWEST_HALO:
        raise UnsupportedError(
            f"there is no halo to learn from: {halo:,} stars with an orbit, an age and [Fe/H] lie over 5 kpc "
            f"from the plane, and it takes {_FEWEST_HALO:,}"
        )
    if np.ptp(np.quantile(stars["age"], [0.05, 0.95])) < _LEAST_AGE_RANGE_GYR:
        raise UnsupportedError(f"nearly all the ages lie within {_LEAST_AGE_RANGE_GYR:g} Gyr of each other")
    return halo
