"""The spectra that the paper's Figures 1 to 3 and 6 show, or the nearest that a grid and a survey have."""

import numpy as np

from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.store import Store
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.features import normalise
from gann_dist.spectra.instrument import convert, converted_basis, sample_wavelengths
from gann_dist.spectra.noise import nearest
from gann_dist.spectra.schema import LABELS

# Teff, log g, [Fe/H] and [alpha/Fe].
TYPICAL = {"giant": (4750, 2.0, 0, 0), "dwarf": (5250, 4.0, 0, 0), "cool dwarf": (3700, 4.5, 0, 0)}
OBSERVED = (4324, 1.95, 0.018, 0.0016)
_STEPS = np.array([100, 0.25, 0.1, 0.05])  # that count alike


def grid_examples(grid: Store) -> Columns:
    """A row of `nodes` is Teff, log g and a count. `pairs` is (TYPICAL, alpha-poor and -rich, sample)."""
    models = _read(grid, *LABELS, "a0")
    nodes, counts = np.unique(models[:, :2], axis=0, return_counts=True)
    found = {"nodes": np.column_stack([nodes, counts]), "wavelength": sample_wavelengths(_calibrated(grid))}
    clear, alphas = models[:, 4] == models[:, 4].min(), np.unique(models[:, 3])[[0, -1]]
    poor, rich = (np.flatnonzero(clear & (models[:, 3] == alpha)) for alpha in alphas)
    partner = {tuple(models[row, :3]): row for row in rich if alphas[1] > alphas[0]}
    if len(poor := poor[[tuple(models[row, :3]) in partner for row in poor]]):
        chosen = poor[_nearest(np.array(list(TYPICAL.values())), models[poor, :4])]
        rows = np.array([[row, partner[tuple(models[row, :3])]] for row in chosen])
        # A pair shares one scale, so that the ratio of its fluxes stands.
        pairs = _spectra(grid, rows.ravel()).reshape(len(rows), -1)
        found |= {"pairs": normalise(pairs).reshape(*rows.shape, -1), "pair_labels": models[rows, :4]}
    return found


def observed_example(grid: Store, observed: Store, tested: Columns) -> Columns:
    """One of the `tested` stars, and the model most like it at every extinction."""
    labels = np.column_stack([tested.get(f"{name}_label", np.nan * tested["flag"]) for name in LABELS])
    known = np.flatnonzero(np.isfinite(labels).all(axis=1))
    if not len(known):
        return {}
    star = known[_nearest(np.array([OBSERVED]), labels[known])[0]]
    ids = np.concatenate([block.read("source_id")["source_id"] for block in observed.blocks()])
    flux = _spectra(observed, np.flatnonzero(ids == tested["source_id"][star]))
    models = _read(grid, *LABELS, "a0")
    model = models[_nearest(labels[[star]], models[:, :4])[0], :4]
    rows = np.flatnonzero((models[:, :4] == model).all(axis=1))
    return {
        "star": normalise(flux[np.isfinite(flux).all(axis=1)])[0],
        "star_id": tested["source_id"][star],
        "star_labels": labels[star],
        "star_wavelength": sample_wavelengths(_calibrated(observed)),
        "models": normalise(_spectra(grid, rows)),
        "model_labels": model,
        "model_a0": models[rows, 4],
    }


def _nearest(wanted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return nearest(wanted, labels, np.broadcast_to(_STEPS, labels.shape))[0]


def _read(store: Store, *names: str) -> np.ndarray:
    return np.concatenate([np.column_stack(list(block.read(*names).values())) for block in store.blocks()])


def _calibrated(store: Store) -> Basis:
    return converted_basis(Basis.of(store.facts["attrs"]), "calibrated")


def _spectra(store: Store, rows: np.ndarray) -> np.ndarray:
    blocks, (block, within) = store.blocks(), np.divmod(rows, store.layout.block_rows)
    flux = {index: blocks[index].read("flux")["flux"] for index in set(block)}
    stored = np.array([flux[index][row] for index, row in zip(block, within, strict=True)])
    return convert(stored, Basis.of(store.facts["attrs"]), _calibrated(store))
