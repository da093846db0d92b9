"""Where a model's inputs lie: at wavelengths, or for coefficients along their index."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gann_dist.report.planes import Span
from gann_dist.report.subject import Facts
from gann_dist.spectra.instrument import band_sizes


def rows_of(results: Facts, label: str, *kinds: str) -> list[Facts]:
    return [row for row in results["importance"] if row["label"] == label and row["kind"] in kinds]


def ranked(results: Facts, label: str, most: int) -> list[Facts]:
    """The bands, or without any the single inputs, whose permutation does most harm. None that does none."""
    rows = rows_of(results, label, "band") or rows_of(results, label, "sample", "continuum", "coefficient")
    return sorted((row for row in rows if row["importance"] > 0), key=lambda row: -row["importance"])[:most]


@dataclass(frozen=True)
class Inputs:
    """`places` is NaN for an internal sample outside its passband, and falls along BP's."""

    basis: str
    places: np.ndarray
    bp_size: int

    @classmethod
    def of(cls, results: Facts) -> Self:
        basis = results["model"]["basis"]
        if basis["name"] == "coefficients":
            return cls(
                basis["name"], np.arange(basis["size"], dtype=float), band_sizes()[basis["release"]][0]
            )
        samples = rows_of(results, results["model"]["targets"][0], "sample")
        return cls(basis["name"], np.array([row["wavelength"] for row in samples], float), len(samples) // 2)

    @property
    def axis_label(self) -> str:
        return "Coefficient (BP's, then RP's)" if self.basis == "coefficients" else "Wavelength (nm)"

    @property
    def arms(self) -> dict[str, range]:
        size = len(self.places)
        if self.basis == "calibrated":
            return {"": range(size)}
        return {"BP": range(self.bp_size), "RP": range(self.bp_size, size)}

    def curve(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With a gap between the arms, which a line must not join."""
        starts = [arm.start for arm in self.arms.values()][1:]
        return np.insert(self.places, starts, np.nan), np.insert(values.astype(float), starts, np.nan)

    def covered(self, row: Facts) -> dict[str, Span]:
        """The least and greatest place of a row's inputs, in each arm where it has any."""
        found = {}
        for name, arm in self.arms.items():
            own = self.places[max(arm.start, row["first"]) : min(arm.stop, row["last"] + 1)]
            if len(own := own[np.isfinite(own)]):
                found[name] = float(own.min()), float(own.max())
        return found

    def describe(self, row: Facts) -> str:
        unit = "" if self.basis == "coefficients" else " nm"
        named = "coefficient" if row["first"] == row["last"] else "coefficients"
        pieces = [
            f"{_range(*ends)}{unit} ({arm})".removesuffix(" ()") for arm, ends in self.covered(row).items()
        ]
        if not pieces:
            pieces = [f"samples {_range(row['first'], row['last'])} (outside the passbands)"]
        opening = "the continuum at " if row["kind"] == "continuum" else "" if unit else f"{named} "
        return opening + " with ".join(pieces)


def _range(low: float, high: float) -> str:
    return "–".join(dict.fromkeys((f"{low:.0f}", f"{high:.0f}")))
