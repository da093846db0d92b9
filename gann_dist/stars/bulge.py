"""The bulge's effective radius, from a Sersic and exponential fit to the face-on surface density."""

import numpy as np

from gann_dist.errors import GannError

EDGES = np.geomspace(0.15, 10, 41)  # kpc. Softening flattens the centre, and the halo lifts the outskirts.
RADIUS_BOUNDS = (0.2, 4.0)
_FEWEST_STARS = 5
# With its index free, the Sersic part grows wings to take in the thick disc and the inner halo, and its
# radius doubles. So the index is drawn towards that of a late-type galaxy's bulge.
_INDEX, _INDEX_WIDTH = 1.2, 0.15


def surface_profile(radius: np.ndarray, height: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Stars and mass in each ring, shape (2, rings). Whole solar masses add exactly, in any order."""
    ring = np.searchsorted(EDGES**2, radius.astype(np.float64) ** 2 - height.astype(np.float64) ** 2)
    return np.array([np.bincount(ring, weights, len(EDGES) + 1)[1:-1] for weights in (None, np.rint(mass))])


def effective_radius(profile: np.ndarray) -> float:
    from scipy.optimize import least_squares

    used = profile[0] >= _FEWEST_STARS
    if used.sum() < 10:
        raise GannError("too few stars to fit the bulge; give its radius with --bulge-radius")
    stars, mass = profile[:, used]
    radius = np.sqrt(EDGES[1:] * EDGES[:-1])[used]
    density = np.log(mass / (np.pi * np.diff(EDGES**2))[used])
    error = np.hypot(stars**-0.5, 0.03)  # the floor keeps the crowded disc from outvoting the bulge

    def residuals(parameters: np.ndarray) -> np.ndarray:
        bulge_level, effective, index, disc_level, scale_length = parameters
        bulge = bulge_level - (2 * index - 1 / 3 + 0.00988 / index) * (
            (radius / effective) ** (1 / index) - 1
        )
        misfit = (np.logaddexp(bulge, disc_level - radius / scale_length) - density) / error
        return np.append(misfit, (index - _INDEX) / _INDEX_WIDTH)

    bounds = [-np.inf, RADIUS_BOUNDS[0], 0.5, -np.inf, 1.5], [np.inf, RADIUS_BOUNDS[1], 4, np.inf, 20]
    starts = [[density[0] - 2, effective, _INDEX, density[0] - 2, 4] for effective in (0.5, 1, 2)]
    best = min((least_squares(residuals, start, bounds=bounds) for start in starts), key=lambda fit: fit.cost)
    return round(float(best.x[1]), 3)
