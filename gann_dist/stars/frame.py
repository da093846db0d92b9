"""The galaxy's own frame: at rest with its stars, their spin along +z."""

from dataclasses import dataclass

import numpy as np

from gann_dist.errors import GannError


def offsets(coordinates: np.ndarray, centre: np.ndarray, box: float) -> np.ndarray:
    """Positions from the centre's nearest periodic image, in float64 since the box dwarfs the galaxy."""
    offset = coordinates - centre.astype(np.float64)
    if box > 0:
        offset -= box * np.rint(offset / box)
    return offset


def moments(position: np.ndarray, velocity: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The ten terms for each star, shape (10, stars), whose sums fix the frame."""
    terms = np.empty((10, len(mass)))
    terms[0], terms[1:4], terms[4:7], terms[7:] = 1, position.T, velocity.T, np.cross(position, velocity).T
    terms *= mass
    return terms


@dataclass(frozen=True)
class Frame:
    bulk_velocity: np.ndarray
    spin_axis: np.ndarray

    @classmethod
    def from_moments(cls, sums: np.ndarray) -> "Frame":
        mass, first_moment, momentum, angular_momentum = sums[0], sums[1:4], sums[4:7], sums[7:]
        if not np.isfinite(sums).all():
            raise GannError("the central stars' velocities or masses are not finite; check the snapshot")
        spin = angular_momentum - np.cross(first_moment, momentum / mass) if mass > 0 else np.zeros(3)
        if not spin.any():
            raise GannError("too few stars near the centre to find a spin; check --group and --frame-radius")
        return cls(momentum / mass, spin / np.linalg.norm(spin))

    @classmethod
    def from_stars(cls, position: np.ndarray, velocity: np.ndarray, mass: np.ndarray) -> "Frame":
        return cls.from_moments(moments(position, velocity, mass).sum(axis=1))

    @property
    def axes(self) -> np.ndarray:
        """Rows x, y, z. The x axis lies along the projection of the box axis furthest from the spin."""
        z = self.spin_axis
        x = np.eye(3)[np.argmin(np.abs(z))]
        x = x - z * (x @ z)
        x /= np.linalg.norm(x)
        return np.array([x, np.cross(z, x), z])

    def position(self, offset: np.ndarray) -> np.ndarray:
        # Not a matrix product, whose last bits depend on where a star falls in its block.
        x, y, z = np.ascontiguousarray(offset.T)
        return np.array([a * x + b * y + c * z for a, b, c in self.axes]).T

    def velocity(self, peculiar: np.ndarray) -> np.ndarray:
        return self.position(peculiar - self.bulk_velocity)
