"""Abundances from element mass fractions, on the scale that GANN was trained with."""

from collections.abc import Mapping

import numpy as np

# log10(N / N_H) + 12 in the Sun's photosphere (Asplund et al. 2009), and GANN's whole atomic masses.
_SOLAR = {"h": 12.0, "c": 8.43, "n": 7.83, "o": 8.69, "ne": 7.93, "mg": 7.60, "si": 7.51, "fe": 7.50}
_ATOMIC_MASS = {"h": 1, "c": 12, "n": 14, "o": 16, "ne": 20, "mg": 24, "si": 28, "fe": 56}
_ALPHA = ("o", "mg", "si")

METALS = ("c", "n", "o", "ne", "mg", "si")


def abundances(fractions: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """[Fe/H], each [X/Fe], and [alpha/Fe], which is log10 of the mean of O/Fe, Mg/Fe and Si/Fe.

    A ratio is NaN where either element's mass fraction is not positive.
    """
    solar_units = {
        element: np.where(fractions[element] > 0, fractions[element], np.nan)
        * (10 ** (12 - _SOLAR[element]) / _ATOMIC_MASS[element])
        for element in _SOLAR
    }
    with np.errstate(over="ignore", divide="ignore"):
        ratios = {f"{element}_fe": solar_units[element] / solar_units["fe"] for element in METALS}
        ratios["alpha_fe"] = np.mean([ratios[f"{element}_fe"] for element in _ALPHA], axis=0)
        ratios["fe_h"] = solar_units["fe"] / solar_units["h"]
        logs = {name: np.log10(ratio) for name, ratio in ratios.items()}
    return logs | {"hydrogen": fractions["h"], "helium": fractions["he"]}
