"""Abundances from element mass fractions, on the scale that GANN was trained with."""

from collections.abc import Sequence

import numpy as np

# log10(N / N_H) + 12 in the Sun's photosphere (Asplund et al. 2009), and GANN's whole atomic masses.
_SOLAR = {"h": 12.0, "c": 8.43, "n": 7.83, "o": 8.69, "ne": 7.93, "mg": 7.60, "si": 7.51, "fe": 7.50}
_ATOMIC_MASS = {"h": 1, "c": 12, "n": 14, "o": 16, "ne": 20, "mg": 24, "si": 28, "fe": 56}
_METALS, _ALPHA = ("c", "n", "o", "ne", "mg", "si"), ("o", "mg", "si")

ELEMENTS = ("h", "he", *_METALS, "fe")  # in the order that most codes use
CHEMISTRY = ("hydrogen", "helium", "fe_h", "alpha_fe", *(f"{element}_fe" for element in _METALS))


def abundances(fractions: np.ndarray, elements: Sequence[str]) -> dict[str, np.ndarray]:
    """[Fe/H], each [X/Fe], and [alpha/Fe], which is log10 of the mean of O/Fe, Mg/Fe and Si/Fe.

    `fractions` has a column for each of `elements`. A ratio is NaN where either fraction is not positive.
    """
    solar_units = {}
    for element in _SOLAR:
        values = fractions[:, elements.index(element)] * (
            10 ** (12 - _SOLAR[element]) / _ATOMIC_MASS[element]
        )
        values[values <= 0] = np.nan
        solar_units[element] = values
    solar_units["alpha"] = sum(solar_units[element] for element in _ALPHA) / len(_ALPHA)
    # NumPy's log has SIMD code on every processor, and its log10 has not.
    dex = {element: np.log(values) * 0.4342944819032518 for element, values in solar_units.items()}
    found = {f"{element}_fe": dex[element] - dex["fe"] for element in (*_METALS, "alpha")}
    found["fe_h"] = dex["fe"] - dex["h"]
    return found | {
        "hydrogen": fractions[:, elements.index("h")],
        "helium": fractions[:, elements.index("he")],
    }
