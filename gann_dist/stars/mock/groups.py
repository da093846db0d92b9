"""The group catalogue: the host with its satellites, and a dwarf in a group of its own."""

from pathlib import Path

import h5py
import numpy as np

from gann_dist.stars.mock.cosmology import BOX, HUBBLE, OMEGA_LAMBDA, OMEGA_MATTER, critical_density
from gann_dist.stars.mock.galaxy import Galaxy, profile_radii
from gann_dist.stars.mock.particles import MASS_UNIT, Block, box_position, length_unit, peculiar_velocity
from gann_dist.stars.mock.populations import CENTRAL, UNBOUND

FILES = 3


def common_header(galaxy: Galaxy) -> dict[str, float]:
    scale_factor = galaxy.settings.scale_factor
    return {
        "Time": scale_factor,
        "Redshift": 1 / scale_factor - 1,
        "BoxSize": BOX,
        "Omega0": OMEGA_MATTER,
        "OmegaLambda": OMEGA_LAMBDA,
        "HubbleParam": HUBBLE,
    }


def subhalo_homes(galaxy: Galaxy) -> list[int]:
    return [home for home in galaxy.homes if home == CENTRAL or home >= 0]


def subhalo_table(galaxy: Galaxy) -> Block:
    homes = subhalo_homes(galaxy)
    satellites = [galaxy.sources[home] for home in homes[1:]]
    lengths, masses = np.zeros((len(homes), 6), np.int32), np.zeros((len(homes), 6), np.float32)
    for row, home in enumerate(homes):
        # Auriga counts wind among the stars, but leaves it out of their mass.
        lengths[row, 4] = len(galaxy.homes[home])
        masses[row, 4] = sum(p.mass for p in galaxy.populations if p.home == home and not p.wind) / MASS_UNIT
    lengths[0, 1] = _dark_within(galaxy, 1.2)
    masses[0, 1] = lengths[0, 1] * galaxy.dark_particle_mass / MASS_UNIT
    rest = (0.0, 0.0, 0.0)
    return {
        "SubhaloPos": box_position(galaxy, np.array([rest, *(each.position_kpc for each in satellites)])),
        "SubhaloVel": peculiar_velocity(
            galaxy, np.array([rest, *(each.velocity_kms for each in satellites)])
        ),
        "SubhaloLen": lengths.sum(axis=1, dtype=np.int32),
        "SubhaloLenType": lengths,
        "SubhaloMass": masses.sum(axis=1),
        "SubhaloMassType": masses,
        "SubhaloGrNr": np.array([0, *(each.group for each in satellites)], np.int32),
    }


def group_table(galaxy: Galaxy, subhalos: Block) -> Block:
    _, first, members = np.unique(subhalos["SubhaloGrNr"], return_index=True, return_counts=True)
    lengths = np.add.reduceat(subhalos["SubhaloLenType"], first, dtype=np.int32)
    lengths[0, 1] = _dark_within(galaxy, 1.3)
    lengths[0, 4] += len(galaxy.homes[UNBOUND])
    sphere = 200 * critical_density(galaxy.settings.scale_factor) * 4 / 3 * np.pi
    masses = np.array([sphere * galaxy.r200_kpc**3, *(subhalos["SubhaloMass"][first[1:]] * MASS_UNIT)])
    return {
        "GroupPos": subhalos["SubhaloPos"][first],
        "GroupVel": subhalos["SubhaloVel"][first] * galaxy.settings.scale_factor,
        "GroupLen": lengths.sum(axis=1, dtype=np.int32),
        "GroupLenType": lengths,
        "GroupFirstSub": first.astype(np.int32),
        "GroupNsubs": members.astype(np.int32),
        "Group_M_Crit200": (masses / MASS_UNIT).astype(np.float32),
        "Group_R_Crit200": (np.cbrt(masses / sphere) / length_unit(galaxy)).astype(np.float32),
    }


def write(galaxy: Galaxy, part: int, path: Path) -> None:
    """The host's subhalos spill into later files, and the last file has no groups, as real ones may."""
    subhalos = subhalo_table(galaxy)
    tables = (("Group", "Ngroups", group_table(galaxy, subhalos)), ("Subhalo", "Nsubgroups", subhalos))
    with h5py.File(path, "w") as file:
        header = file.create_group("Header").attrs
        header.update(common_header(galaxy), NumFiles=np.int32(FILES))
        for name, counter, table in tables:
            total = len(table[f"{name}Len"])
            rows = np.array_split(np.arange(total), FILES)[part]
            header[f"{counter}_ThisFile"], header[f"{counter}_Total"] = np.int32(len(rows)), np.int32(total)
            group = file.create_group(name)
            if len(rows):
                group.update({field: values[rows] for field, values in table.items()})


def _dark_within(galaxy: Galaxy, r200s: float) -> int:
    mass = np.interp(r200s * galaxy.r200_kpc, profile_radii(galaxy.r200_kpc), galaxy.dark_mass_profile)
    return int(mass / galaxy.dark_particle_mass)
