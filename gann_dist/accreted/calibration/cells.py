"""Stars counted by age, orbit and iron, which is the form that the mixture is fitted in."""

from dataclasses import dataclass

import numpy as np

from gann_dist.runtime.blocks import Columns

# Iron is measured from the galaxy's own trend with age, in dex.
IRON = np.arange(-1.975, 1.0, 0.05, dtype=np.float32)
SHAPE_REACH, SHAPE_STEPS = 8, 100  # `Cells.shape` spans 8 sigma each way, in hundredths

_RADIUS_EDGES = (1.5, 2.5, 4, 6, 9, 13, 18, 25, 40)
_HEIGHT_EDGES = (1, 2.5, 5)
_CIRCULARITY_EDGES = (-0.3, 0.2, 0.5, 0.7, 0.85, 0.93)
# As shares of the greatest age. Iron rises fastest at first, so the trend's knots are closer there.
_AGE_EDGES = np.arange(0.15, 0.97, 0.05)
_TREND_EDGES = np.r_[0:0.87:0.036, 0.87:1:0.0145]
_ORBITS_IN_GROUP = 12
_FLAT_BEYOND_KPC = 25.0


@dataclass(frozen=True)
class Cells:
    """`counts` has axes (age, group, orbit, iron). A group's orbits have much the same `gradient_shift`.

    That shift, which the disc's radial gradient gives a star born in situ, has been taken out of iron.
    """

    counts: np.ndarray
    cell_of_star: np.ndarray  # into `counts`, flattened
    gradient_shift: np.ndarray  # (group,)
    radius: np.ndarray  # (group, orbit): means over each one's stars
    height: np.ndarray
    circularity: np.ndarray
    shape: np.ndarray  # the young cold disc's distribution of iron, standardised
    gradient: float  # dex per kpc


def is_cold(height: np.ndarray, circularity: np.ndarray) -> np.ndarray:
    return (circularity > 0.9) & (np.abs(height) < 1)


def is_halo(radius: np.ndarray, height: np.ndarray) -> np.ndarray:
    return (radius > 6) & (np.abs(height) > 5)


def count_cells(stars: Columns) -> Cells:
    radius, height, circularity = stars["radius"], np.abs(stars["height"]), stars["circularity"]
    age = stars["age"] / np.quantile(stars["age"], 0.9995)
    iron = stars["fe_h"] - _trend(age, stars["fe_h"])
    cold = is_cold(height, circularity)
    young = cold & (age <= np.median(age[cold]))

    birth = _birth_radius(stars, cold)
    design = np.column_stack([birth[young], age[young], np.ones(young.sum())])
    gradient = float(np.linalg.lstsq(design, iron[young].astype(np.float64))[0][0])
    shift = gradient * (birth - birth[cold].mean())
    iron = iron - shift

    bins = zip((radius, height, circularity), (_RADIUS_EDGES, _HEIGHT_EDGES, _CIRCULARITY_EDGES), strict=True)
    orbit = np.ravel_multi_index([np.digitize(*each) for each in bins], (16, 16, 16))
    orbit = np.unique(orbit, return_inverse=True)[1]
    orbit = np.argsort(np.argsort(_means(orbit, shift), kind="stable"))[orbit]
    group = orbit // _ORBITS_IN_GROUP
    size = (len(_AGE_EDGES) + 1, int(group.max()) + 1, _ORBITS_IN_GROUP, len(IRON))
    place = np.digitize(age, _AGE_EDGES), group, orbit % _ORBITS_IN_GROUP, np.digitize(iron, IRON[1:] - 0.025)
    cell = np.ravel_multi_index(place, size)
    return Cells(
        counts=np.bincount(cell, minlength=np.prod(size)).reshape(size).astype(np.float32),
        cell_of_star=cell,
        gradient_shift=_means(group, shift),
        radius=_means(orbit, radius, size[1] * size[2]).reshape(size[1:3]),
        height=_means(orbit, height, size[1] * size[2]).reshape(size[1:3]),
        circularity=_means(orbit, circularity, size[1] * size[2]).reshape(size[1:3]),
        shape=_shape(iron[young]),
        gradient=gradient,
    )


def _trend(age: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """The upper quartile at each age, which follows the host more than its dwarfs."""
    knot = np.digitize(age, _TREND_EDGES)
    members = [knot == each for each in np.flatnonzero(np.bincount(knot) >= 10)]
    ages = [np.median(age[rows]) for rows in members]
    return np.interp(age, ages, [np.quantile(fe_h[rows], 0.75) for rows in members])


def _birth_radius(stars: Columns, cold: np.ndarray) -> np.ndarray:
    """The guiding radius on a disc orbit. A heated star is taken to come from the inner disc."""
    guiding = np.abs(stars["lz"]) / np.median(np.abs(stars["lz"][cold]) / stars["radius"][cold])
    in_disc = np.clip((stars["circularity"] - 0.3) / 0.4, 0, 1)
    inner = np.median(stars["radius"][cold]) / 2
    return np.asarray(in_disc * np.minimum(guiding, _FLAT_BEYOND_KPC) + (1 - in_disc) * inner, np.float64)


def _means(index: np.ndarray, values: np.ndarray, length: int = 0) -> np.ndarray:
    return np.bincount(index, values, length) / np.maximum(np.bincount(index, minlength=length), 1)


def _shape(iron: np.ndarray) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d

    steps = 2 * SHAPE_REACH * SHAPE_STEPS + 1
    standard = (iron - iron.mean()) / max(iron.std(), 1e-3)
    counts = np.histogram(standard, steps, (-SHAPE_REACH, SHAPE_REACH))[0].astype(np.float64)
    smooth = gaussian_filter1d(counts, SHAPE_STEPS * len(iron) ** -0.2)  # Silverman's width
    return (smooth / smooth.max() + 1e-6).astype(np.float32)
