"""The first pass over a snapshot: which rows are kept, the galaxy's frame, and its circular orbits."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import SLAB_ROWS, spans
from gann_dist.runtime.output import SCRATCH
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.stars.circularity import CircularOrbits
from gann_dist.stars.frame import Frame, moments
from gann_dist.stars.settings import HaloSettings
from gann_dist.stars.snapshot import Snapshot

PIECE_ROWS = 16 * SLAB_ROWS  # small enough for a piece's arrays to stay in the processor's cache
_POTENTIAL_SAMPLES = 400_000


def radius_and_kept(rows: dict[str, np.ndarray], limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Both passes decide here, so that they cannot disagree about a star at the edge."""
    x, y, z = rows["offset"].T
    radius = np.sqrt(x * x + y * y + z * z)
    return radius, (rows["born"] > 0) & (radius < limit)


def survey_block(snapshot: Snapshot, settings: HaloSettings, start: int, stop: int, files: Files) -> None:
    pieces = [
        _survey_piece(snapshot, settings, start + first, start + end)
        for first, end in spans(stop - start, PIECE_ROWS)
    ]
    arrays = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    files.write_arrays(f"{SCRATCH}/survey-{start}.npz", arrays)


def _survey_piece(snapshot: Snapshot, settings: HaloSettings, start: int, stop: int) -> dict[str, np.ndarray]:
    rows = snapshot.read(start, stop, "offset", "born", "velocity", "mass", "potential")
    radius, kept = radius_and_kept(rows, settings.aperture * snapshot.halo.r200)
    subhalo, star = snapshot.halo.subhalo(start, stop), rows["born"] > 0
    slabs = np.arange(0, stop - start, SLAB_ROWS)

    # A satellite passing near the centre would tilt the spin, and its own well would dent the potential.
    host = star & (subhalo <= 0)
    central = host & (radius < settings.frame_radius * snapshot.halo.r200)
    terms = moments(rows["offset"], rows["velocity"], rows["mass"])
    terms[:, ~central] = 0
    stride = 1 + snapshot.rows // _POTENTIAL_SAMPLES
    sample = np.arange(-start % stride, stop - start, stride)
    sample = sample[
        host[sample] & np.isfinite(rows["potential"][sample]) & (radius[sample] < 2 * snapshot.halo.r200)
    ]
    satellite = star & (subhalo > 0)
    ranks, member = np.unique(subhalo[satellite], return_inverse=True)
    return {
        "kept": np.add.reduceat(kept, slabs, dtype=np.int64),
        "wind": np.array([np.count_nonzero(~star)]),
        "moments": np.add.reduceat(terms, slabs, axis=1).T,
        "offset": rows["offset"][sample],
        "potential": rows["potential"][sample],
        "satellite": ranks,
        # Whole solar masses add exactly, in any order.
        "satellite_mass": np.bincount(member, np.rint(rows["mass"][satellite]), len(ranks)),
    }


@dataclass(frozen=True)
class Galaxy:
    """What the second pass needs to know of the whole."""

    frame: Frame
    orbits: CircularOrbits

    @classmethod
    def read(cls, receipt: Receipt) -> "Galaxy":
        found = receipt.arrays(f"{SCRATCH}/galaxy.npz")
        return cls(
            Frame(found["bulk"], found["spin"]), CircularOrbits(found["energy"], found["angular_momentum"])
        )


def measure_galaxy(files: Files, surveys: list[Receipt]) -> dict[str, Any]:
    blocks = [survey.arrays(*survey.files) for survey in surveys]
    whole = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    frame = Frame.from_moments(np.array([math.fsum(terms) for terms in whole["moments"].T]))
    if len(whole["potential"]) < 2 or np.ptp(whole["potential"]) == 0:
        raise GannError("the stars' Potential is constant or not finite, so circularity cannot be found")
    orbits = CircularOrbits.from_particles(frame.position(whole["offset"]), whole["potential"])
    arrays = {"bulk": frame.bulk_velocity, "spin": frame.spin_axis} | vars(orbits)
    files.write_arrays(f"{SCRATCH}/galaxy.npz", arrays)
    masses: Counter[int] = Counter()
    for rank, mass in zip(whole["satellite"].tolist(), whole["satellite_mass"].tolist(), strict=True):
        masses[rank] += mass
    return {
        "kept": whole["kept"].tolist(),
        "wind": int(whole["wind"].sum()),
        "bulk_velocity": frame.bulk_velocity.tolist(),
        "spin_axis": frame.spin_axis.tolist(),
        "satellite_masses": masses,
    }
