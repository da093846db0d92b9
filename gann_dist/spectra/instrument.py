"""Gaia's releases, and the matrices that take their coefficients to samples."""

import threading
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gann_dist.errors import GannError
from gann_dist.spectra.basis import Basis

BANDS = ("bp", "rp")
PSEUDO_WAVELENGTHS = np.linspace(0, 60, 600)  # GaiaXPy's default
ROWS_IN_CACHE = 512  # spectra whose temporary arrays stay in the processor's cache

# First, last and step in nm. GaiaXPy takes two seconds to say the same, and is asked about later releases.
_GRIDS = {"DR3": (336, 1020, 2), "DR4": (336, 1020, 1)}


@cache
def band_sizes() -> dict[str, tuple[int, int]]:
    """Each release's number of coefficients in BP and in RP."""
    from gaiaxpy.core.generic_variables import n_params_dict  # constants only, so it loads at once

    return {release.upper(): (sizes["bp"], sizes["rp"]) for release, sizes in n_params_dict.items()}


@cache
def solution_releases() -> dict[int, str]:
    """The release of each known `solution_id`."""
    from gaiaxpy.core.generic_variables import release_solution_id

    return {int(each): release.upper() for release, ids in release_solution_id.items() for each in ids}


def band_slices(release: str) -> tuple[slice, slice]:
    """Where BP and RP lie among the coefficients."""
    bp, rp = band_sizes()[release]
    return slice(0, bp), slice(bp, bp + rp)


def wavelengths(release: str) -> np.ndarray:
    """The archive's grid for calibrated samples, in nm."""
    if release not in _GRIDS:
        return _sample(release, "calibrated")[1]
    first, last, step = _GRIDS[release]
    return np.arange(first, last + step, step, dtype=np.float64)


def release_basis(release: str, name: str) -> Basis:
    if release not in band_sizes():
        raise GannError(f"the installed GaiaXPy does not know Gaia {release}; upgrade it")
    if name == "coefficients":
        return Basis(name, release, sum(band_sizes()[release]))
    size = len(wavelengths(release)) if name == "calibrated" else len(BANDS) * len(PSEUDO_WAVELENGTHS)
    return Basis(name, release, size)


def converted_basis(source: Basis, name: str) -> Basis:
    """The basis that `conversion` leads to, or its refusal, without making the matrix."""
    if source.name == name:
        return source
    if source.name != "coefficients":
        wanted = name if name == "coefficients" else f"{name} samples"
        raise GannError(
            f"{source} cannot be turned into {wanted}, since only coefficients convert; "
            f"ingest XP_CONTINUOUS files without --sampled-errors, or use --basis {source.name}"
        )
    if source != (expected := release_basis(source.release, source.name)):
        raise GannError(f"{source} are not the archive's {expected}; ingest whole XP_CONTINUOUS spectra")
    return release_basis(source.release, name)


def conversion(source: Basis, name: str) -> tuple[Basis, np.ndarray | None]:
    """The basis called `name`, and the matrix for `converted = flux @ matrix`; None if none is needed."""
    target = converted_basis(source, name)
    return target, None if target == source else _sample(source.release, name)[0]


def convert(flux: np.ndarray, source: Basis, target: Basis) -> np.ndarray:
    matrix = conversion(source, target.name)[1]
    if matrix is None:
        return flux
    converted = np.empty((len(flux), target.size), np.float32)
    with threadpool_limits(1):
        for start in range(0, len(flux), ROWS_IN_CACHE):  # the product is in float64
            converted[start : start + ROWS_IN_CACHE] = flux[start : start + ROWS_IN_CACHE] @ matrix
    return converted


