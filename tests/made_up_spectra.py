"""Toy spectra on the archive's grid: reddened black bodies with lines whose depths follow the labels."""

import numpy as np
from astropy.table import Table

WAVELENGTH = np.arange(336, 1021, 2.0)


def library(stars=600, hot=60, seed=0):
    rng = np.random.default_rng(seed)
    rows = stars + hot
    teff = np.concatenate([rng.uniform(4000, 6500, stars), rng.uniform(8000, 12000, hot)])
    logg, fe_h, alpha_fe = rng.uniform(1, 4.8, rows), rng.uniform(-2, 0.4, rows), rng.uniform(0, 0.4, rows)
    flux = WAVELENGTH**-5 / np.expm1(1.4388e7 / (WAVELENGTH * teff[:, None]))
    flux *= np.exp(-rng.uniform(0, 0.2, (rows, 1)) * 550 / WAVELENGTH)
    for centre, depth in {430: (fe_h + 2) / 8, 517: alpha_fe / 2, 590: logg / 20, 656: teff / 30000}.items():
        flux *= 1 - depth[:, None] * np.exp(-0.5 * ((WAVELENGTH - centre) / 8) ** 2)
    flux *= 10 ** rng.uniform(-17, -14, (rows, 1)) / flux.mean(axis=1, keepdims=True)
    error = 0.003 * flux
    ids = 2**61 + 1 + 2 * rng.choice(2**40, rows, replace=False)  # odd, so that a float would spoil them
    labels = {"teff": teff, "logg": logg, "fe_h": fe_h, "alpha_fe": alpha_fe}
    noisy = flux + error * rng.normal(size=flux.shape)
    return Table({"source_id": ids, "flux": noisy.astype("f4"), "flux_error": error.astype("f4")} | labels)


def write_library(path, stars=600, hot=60, seed=0):
    library(stars, hot, seed).write(path)
    return path
