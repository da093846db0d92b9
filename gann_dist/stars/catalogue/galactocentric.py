"""From the sky to the Milky Way's frame.

The Galaxy turns clockwise as seen from the north, so no right-handed frame has both north and the
disc's spin along +z. This is astropy's frame with x reversed: the Sun lies at +x and moves along +y.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

PARAMETER_SET = "v4.0"
FRAME = f"astropy Galactocentric {PARAMETER_SET}, x reversed"
KM_S_PER_KPC_MAS_YR = 4.740470463533348
_MIRROR = np.array([[-1], [1], [1]])


@dataclass(frozen=True)
class Transform:
    """astropy's transformation is affine. Measuring it once spares millions of rows its bookkeeping."""

    from_icrs: np.ndarray
    galactic_to_icrs: np.ndarray
    sun_position: np.ndarray
    sun_velocity: np.ndarray

    def direction(self, longitude: np.ndarray, latitude: np.ndarray, galactic: bool) -> np.ndarray:
        """ICRS unit vectors, shape (3, stars), from degrees."""
        lon, lat = np.radians(longitude), np.radians(latitude)
        across = np.cos(lat)
        vectors = np.array([across * np.cos(lon), across * np.sin(lon), np.sin(lat)])
        return _rotate(self.galactic_to_icrs, vectors) if galactic else vectors

    def position(self, direction: np.ndarray, distance: np.ndarray) -> np.ndarray:
        return _rotate(self.from_icrs, direction * distance).T + self.sun_position

    def velocity(
        self, direction: np.ndarray, distance: np.ndarray, pmra: np.ndarray, pmdec: np.ndarray, rv: np.ndarray
    ) -> np.ndarray:
        """From kpc, mas/yr and km/s. `pmra` includes cos(dec)."""
        x, y, z = direction
        across = np.hypot(x, y)
        east = np.array([-y / across, x / across, np.zeros_like(z)])
        north = np.array([-z * east[1], z * east[0], across])
        relative = rv * direction + KM_S_PER_KPC_MAS_YR * distance * (pmra * east + pmdec * north)
        return _rotate(self.from_icrs, relative).T + self.sun_velocity


@cache
def load_transform() -> Transform:
    from astropy import coordinates, units

    defaults = coordinates.galactocentric_frame_defaults.get_from_registry(PARAMETER_SET)
    frame = coordinates.Galactocentric(**defaults["parameters"])
    # The Sun, and a point along each axis, all at rest with it.
    rest = coordinates.CartesianDifferential(np.zeros((3, 4)) * units.km / units.s)
    points = coordinates.CartesianRepresentation(np.eye(3, 4, 1) * units.kpc, differentials=rest)
    seen = coordinates.ICRS(points).transform_to(frame)
    position = seen.cartesian.xyz.to_value("kpc") * _MIRROR
    velocity = seen.velocity.d_xyz.to_value("km/s") * _MIRROR
    axes = coordinates.Galactic(coordinates.CartesianRepresentation(np.eye(3) * units.kpc))
    galactic = axes.transform_to(coordinates.ICRS()).cartesian.xyz.to_value("kpc")
    return Transform(position[:, 1:] - position[:, :1], galactic, position[:, 0], velocity[:, 0])


def _rotate(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    # Not a matrix product, whose last bits depend on where a star falls in the table.
    x, y, z = vectors
    return np.array([a * x + b * y + c * z for a, b, c in matrix])
