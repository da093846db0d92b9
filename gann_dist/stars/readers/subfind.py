"""SUBFIND's group catalogue: where the halo is, and which rows each subhalo holds."""

import numpy as np
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.files import public
from gann_dist.stars.readers.gadget import Header, Table
from gann_dist.stars.snapshot import Halo

STARS = 4
_PLAUSIBLE_R200_KPC = (3, 5000)


def read_halo(files: list[UPath], group: int, kpc: float, snapshot: Header, star_rows: int) -> Halo:
    """`kpc` is the length unit. Subhalos of other groups are ranked after the chosen group's own."""
    folder, header = public(files[0].parent), Header.read(files[0])
    groups = _read_all(files, "Group", ["GroupLenType", "GroupNsubs", "Group_R_Crit200"])
    subhalos = _read_all(files, "Subhalo", ["SubhaloLenType", "SubhaloPos"])
    counts = groups["GroupNsubs"].astype(np.int64)
    if group >= len(counts) or counts[group] == 0:
        raise GannError(
            f"{folder} has no galaxy in group {group} of its {len(counts)}; choose another --group"
        )
    group_rows = groups["GroupLenType"][:, STARS].astype(np.int64)
    lengths = subhalos["SubhaloLenType"][:, STARS].astype(np.int64)
    if counts.sum() != len(lengths) or len(counts) != header.number("Ngroups_Total", len(counts)):
        raise GannError(f"{folder} lacks some of its groups or subhalos; copy the whole catalogue again")
    now = snapshot.number("Time")
    if group_rows.sum() > star_rows or abs(header.number("Time", now) - now) > 1e-4:
        raise GannError(f"{folder} is not this snapshot's group catalogue; give the right one with --groups")
    r200 = float(groups["Group_R_Crit200"][group]) * kpc
    if not _PLAUSIBLE_R200_KPC[0] < r200 < _PLAUSIBLE_R200_KPC[1]:
        raise GannError(
            f"{folder} gives R200 = {r200:.4g} kpc; check --group and the header's UnitLength_in_cm"
        )

    # Each group's unbound particles follow its last subhalo, so offsets restart with every group.
    first = np.cumsum(counts) - counts
    parent = np.repeat(np.arange(len(counts)), counts)
    before = np.cumsum(lengths) - lengths
    starts = (np.cumsum(group_rows) - group_rows)[parent] + before - before[first[parent]]
    ranks = np.argsort(np.argsort(parent != group, kind="stable"))
    starry = lengths > 0
    edges = np.column_stack([starts, starts + lengths])[starry].ravel()
    ranks = np.column_stack([ranks, np.full_like(ranks, -1)])[starry].ravel()
    centre = subhalos["SubhaloPos"][first[group]].astype(np.float64)
    return Halo(centre, r200, np.append(0, edges), np.append(-1, ranks).astype(np.int32))


def _read_all(files: list[UPath], group: str, fields: list[str]) -> dict[str, np.ndarray]:
    table = Table.scan(files, group, fields)
    if table.rows == 0:
        raise GannError(f"{public(files[0])} has no {group} rows; give a SUBFIND catalogue with --groups")
    return table.read(0, table.rows, fields)
