"""The centre of the most massive galaxy, from a sample of stars."""

import numpy as np

from gann_dist.errors import GannError
from gann_dist.stars.frame import centred
from gann_dist.stars.snapshot import Box

_FEWEST_STARS, _CANDIDATES, _COMPARED = 100, 300, 20_000
_GALAXY_KPC, _SHRINKAGE = 30.0, 0.9


def find_centre(place: np.ndarray, mass: np.ndarray, box: Box) -> np.ndarray:
    """Shrink a sphere about its centre of mass (Power et al. 2003). The stars are in random order.

    It starts where 30 kpc hold the most mass, as the densest spot may be a satellite's or a cluster's.
    """
    if len(mass) < _FEWEST_STARS:
        raise GannError(f"{len(mass)} stars are too few to find a centre; give it with --centre X Y Z")
    near = (centred(place[:_COMPARED], each, box)[1] < _GALAXY_KPC for each in place[:_CANDIDATES])
    start = place[np.argmax([mass[:_COMPARED][each].sum() for each in near])].astype(np.float64)
    offset, radius = centred(place, start, box)
    offset, mass = offset[radius < 3 * _GALAXY_KPC], mass[radius < 3 * _GALAXY_KPC]
    middle, reach, fewest = np.zeros(3), 2 * _GALAXY_KPC, max(_FEWEST_STARS / 2, 0.005 * len(mass))
    while reach > 1e-3 and (inside := np.square(offset - middle).sum(axis=1) < reach**2).sum() >= fewest:
        offset, mass = offset[inside], mass[inside]
        middle, reach = np.average(offset, axis=0, weights=mass), reach * _SHRINKAGE
    return start + middle / box.kpc
