"""Measurement errors, carried to the spread of a star's score."""

from collections.abc import Iterator, Sequence

import numpy as np

from gann_dist.runtime.blocks import Columns, Layout

_DRAWS_PER_SEED = 8


def error_variables(layout: Layout, features: Sequence[str]) -> list[str]:
    return [f"{name}_error" for name in features if f"{name}_error" in layout.variables]


def redrawn(stars: Columns, seed: int) -> Iterator[Columns]:
    """The stars moved within their errors. Each seed takes the next points of one Sobol sequence."""
    from scipy.special import ndtri
    from scipy.stats.qmc import Sobol

    names = [name for name in stars if f"{name}_error" in stars]
    points = Sobol(len(names), rng=0).random_base2(13).reshape(-1, _DRAWS_PER_SEED, len(names))[seed]
    for point in ndtri(points).astype(np.float32):
        moved = {
            name: stars[name] + sigmas * np.nan_to_num(stars[f"{name}_error"])
            for name, sigmas in zip(names, point, strict=True)
        }
        yield stars | moved | ({"age": np.maximum(moved["age"], 0)} if "age" in moved else {})
