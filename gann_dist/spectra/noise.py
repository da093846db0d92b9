"""Give model spectra the noise of the observed stars that are most like them (Gavel et al. 2021, eq. 3)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Block, Columns, spans
from gann_dist.runtime.jobs import Step, reduce_steps
from gann_dist.runtime.store import Store
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.cuts import first_failure, label_cuts
from gann_dist.spectra.features import brightness
from gann_dist.spectra.instrument import conversion, convert, release_basis
from gann_dist.spectra.schema import LABELS, VARIABLES
from gann_dist.spectra.settings import CutSettings
from gann_dist.stars.draws import take

_ERRORS = tuple(f"{name}_error" for name in LABELS)
_ATMOSPHERES_AT_ONCE = 64


@dataclass(frozen=True)
class Noise:
    """Row n of `errors` is for atmosphere n: an observed star's, on `basis`, over that star's brightness."""

    basis: Basis
    errors: np.ndarray

    def draw(self, stars: Columns, flux: np.ndarray, stored: Basis, basis: Basis, seed: int) -> np.ndarray:
        """Noise on `basis`, for spectra whose `flux` is on `stored`."""
        mixing = conversion(release_basis(self.basis.release, "coefficients"), self.basis.name)[1]
        size = self.basis.size if mixing is None else len(mixing)
        streams = (np.random.default_rng([seed, int(each)]) for each in stars["source_id"])
        unit = np.array([each.standard_normal(size) for each in streams]).reshape(-1, size)
        if mixing is not None:
            # Samples outnumber coefficients, so independent noise in each would smooth away too easily.
            with threadpool_limits(1):
                unit = unit @ (mixing / np.linalg.norm(mixing, axis=0))
        sigma = self.errors[stars["atmosphere"]] * brightness(convert(flux, stored, self.basis))
        return convert((unit * sigma).astype(np.float32), self.basis, basis)


def check_noise(grid: Store, observed: Store, basis: Basis) -> None:
    theirs = Basis.of(observed.facts["attrs"])
    if not is_synthetic(grid):
        raise GannError(f"the spectra of {grid.label} have noise of their own; leave out --noise-from")
    if is_synthetic(observed):
        raise GannError(f"{observed.label} holds model spectra; give --noise-from observed ones")
    if absent := [name for name in (*LABELS, *_ERRORS) if name not in observed.layout.variables]:
        raise GannError(
            f"{observed.label} has no {', '.join(absent)}, by which the nearest star is found; "
            "ingest it with --labels that have errors"
        )
    if theirs.release != basis.release or theirs.name not in ("coefficients", basis.name):
        raise GannError(
            f"the errors of {observed.label} are of {theirs}, and the model takes {basis}; "
            f"give --noise-from {basis.release} XP_CONTINUOUS spectra, or use a model of its basis"
        )


def is_synthetic(store: Store) -> bool:
    return bool(store.facts["attrs"].get("synthetic"))


def plan_noise(grid: Store, observed: Store, cuts: CutSettings) -> Step:
    atmospheres = Step(_join, [[Step(partial(_atmospheres, block)) for block in grid.blocks()]])
    found = [Step(partial(_search, block, cuts), [atmospheres]) for block in observed.blocks()]
    basis = Basis.of(observed.facts["attrs"])
    return Step(partial(_as_noise, observed.label, basis), [reduce_steps(_closest, found)])


def nearest(wanted: np.ndarray, labels: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `wanted`, the first of the stars that are fewest of their own errors away; and d²."""
    rows, distances = np.empty(len(wanted), np.intp), np.empty(len(wanted))
    for start, stop in spans(len(wanted), _ATMOSPHERES_AT_ONCE):
        squares = np.zeros((stop - start, len(labels)))
        for own, theirs, error in zip(wanted[start:stop].T, labels.T, errors.T, strict=True):
            squares += ((own[:, None] - theirs) / error) ** 2
        rows[start:stop], distances[start:stop] = squares.argmin(axis=1), squares.min(axis=1)
    return rows, distances


def _atmospheres(block: Block) -> Columns:
    stars = block.read("atmosphere", *LABELS)
    return take(stars, np.unique(stars["atmosphere"], return_index=True)[1])


def _join(blocks: list[Columns]) -> np.ndarray:
    first = np.unique(np.concatenate([each["atmosphere"] for each in blocks]), return_index=True)[1]
    return np.concatenate([_stacked(each, LABELS) for each in blocks])[first]


def _stacked(stars: Columns, names: tuple[str, ...]) -> np.ndarray:
    return np.column_stack([stars[name] for name in names]).astype(np.float64)


def _search(block: Block, settings: CutSettings, atmospheres: np.ndarray) -> Columns | None:
    stars = block.read("flux", "flux_error", *(name for name in VARIABLES if name in block.layout.variables))
    cuts = label_cuts(settings, LABELS)
    usable = (first_failure(cuts, stars) == len(cuts)) & (_stacked(stars, _ERRORS) > 0).all(axis=1)
    with np.errstate(all="ignore"):
        errors = (stars["flux_error"] / brightness(stars["flux"])).astype(np.float32)
    rows = np.flatnonzero(usable & np.isfinite(errors).all(axis=1) & errors.any(axis=1))
    if not len(rows):
        return None
    chosen, distance = nearest(atmospheres, _stacked(stars, LABELS)[rows], _stacked(stars, _ERRORS)[rows])
    return {"distance": distance, "errors": errors[rows[chosen]]}


def _closest(blocks: list[Columns | None]) -> Columns | None:
    found = [each for each in blocks if each]
    if not found:
        return None
    best = np.argmin([each["distance"] for each in found], axis=0)
    return {name: np.array([each[name] for each in found])[best, np.arange(len(best))] for name in found[0]}


def _as_noise(label: str, basis: Basis, found: Columns | None) -> Noise:
    if not found:
        raise GannError(
            f"no star of {label} passes the cuts with errors of its flux and of all four labels; "
            "give --noise-from other spectra, or loosen --cuts"
        )
    return Noise(basis, found["errors"])
