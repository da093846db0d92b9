"""The galaxy as a mixture of origins, fitted to `Cells` by expectation-maximisation.

In situ: any orbits at any age, but one distribution of iron at each age, whatever the orbit.
Dwarfs: each one's debris has the same ages on every orbit, and iron at a fixed offset from the others'.
Endo-debris: born in the host of the largest dwarf's gas, so it has that dwarf's iron and no very old stars.

Arrays have axes (age, group, orbit, origin) or (age, group, origin, iron), so a product gives the counts.
"""

from dataclasses import dataclass

import numpy as np

from gann_dist.accreted.calibration.cells import IRON, SHAPE_REACH, SHAPE_STEPS, Cells, is_cold, is_halo

IN_SITU, DWARFS, ENDO_DEBRIS = 0, slice(1, -1), -1

_DWARF_COUNT = 4
_ROUNDS, _SETTLING_ROUNDS = 250, 10
_OVERSHOOT = 0.8  # each step goes this much further than plain EM's, which nearly halves the rounds
# The disc outnumbers the halo so far that a slight misfit of its own stars would draw a dwarf onto them.
_DISC_VOTES_PER_HALO_STAR = 4.0
_LEAST_OFFSET = 0.4  # no dwarf is nearer the host than this share of the halo's deficit in iron
_ENDO_DEBRIS_REACH = 0.85  # it is younger than this quantile of the halo's ages
_MOST_ENDO_DEBRIS = 0.35  # over the debris near the plane, which it could otherwise replace
_SMALL_DWARFS_WIDTH = 1.6  # the last dwarf stands for many


@dataclass(frozen=True)
class Assumptions:
    """What the stars themselves hardly settle."""

    debris_gradient: float  # as a share of the disc's
    # Rounds for which the dwarfs keep the halo's iron. With none, their first disc stars pull them higher.
    dwarfs_held: int


def halo_contrast(cells: Cells) -> tuple[float, float]:
    """The halo's mean deficit in iron from the cold disc of its age, and that disc's scatter. Both in dex."""
    mean, scatter = _moments(_cold_iron(cells))
    halo = cells.counts * is_halo(cells.radius, cells.height)[..., None]
    excess = IRON + cells.gradient_shift[:, None] - mean[:, None, None]
    return -float(np.average(excess, weights=halo.sum(axis=2))), float(np.median(scatter))


def fit_origins(cells: Cells, assumed: Assumptions) -> np.ndarray:
    """The probabilities that a star of each cell is accreted, and endo-debris. Shape (2, cells)."""
    counts, halo = cells.counts, is_halo(cells.radius, cells.height)
    halo_ages = _normalised(counts[:, halo].sum(axis=(1, 2)), 0)
    stars, host = _first_guess(cells, assumed, halo_ages), _cold_iron(cells)
    dwarfs = _DwarfIron(cells, assumed, host, halo_ages)
    votes = np.ones(stars.shape[1:], np.float32)
    votes[~halo, 1:] = min(1, _DISC_VOTES_PER_HALO_STAR * counts[:, halo].sum() / counts[:, ~halo].sum())
    iron = np.empty((*counts.shape[:2], stars.shape[3], len(IRON)), np.float32)
    for done in range(_ROUNDS + 1):
        iron[:, :, IN_SITU], iron[:, :, 1:] = host[:, None], dwarfs.densities()
        expected = stars @ iron + 1e-12
        if done == _ROUNDS:
            break
        excess = counts / expected
        by_orbit = stars * (excess @ iron.swapaxes(2, 3))
        by_iron = iron * ((stars * votes).swapaxes(2, 3) @ excess)
        fitted = _normalised(by_orbit.sum(axis=(1, 2)), 0)[:, None, None] * by_orbit.sum(axis=0)
        fitted[..., IN_SITU] = by_orbit[..., IN_SITU]
        if done > _SETTLING_ROUNDS:
            fitted = _overshoot(stars, fitted)
            host = _normalised(_overshoot(host, _normalised(by_iron[:, :, IN_SITU].sum(axis=1), 1)), 1)
        endo_debris = fitted[:, ~halo, ENDO_DEBRIS].sum() / fitted[:, ~halo, DWARFS].sum()
        fitted[..., ENDO_DEBRIS] *= _MOST_ENDO_DEBRIS / max(endo_debris, _MOST_ENDO_DEBRIS)
        stars = np.where(fitted > 1e-8, fitted, 0)  # subnormal numbers are slow
        if done >= assumed.dwarfs_held:
            dwarfs.refit(by_iron[:, :, 1:], host)
    accreted = (stars[..., DWARFS] * _credence(stars, halo, dwarfs.distances(host))) @ iron[:, :, DWARFS]
    endo_debris = stars[..., [ENDO_DEBRIS]] @ iron[:, :, [ENDO_DEBRIS]]
    return (np.array([accreted, endo_debris]) / expected).reshape(2, -1)


