"""A spherical potential, so that circular orbits have closed forms. Units: physical kpc, km/s, Msun."""

from dataclasses import dataclass

import numpy as np

from gann_dist.stars.mock.cosmology import G

_RADII = np.geomspace(1e-4, 1e5, 16_384)


@dataclass(frozen=True)
class Potential:
    """A sum of Hernquist spheres, each a (mass, scale radius). It is zero at infinity."""

    spheres: tuple[tuple[float, float], ...]

    def value(self, radius: np.ndarray) -> np.ndarray:
        return np.asarray(sum(-G * mass / (radius + scale) for mass, scale in self.spheres))

    def enclosed_mass(self, radius: np.ndarray) -> np.ndarray:
        return np.asarray(sum(mass * (radius / (radius + scale)) ** 2 for mass, scale in self.spheres))

    def circular_speed(self, radius: np.ndarray) -> np.ndarray:
        return np.sqrt(radius * sum(G * mass / (radius + scale) ** 2 for mass, scale in self.spheres))

    def circular_momentum(self, energy: np.ndarray) -> np.ndarray:
        """Angular momentum of the circular orbit with this energy; NaN for an unbound one."""
        speed = self.circular_speed(_RADII)
        return np.interp(energy, self.value(_RADII) + speed**2 / 2, _RADII * speed, right=np.nan)

    def radius_at_density(self, density: float) -> float:
        """The radius inside which the mean density has this value."""
        mean = self.enclosed_mass(_RADII) / (4 / 3 * np.pi * _RADII**3)
        return float(np.exp(np.interp(-np.log(density), -np.log(mean), np.log(_RADII))))
