"""Satellites, as compact and cold clumps of stars that the far side of the galaxy lacks."""

from dataclasses import dataclass

import numpy as np

from gann_dist.runtime.blocks import Columns
from gann_dist.stars.frame import Frame

INNER_EDGE = 0.05  # in R200. Clumps further in are too much like the disc's own to tell.

_NEIGHBOURS, _LEAST_CONTRAST, _LEAST_ROUNDNESS = 8, 20.0, 0.25
_GREATEST_WARMTH = 0.7  # a satellite's velocity dispersion over that of the smooth halo
_SPEED_SIGMAS = 5.0
_LATEST_START = 0.75  # of the scale factor. A galaxy has older stars, and a young cluster has not.


@dataclass(frozen=True)
class Satellites:
    """Rows of centre (3), radius, velocity (3) and greatest speed about it: kpc and km/s, by rank."""

    table: np.ndarray

    def ranks(self, offset: np.ndarray, radius: np.ndarray, velocity: np.ndarray | None) -> np.ndarray:
        ranks = np.zeros(len(radius), np.int32)
        distances, sizes = np.linalg.norm(self.table[:, :3], axis=1), self.table[:, 3]
        outer = np.flatnonzero(radius >= np.min(distances - sizes, initial=np.inf))
        for rank, row in enumerate(self.table):  # so that a small one wins inside a large one
            rows = outer[np.abs(radius[outer] - distances[rank]) <= sizes[rank]]
            rows = rows[np.linalg.norm(offset[rows] - row[:3], axis=1) < sizes[rank]]
            if velocity is not None:
                rows = rows[np.linalg.norm(velocity[rows] - row[4:7], axis=1) < row[7]]
            ranks[rows] = rank + 1
        return ranks


def find_satellites(stars: Columns, frame: Frame, r200: float, scale_factor: float) -> Satellites:
    """From an even sample of outer stars, with `offset`, `velocity`, `mass` and `born`.

    A disc, a bar and a smooth halo look the same through the centre, so the mirrored place gives each star's
    background with no model of the host.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    offset, velocity, mass = stars["offset"], stars["velocity"], stars["mass"]
    if len(mass) <= 2 * _NEIGHBOURS:
        return Satellites(np.empty((0, 8)))
    tree = KDTree(offset)
    reach = tree.query(offset, [_NEIGHBOURS])[0][:, 0]
    dense = tree.query(-offset, [_NEIGHBOURS])[0][:, 0] > _LEAST_CONTRAST ** (1 / 3) * reach
    # Links are long, or a thin stream would break into pieces that look round.
    apart, neighbours = tree.query(offset[dense], min(4 * _NEIGHBOURS, len(mass)))
    star, place = np.nonzero(dense[neighbours] & (apart < 3 * reach[dense, None]))
    ends = np.flatnonzero(dense)[star], neighbours[star, place]
    links = coo_array((np.ones(len(star), bool), ends), (len(mass), len(mass)))
    clump = connected_components(links, directed=False)[1]

    found, warmth = [], _dispersion(velocity[~dense]) if np.sum(~dense) > _NEIGHBOURS else np.inf
    for each in np.flatnonzero(np.bincount(clump) >= _NEIGHBOURS):
        rows = np.flatnonzero(clump == each)
        # Tidal tails join their satellite, so it is judged by its densest part.
        core = _comoving(
            rows[np.argsort(reach[rows], kind="stable")[: max(len(rows) // 2, 4 * _NEIGHBOURS)]], velocity
        )
        if len(core) < _NEIGHBOURS or np.quantile(stars["born"][core], 0.1) > _LATEST_START * scale_factor:
            continue
        centre, motion = np.median(offset[core], axis=0), np.median(velocity[core], axis=0)
        axes, dispersion = np.linalg.eigvalsh(np.cov(offset[core].T)), _dispersion(velocity[core])
        is_stream = axes[1] < _LEAST_ROUNDNESS**2 * axes[2]
        if not (is_stream or dispersion > _GREATEST_WARMTH * warmth or _in_disc(centre, motion, frame, r200)):
            half, edge = np.quantile(np.linalg.norm(offset[rows] - centre, axis=1), [0.5, 0.98])
            size = min(1.5 * edge, 5 * half, 0.4 * np.linalg.norm(centre))
            found.append((-mass[rows].sum(), [*centre, size, *motion, _SPEED_SIGMAS * dispersion]))
    return Satellites(np.array([row for _, row in sorted(found)]).reshape(-1, 8))


def _dispersion(velocity: np.ndarray) -> float:
    """Along one axis, from the median speed, which interlopers hardly move."""
    return float(np.median(np.linalg.norm(velocity - np.median(velocity, axis=0), axis=1)) / 1.538)


def _comoving(rows: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    speed = np.linalg.norm(velocity[rows] - np.median(velocity[rows], axis=0), axis=1)
    return rows[speed < _SPEED_SIGMAS * _dispersion(velocity[rows])]


def _in_disc(centre: np.ndarray, motion: np.ndarray, frame: Frame, r200: float) -> bool:
    """A cluster or a spiral arm lies in the plane and turns with it."""
    pole = np.cross(centre, motion - frame.bulk_velocity)
    turning = pole @ frame.spin_axis > 0.9 * np.linalg.norm(pole)
    return bool(turning and abs(centre @ frame.spin_axis) < 3 and np.linalg.norm(centre) < 0.2 * r200)
