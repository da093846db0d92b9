"""A model's estimates when a group of its inputs is taken from other stars."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gann_dist.runtime.blocks import spans
from gann_dist.spectra import features
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.features import Arrays
from gann_dist.spectra.learners import LEARNERS

_ROWS_AT_ONCE = 32_768


@dataclass(frozen=True)
class Permuter:
    """`places` gives the sample at which each input lies: first one for each sample, then any others.

    `changes` takes the model's parts and scaling, its basis, each input's group, and normalised spectra:
    the stars' own, and their donors' (repeats, stars, samples). It gives the change in the sum of the
    members' estimates (stars, groups, repeats, labels).
    """

    places: Callable[[Basis], np.ndarray]
    changes: Callable[[list[Arrays], Arrays, Basis, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _forest_changes(
    parts: list[Arrays], _: Arrays, basis: Basis, groups: np.ndarray, shape: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    from gann_dist.models.forest.trees import permuted_changes

    given = [features.forest_features(each, basis) for each in donors]
    return permuted_changes(parts, features.forest_features(shape, basis), np.stack(given, axis=2), groups)


def _network_changes(
    parts: list[Arrays],
    fitted: Arrays,
    basis: Basis,
    groups: np.ndarray,
    shape: np.ndarray,
    donors: np.ndarray,
) -> np.ndarray:
    """A network's inputs have no wavelength, so it is the spectrum that takes the donor's line depths."""
    swapped, whitened = features.with_lines_of(donors, shape, basis), features.components(shape, fitted)
    shift, sums = features.soften(swapped) - features.soften(shape), []
    for start, stop in spans(groups.max() + 1, max(1, _ROWS_AT_ONCE // swapped[..., 0].size)):
        chosen = [groups == group for group in range(start, stop)]
        moved = np.array([whitened + shift[..., own] @ fitted["whitening"][own] for own in chosen])
        sums.append(_network_sum(parts, moved))
    return (np.concatenate(sums) - _network_sum(parts, whitened)).transpose(2, 0, 1, 3)


def _network_sum(parts: list[Arrays], whitened: np.ndarray) -> np.ndarray:
    inputs = features.network_features(whitened.reshape(-1, whitened.shape[-1]))
    total = np.sum([LEARNERS["network"].sums(part, inputs)[0] for part in parts], axis=0)
    return total.reshape(*whitened.shape[:-1], -1)


PERMUTERS = {
    "extra-trees": Permuter(
        lambda basis: np.concatenate([np.arange(basis.size), features.broad_bands(basis)]), _forest_changes
    ),
    "network": Permuter(lambda basis: np.arange(basis.size), _network_changes),
}
