"""From a store's variables to a network's inputs."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.store import Store
from gann_dist.stars.schema import DEX

_AGE_UNIT_GYR = 13.8
_GREATEST_RATIO = 1000.0  # the GANN author's cap


def network_inputs(columns: Mapping[str, np.ndarray], features: Sequence[str]) -> np.ndarray:
    """Shape (stars, features). As in the paper, abundances are linear ratios and not dex."""
    inputs = np.empty((len(features), len(columns[features[0]])), np.float32)
    for row, name in zip(inputs, features, strict=True):
        row[:] = columns[name]
        if name in DEX:
            with np.errstate(over="ignore"):
                np.exp(row * np.float32(np.log(10)), out=row)
        elif name == "age":
            row /= _AGE_UNIT_GYR
    return inputs.T


def is_complete(columns: Mapping[str, np.ndarray], features: Sequence[str]) -> np.ndarray:
    return np.logical_and.reduce([np.isfinite(columns[name]) for name in features])


def is_trainable(columns: Mapping[str, np.ndarray], features: Sequence[str]) -> np.ndarray:
    """A star with next to no iron has ratios so large that it would set the inputs' scale alone."""
    bounded = [columns[name] <= np.log10(_GREATEST_RATIO) for name in features if name in DEX]
    return np.logical_and.reduce([is_complete(columns, features), *bounded])


def require(store: Store, names: Iterable[str], remedy: str, *, numeric: bool = True) -> None:
    variables = store.layout.variables
    for name in names:
        if name not in variables:
            raise GannError(f"{store.label} has no {name}, only {', '.join(variables)}; {remedy}")
        if variables[name].across or (numeric and variables[name].dtype == "str"):
            raise GannError(f"{name} in {store.label} is not one number a star; {remedy}")
