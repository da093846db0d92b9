"""Auriga's flat cosmology. Kept apart from the readers', so that the mock can expose their mistakes."""

import numpy as np

G = 4.30091727e-6  # kpc (km/s)^2 / Msun
HUBBLE = 0.6777
OMEGA_MATTER = 0.307
OMEGA_LAMBDA = 0.693
BOX = 67.77  # comoving Mpc/h

_TIME_GYR = 2 * 9.777922 / (3 * HUBBLE * OMEGA_LAMBDA**0.5)
_RATIO = (OMEGA_LAMBDA / OMEGA_MATTER) ** 0.5


def cosmic_time_gyr(scale_factor: float) -> float:
    return float(_TIME_GYR * np.arcsinh(_RATIO * scale_factor**1.5))


def scale_factor_at(time_gyr: np.ndarray) -> np.ndarray:
    return (np.sinh(time_gyr / _TIME_GYR) / _RATIO) ** (2 / 3)


def critical_density(scale_factor: float) -> float:
    """In Msun per cubic physical kpc."""
    rate_squared = (0.1 * HUBBLE) ** 2 * (OMEGA_MATTER / scale_factor**3 + OMEGA_LAMBDA)
    return 3 * rate_squared / (8 * np.pi * G)


def birth_scale_factor(age_gyr: np.ndarray, scale_factor: float) -> np.ndarray:
    """Histories are laid out for z = 0, and squeezed into the time that an earlier snapshot has had."""
    return scale_factor_at(cosmic_time_gyr(scale_factor) * (1 - age_gyr / cosmic_time_gyr(1.0)))