class _DwarfIron:
    """Iron in the dwarfs and, last, the endo-debris: one trend with age, one scatter, and an offset each."""

    def __init__(self, cells: Cells, assumed: Assumptions, host: np.ndarray, halo_ages: np.ndarray) -> None:
        self._shape, self._halo_ages = cells.shape, halo_ages
        shift = (1 - assumed.debris_gradient) * cells.gradient_shift
        self._iron = (IRON + shift[:, None]).astype(np.float32)
        self._deficit, self._usual_scatter = halo_contrast(cells)
        self._trend = _moments(host)[0]
        self._scatter = np.full(len(host), self._usual_scatter)
        self._widths = np.r_[np.ones(_DWARF_COUNT - 1), _SMALL_DWARFS_WIDTH, 1]

        # Heated stars are fewest in the halo's outer part, so its iron places the dwarfs at first.
        halo = cells.counts.sum(axis=(0, 3)) * is_halo(cells.radius, cells.height)
        outer = (
            halo * (cells.radius >= np.quantile(cells.radius, 0.6, weights=halo, method="inverted_cdf")) > 0
        )
        excess = self._iron - self._trend[:, None, None]
        weights = (cells.counts * outer[..., None]).sum(axis=2)
        places = np.linspace(0.45, 0.05, _DWARF_COUNT)
        self._offsets = np.quantile(excess, [*places, places[0]], weights=weights, method="inverted_cdf")

    def densities(self) -> np.ndarray:
        mean = (self._trend[:, None] + self._offsets).astype(np.float32)[:, None, :, None]
        steps = (SHAPE_STEPS / (self._scatter[:, None] * self._widths)).astype(np.float32)[:, None, :, None]
        place = (self._iron[:, None] - mean) * steps + (SHAPE_REACH * SHAPE_STEPS + 0.5)
        density = self._shape.take(place.astype(np.int32), mode="clip")
        return density / density.sum(axis=3, keepdims=True)

    def distances(self, host: np.ndarray) -> np.ndarray:
        """How far each dwarf lies below the host, in units of their scatter."""
        deficits = (_moments(host)[0] - self._trend) @ self._halo_ages - self._offsets[:ENDO_DEBRIS]
        return deficits / (self._scatter @ self._halo_ages)

    def refit(self, stars: np.ndarray, host: np.ndarray) -> None:
        """Match moments. A few imagined stars steady the ages that have next to none."""
        count, first, second = ((stars * self._iron[:, None] ** n).sum(axis=(1, 3)) for n in range(3))
        host_mean, host_scatter = _moments(host)
        offsets = (first - count * self._trend[:, None]).sum(axis=0) / (count.sum(axis=0) + 1e-6)
        richest = (host_mean - self._trend) @ self._halo_ages - _LEAST_OFFSET * self._deficit
        self._offsets = np.minimum(offsets, richest)
        self._offsets[ENDO_DEBRIS] = self._offsets[0]
        total = count.sum(axis=1)
        self._trend = ((first - count * self._offsets).sum(axis=1) + 5 * self._trend) / (total + 5)
        mean = self._trend[:, None] + self._offsets
        squares = ((second - 2 * mean * first + mean**2 * count) / self._widths**2).sum(axis=1)
        scatter = np.sqrt((squares + 20 * self._usual_scatter**2) / (total + 20))
        self._scatter = np.minimum(scatter, host_scatter)


def _credence(stars: np.ndarray, halo: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each dwarf. One that the halo has no use for can settle on the host's own stars.

    Only a massive dwarf is nearly as rich in iron as the host, and it has many stars, there or in the halo.
    """
    in_halo, in_all = stars[:, halo, DWARFS].sum(axis=(0, 1)), stars[..., DWARFS].sum(axis=(0, 1, 2))
    signs = [distances / 2.2, _normalised(in_halo, 0) / 0.25, in_all / stars.sum() / 0.08]
    return np.interp(np.max(signs, axis=0), [0.7, 1], [0, 1]).astype(np.float32)


def _first_guess(cells: Cells, assumed: Assumptions, halo_ages: np.ndarray) -> np.ndarray:
    """An origin that starts with no stars at some age or orbit never gains any there."""
    stars, radius = cells.counts.sum(axis=3), cells.radius
    old = stars[len(stars) // 3 :].sum(axis=0)
    in_situ = stars * np.where(is_halo(radius, cells.height), 0.1, 0.7)
    dwarf = halo_ages[:, None, None] * old * 0.3 / _DWARF_COUNT
    late = _normalised(halo_ages * (np.cumsum(halo_ages) - halo_ages / 2 < _ENDO_DEBRIS_REACH), 0)
    inner = (cells.circularity < 0.5) * np.select([radius < 18, radius < 25], [0.2, 0.02])
    origins = [in_situ, *[dwarf] * _DWARF_COUNT, late[:, None, None] * old * inner]
    return np.stack(origins, axis=-1).astype(np.float32)


def _cold_iron(cells: Cells) -> np.ndarray:
    """By age. Other orbits fill in where the cold disc has no stars."""
    cold = cells.counts[:, is_cold(cells.height, cells.circularity)].sum(axis=1)
    return _normalised(cold + 0.01 * cells.counts.sum(axis=(1, 2)), 1)


def _moments(density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = density @ IRON
    return mean, np.sqrt(np.maximum(density @ IRON**2 - mean**2, 0.02**2))


def _normalised(values: np.ndarray, axis: int) -> np.ndarray:
    return (values + 1e-9) / (values + 1e-9).sum(axis=axis, keepdims=True)


def _overshoot(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return after * ((after + 1e-9) / (before + 1e-9)) ** _OVERSHOOT
