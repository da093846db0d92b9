"""The truth labels: lists of stars by birth interval, and the merger tree that their sources point into."""

from math import ceil
from pathlib import Path

import h5py
import numpy as np

from gann_dist.stars.mock.cosmology import birth_scale_factor
from gann_dist.stars.mock.galaxy import Galaxy
from gann_dist.stars.mock.groups import subhalo_homes, subhalo_table
from gann_dist.stars.mock.particles import MASS_UNIT, star_ids

LAST_SNAPSHOT = 127
# Twelve snapshots span all of star formation, which spares a small mock a hundred near-empty files.
SNAPSHOTS = range(116, LAST_SNAPSHOT + 1)
_LOOKBACK_GYR = np.concatenate(
    [np.linspace(13.8, 13.75, SNAPSHOTS.start), np.linspace(13.75, 0, len(SNAPSHOTS) + 1)[1:]]
)
_BLOCK_ROWS = 1_000_000
_BRANCH = 3  # tree rows for each source: as last seen, at its peak mass, and at its root


def write_list(galaxy: Galaxy, snapshot: int, path: Path) -> None:
    """The stars born since the snapshot before this one."""
    young, old = _LOOKBACK_GYR[snapshot], _LOOKBACK_GYR[snapshot - 1]
    lists: dict[str, list[tuple[range, dict[str, np.generic]]]] = {"Insitu": [], "Exsitu": []}
    for population, start, count in zip(galaxy.populations, galaxy.starts, galaxy.counts, strict=False):
        first, stop = (start + ceil(count * population.ages.share_younger(age) - 0.5) for age in (young, old))
        if population.wind or first == stop:
            continue
        if population.accreted and population.source is not None:
            lists["Exsitu"].append((range(first, stop), _origin(galaxy, population.source)))
        else:
            lists["Insitu"].append((range(first, stop), {}))

    sizes = {name: sum(len(serials) for serials, _ in runs) for name, runs in lists.items()}
    with h5py.File(path, "w") as file:
        file.create_group("Header").attrs.update(n_ins=sizes["Insitu"], n_acc=sizes["Exsitu"])
        for name, runs in lists.items():
            if runs:
                _fill(file.create_group(name), sizes[name], runs)


def _fill(group: h5py.Group, size: int, runs: list[tuple[range, dict[str, np.generic]]]) -> None:
    ids = group.create_dataset("ParticleIDs", (size,), np.uint64)
    columns = {name: group.create_dataset(name, (size,), value.dtype) for name, value in runs[0][1].items()}
    row = 0
    for serials, origin in runs:
        for start in serials[::_BLOCK_ROWS]:
            block = star_ids(np.arange(start, min(start + _BLOCK_ROWS, serials.stop)))
            ids[row : row + len(block)] = block
            for name, value in origin.items():
                columns[name][row : row + len(block)] = np.full(len(block), value)
            row += len(block)


def _origin(galaxy: Galaxy, number: int) -> dict[str, np.generic]:
    source = galaxy.sources[number]
    infall = np.float32(birth_scale_factor(np.array(source.infall_age_gyr), galaxy.settings.scale_factor))
    peak = len(SNAPSHOTS) + _BRANCH * number + 1
    in_tree = source.group == 0  # the dwarf next door never fell in
    return {
        "AccretedFlag": np.int32(source.position_kpc is not None),
        "PeakMassIndex": np.int32(peak if in_tree else -1),
        "RootIndex": np.int32(peak + 1 if in_tree else -1),
        "PeakMassInfalltime": infall if in_tree else np.float32(-1),
        "BoundFirstTime": infall if source.position_kpc is None else np.float32(-1),
    }


def write_tree(galaxy: Galaxy, path: Path) -> None:
    """The host's branch, from row 0 back in time, and then a short branch for each of its sources."""
    host_mass = float(subhalo_table(galaxy)["SubhaloMassType"][0, 4]) * MASS_UNIT
    homes, steps = subhalo_homes(galaxy), len(SNAPSHOTS)
    # Snapshot, stellar mass, subhalo, descendant, first progenitor.
    rows = [
        (
            LAST_SNAPSHOT - step,
            host_mass * (1 - step / steps),
            0,
            step - 1,
            step + 1 if step + 1 < steps else -1,
        )
        for step in range(steps)
    ]
    for number, source in enumerate(galaxy.sources):
        if source.group != 0:
            continue
        row = len(rows)
        peak = int(
            np.clip(np.argmin(np.abs(_LOOKBACK_GYR - source.infall_age_gyr)), SNAPSHOTS[1], SNAPSHOTS[-3])
        )
        if number in homes:
            mass = sum(each.mass for each in galaxy.populations if each.home == number and not each.wind)
            rows.append((LAST_SNAPSHOT, mass, homes.index(number), -1, row + 1))
        else:
            rows.append((peak + 1, 0.3 * source.peak_mass, number + 1, LAST_SNAPSHOT - peak - 2, row + 1))
        rows.append((peak, source.peak_mass, number + 1, row, row + 2))
        rows.append((SNAPSHOTS[0], 0.02 * source.peak_mass, number + 1, row + 1, -1))

    snapshot, stellar_mass, subhalo, descendant, progenitor = (
        np.array(each) for each in zip(*rows, strict=True)
    )
    sibling = np.full(len(rows), -1)
    for step in range(steps):
        merging = np.flatnonzero(descendant == step)
        sibling[merging[:-1]] = merging[1:]
    masses = np.zeros((len(rows), 6), np.float32)
    masses[:, 4] = stellar_mass / MASS_UNIT
    with h5py.File(path, "w") as file:
        file["Header/Redshifts"] = 1 / birth_scale_factor(_LOOKBACK_GYR, galaxy.settings.scale_factor) - 1
        file["Header/TreeNHalos"] = np.array([len(rows)], np.int32)
        file["Tree0/SubhaloMassType"] = masses
        for name, values in (
            ("SnapNum", snapshot),
            ("SubhaloNumber", subhalo),
            ("Descendant", descendant),
            ("FirstProgenitor", progenitor),
            ("NextProgenitor", sibling),
        ):
            file[f"Tree0/{name}"] = values.astype(np.int32)
