"""A toy grid of model atmospheres: black bodies with the lines of `made_up_spectra`."""

from itertools import product

import numpy as np

WAVELENGTH = np.arange(300, 1121, 2.0)


def surface_flux(wavelength, teff, logg, fe_h, alpha_fe):
    """In W m-2 nm-1, for wavelengths in nm."""
    flux = 3.7418e20 * wavelength**-5 / np.expm1(1.4388e7 / (wavelength * teff))
    for centre, depth in {430: (fe_h + 2) / 8, 517: alpha_fe / 2, 590: logg / 20, 656: teff / 30000}.items():
        flux *= 1 - depth * np.exp(-0.5 * ((wavelength - centre) / 8) ** 2)
    return flux


def grid(
    teff=(4000, 4500, 5000, 5500),
    logg=(1.5, 3.0, 4.5),
    fe_h=(-2.0, -1.0, 0.0),
    alpha_fe=(0.0, 0.4),
    without=(),
    wavelength=WAVELENGTH,
):
    """Every combination but the nodes in `without`. The defaults give 72, all within the paper's ranges."""
    nodes = np.array([node for node in product(teff, logg, fe_h, alpha_fe) if node not in without], float)
    flux = np.array([surface_flux(wavelength, *node) for node in nodes], "f4")
    labels = dict(zip(("teff", "logg", "fe_h", "alpha_fe"), nodes.T, strict=True))
    return {"wavelength_nm": wavelength, "flux": flux} | labels


def write_grid(path, **axes):
    np.savez(path, **grid(**axes))
    return path
