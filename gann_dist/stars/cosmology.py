"""Ages in a flat universe of matter and a cosmological constant."""

from dataclasses import dataclass

import numpy as np

_HUBBLE_TIME_GYR = 9.777922216807891  # at h = 1


@dataclass(frozen=True)
class Cosmology:
    h: float
    omega_matter: float

    def time(self, scale_factor: np.ndarray | float) -> np.ndarray:
        """Gyr since the Big Bang."""
        omega_lambda = 1 - self.omega_matter
        growth = (omega_lambda / self.omega_matter) ** 0.5 * scale_factor * np.sqrt(scale_factor)
        return 2 * _HUBBLE_TIME_GYR / (3 * self.h * omega_lambda**0.5) * np.arcsinh(growth)

    def age(self, born: np.ndarray, now: float) -> np.ndarray:
        """Gyr between two scale factors. Rounding can put a birth just after the snapshot."""
        return np.maximum(float(self.time(now)) - self.time(born), 0)