def sample_wavelengths(basis: Basis) -> np.ndarray:
    """In nm. NaN for coefficients, and for internal samples outside their band."""
    if basis.name != "internal":
        return wavelengths(basis.release) if basis.name == "calibrated" else np.full(basis.size, np.nan)
    import gaiaxpy

    found = np.full((len(BANDS), len(PSEUDO_WAVELENGTHS)), np.nan)
    for band, row in zip(BANDS, found, strict=True):
        low, high = sorted(gaiaxpy.pwl_range(band, basis.release))
        within = (low <= PSEUDO_WAVELENGTHS) & (high >= PSEUDO_WAVELENGTHS)
        row[within] = gaiaxpy.pwl_to_wl(band, PSEUDO_WAVELENGTHS[within], basis.release)
    return found.ravel()


def corrected(coefficients: np.ndarray, release: str) -> np.ndarray:
    """With the offsets that GaiaXPy adds to DR4 input.

    They depend on brightness, so no matrix can hold them, and they are added once, on the way in.
    """
    if release != "DR4":
        return coefficients
    from gaiaxpy.input_reader.input_correction import correct_coefficients

    result = coefficients.copy()
    for band, part in zip(BANDS, band_slices(release), strict=True):
        for row in np.flatnonzero(np.isfinite(coefficients[:, part]).all(axis=1)):
            result[row, part] = correct_coefficients(coefficients[row, part], _corrections()[band], band)
    return result


def calibrate(
    release: str, coefficients: np.ndarray, errors: np.ndarray, correlations: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Calibrated samples and their errors. A sample is NaN if it draws on a band that is missing.

    `correlations` holds each band's strict lower triangles, row by row.
    """
    matrix = _sample(release, "calibrated")[0]
    flux, variance = np.zeros((2, len(coefficients), matrix.shape[1]))
    for part, correlation in zip(band_slices(release), correlations, strict=True):
        reached = matrix[part].any(axis=0)
        design, error = matrix[part][:, reached], errors[:, part].astype(np.float64)
        row, column = np.tril_indices(len(design), -1)
        covariance = correlation * error[:, row] * error[:, column]
        flux[:, reached] += coefficients[:, part] @ design
        variance[:, reached] += error**2 @ design**2 + covariance @ (2 * design[row] * design[column])
    return flux, np.sqrt(np.where(variance >= 0, variance, np.nan))


@cache
def _corrections() -> dict[str, Any]:
    from gaiaxpy.input_reader.input_correction import prepare_corrections

    return prepare_corrections()


@cache
def _sample(release: str, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and its grid: the spectra of made-up stars that each have one coefficient of 1."""
    import gaiaxpy
    import pandas as pd
    from tqdm import tqdm

    # GaiaXPy's progress bars would make a semaphore, which Python reports as leaked when a worker is stopped.
    tqdm.set_lock(threading.RLock())
    count = sum(band_sizes()[release])
    solution = next(each for each, owner in solution_releases().items() if owner == release)
    stars: dict[str, Any] = {"source_id": np.arange(1, count + 1), "solution_id": solution}
    for band, part in zip(BANDS, band_slices(release), strict=True):
        size = part.stop - part.start
        stars |= {
            f"{band}_n_parameters": size,
            f"{band}_standard_deviation": 1.0,
            f"{band}_coefficients": list(np.eye(count)[:, part]),
            f"{band}_coefficient_errors": [np.ones(size)] * count,
            f"{band}_coefficient_correlations": [np.zeros(size * (size - 1) // 2)] * count,
        }
    # Anything but a DataFrame or a path would be sent to the archive as a query.
    frame, options = (
        pd.DataFrame(stars),
        {"save_file": False, "disable_info": True, "input_correction": False},
    )
    if name == "calibrated":
        spectra, grid = gaiaxpy.calibrate(frame, **options)
        matrix = np.stack(list(spectra["flux"]))
    else:
        spectra, grid = gaiaxpy.convert(frame, sampling=PSEUDO_WAVELENGTHS.copy(), **options)
        matrix = np.hstack([np.stack(list(spectra["flux"][spectra["xp"] == band.upper()])) for band in BANDS])
    matrix = matrix.astype(np.float64)
    matrix.flags.writeable = False  # every caller in the process shares it
    return matrix, np.asarray(grid, np.float64)
