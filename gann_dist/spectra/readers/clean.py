"""From a reader's batch to the store's columns: one release, exact ids, and gaps made plain."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.files import public
from gann_dist.spectra import instrument
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.readers.batch import CONTINUOUS, CORRELATIONS, ERRORS, Batch
from gann_dist.stars.catalogue.identity import Rounded, parse_ids
from gann_dist.stars.schema import MISSING_INPUT

BRIGHTEST = 1e-8  # W m-2 nm-1; no star comes near it
# Calibration sharpens a spectrum, and so adds noise that cancels between neighbouring samples. On real
# stars the S/N of the coefficients is 2.6 to 3.5 times that of as many samples taken as independent.
SHARPENING = 3.2


@dataclass
class Cleaner:
    """Takes the batches of one file, and remembers what they must share."""

    path: UPath
    sampled_errors: bool
    basis: Basis | None = None
    blanked: Counter[str] = field(default_factory=Counter)
    notes: set[str] = field(default_factory=set)

    def columns(self, batch: Batch) -> Columns:
        ids, continuous = self._ids(batch.ids), CONTINUOUS[0] in batch.arrays
        release = self._release(batch, continuous)
        with np.errstate(all="ignore"):
            flux, error, snr = (self._continuous if continuous else self._sampled)(batch, release)
            flux, error = flux.astype(np.float32), error.astype(np.float32)
        name = "coefficients" if continuous and not self.sampled_errors else "calibrated"
        self.basis = instrument.release_basis(release, name)
        return batch.labels | {
            "source_id": ids,
            "flux": flux,
            "flux_error": error,
            "flag": np.where(np.isfinite(flux).all(axis=1), 0, MISSING_INPUT).astype(np.int16),
            "snr": snr.astype(np.float32),
        }

    def _fault(self, text: str) -> GannError:
        return GannError(f"{public(self.path)}: {text}")

    def _ids(self, values: np.ndarray) -> np.ndarray:
        """Zero where a row has none."""
        try:
            found = parse_ids(values)
        except Rounded:
            raise self._fault(
                "the source ids have been rounded by a float or a spreadsheet, and now name other stars; "
                "export them again as integers or text"
            ) from None
        if found is None:
            raise self._fault(
                "the source ids are not integers; give Gaia's own, in a column called source_id"
            )
        return np.where(found[1], np.maximum(found[0], 0), 0)

    def _release(self, batch: Batch, continuous: bool) -> str:
        """By `solution_id` where it is a known one, and by the lengths of the arrays, which must agree."""
        arrays = [batch.arrays[name] for name in (CONTINUOUS if continuous else ("flux",))]
        sizes = {
            release: bands if continuous else (len(instrument.wavelengths(release)),)
            for release, bands in instrument.band_sizes().items()
        }
        named = self._named_releases(batch.solution_ids) | ({self.basis.release} if self.basis else set())
        widths = [values.shape[1] for values in arrays]
        fitting = [r for r in sizes if all(w in (0, n) for w, n in zip(widths, sizes[r], strict=True))]
        if not fitting:
            what = "BP and RP coefficients" if continuous else "samples"
            known = ", ".join(f"{release} has {' + '.join(map(str, sizes[release]))}" for release in sizes)
            raise self._fault(
                f"the spectra have {' + '.join(map(str, widths))} {what}, but {known}; "
                "give them whole, as the archive does"
            )
        release = next((each for each in fitting if each in named), fitting[0])
        mixed = named | {release}
        for band, values in enumerate(arrays):
            # A shorter row has been padded.
            present = ~np.isnan(values)
            lengths = {int(row.sum()) for row in present[~present.all(axis=1)] if row[: row.sum()].all()}
            mixed |= {r for r in sizes if sizes[r][band] in lengths}
        if len(mixed) > 1:
            raise self._fault(
                f"it mixes {' and '.join(sorted(mixed))} spectra, by their solution_id or their length; "
                "ingest each release into a store of its own"
            )
        if len(fitting) > 1 and not named:
            self.notes.add(f"nothing tells the release of {self.path.name}, and {release} is assumed")
        return release

    def _named_releases(self, solution_ids: np.ndarray | None) -> set[str]:
        known = {str(each): release for each, release in instrument.solution_releases().items()}
        given = set() if solution_ids is None else {str(each) for each in np.unique(solution_ids)}
        if given - known.keys() - {"0", ""}:
            self.notes.add("a solution_id is not one of XP's, so the arrays' lengths tell the release")
        return {known[each] for each in given & known.keys()}

    def _array(self, batch: Batch, name: str, width: int) -> np.ndarray:
        values = batch.arrays.get(name)
        if values is None or not values.shape[1]:
            return np.full((len(batch.ids), width), np.nan)
        if values.shape[1] != width:
            raise self._fault(f"{name} has {values.shape[1]} numbers a star, not {width}; export it again")
        return np.where(np.isfinite(values), values, np.nan)

    def _errors(self, batch: Batch, name: str, flux: np.ndarray) -> np.ndarray:
        # The archive's are float32, and its text must give what its binary formats do.
        error = self._array(batch, name, flux.shape[1]).astype(np.float32).astype(np.float64)
        self.blanked["an error is not positive"] += int(((error <= 0) & ~np.isnan(flux)).any(axis=1).sum())
        return np.where((error > 0) & ~np.isnan(flux), error, np.nan)

    def _continuous(self, batch: Batch, release: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sizes = instrument.band_sizes()[release]
        bands = [self._array(batch, name, size) for name, size in zip(CONTINUOUS, sizes, strict=True)]
        for values in bands:
            # Part of a band is no spectrum, and a band of zeros is a filler.
            lacking = np.isnan(values).any(axis=1) | ~values.any(axis=1)
            self.blanked["a band is incomplete or all zeros"] += int(
                (~np.isnan(values[lacking])).any(axis=1).sum()
            )
            values[lacking] = np.nan
        error = np.hstack([self._errors(batch, name, band) for name, band in zip(ERRORS, bands, strict=True)])
        flux = instrument.corrected(np.hstack(bands), release)
        snr = signal_to_noise(flux, error)
        if self.sampled_errors:
            if absent := [name for name in (*ERRORS, *CORRELATIONS) if name not in batch.arrays]:
                raise self._fault(
                    f"sampled errors need {absent[0]}, which it lacks; leave out --sampled-errors"
                )
            correlations = [
                self._array(batch, name, size * (size - 1) // 2).astype(np.float32)
                for name, size in zip(CORRELATIONS, sizes, strict=True)
            ]
            flux, error = instrument.calibrate(release, flux, error, correlations)
        return flux, error, snr

    def _sampled(self, batch: Batch, release: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        grid = instrument.wavelengths(release)
        if "wavelength" in batch.arrays and not np.allclose(
            self._array(batch, "wavelength", len(grid)), grid
        ):
            raise self._fault(
                f"the wavelengths are not the archive's {grid[0]:g}, {grid[1]:g} ... {grid[-1]:g} nm; "
                "ingest the XP_CONTINUOUS coefficients instead"
            )
        flux = self._array(batch, "flux", len(grid)).astype(np.float32)
        filler = ~flux.any(axis=1)
        self.blanked["the flux is all zeros"] += int(filler.sum())
        flux[filler] = np.nan
        if (np.abs(flux) > BRIGHTEST).any():
            self.notes.add("some fluxes are too large to be in W m-2 nm-1, and are stored as they came")
        error = self._errors(batch, "flux_error", flux)
        independent = sum(instrument.band_sizes()[release]) / len(grid)
        return flux, error, signal_to_noise(flux, error) * SHARPENING * np.sqrt(independent)


def signal_to_noise(flux: np.ndarray, error: np.ndarray) -> np.ndarray:
    """That of the best weighted sum over both bands, were the errors independent. NaN with no errors."""
    ratio = flux / error
    return np.where(np.isnan(ratio).all(axis=1), np.nan, np.sqrt(np.nansum(ratio**2, axis=1)))
