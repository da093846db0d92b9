"""What a snapshot reader provides: a small description from which any task can read its own rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from upath import UPath

from gann_dist.stars.cosmology import Cosmology

# A truth record. `accreted` is 1 or 0, and `source` is -1 where there is none.
LABEL = np.dtype([("id", "i8"), ("source", "i4"), ("accreted", "i4")])


@dataclass(frozen=True)
class Halo:
    """The chosen group. Rows from `edges[i]` up to the next edge belong to subhalo `ranks[i]`."""

    centre: np.ndarray  # in the snapshot's own units
    r200: float  # kpc
    edges: np.ndarray
    ranks: np.ndarray

    def subhalo(self, start: int, stop: int) -> np.ndarray:
        return np.repeat(self.ranks, np.diff(np.clip(self.edges, start, stop), append=stop))


@dataclass(frozen=True)
class Truth:
    """Labels as segments of (rows, reader of `LABEL` records), and sources' peak stellar masses in Msun."""

    segments: Sequence[tuple[int, Callable[[], np.ndarray]]]
    peak_masses: Callable[[np.ndarray], np.ndarray] | None
    files: list[UPath]


@dataclass(frozen=True)
class Snapshot:
    """`read(start, stop, *fields)` gives physical values of star and wind rows, in the box's axes.

    The fields are `id`, `offset` (kpc from the halo's centre), `velocity` (km/s), `mass` (Msun),
    `potential` (km2/s2), `born` (scale factor; not positive for wind) and `metals` (a column for each of
    `elements`).
    """

    rows: int
    read: Callable[..., dict[str, np.ndarray]]
    elements: tuple[str, ...]
    scale_factor: float
    cosmology: Cosmology
    halo: Halo
    files: list[UPath]
    attrs: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
