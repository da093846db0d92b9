"""EAGLE (Schaye et al. 2015), whose particles each name their group and subgroup."""

from functools import partial

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import spans
from gann_dist.runtime.files import public
from gann_dist.stars.chemistry import ELEMENTS
from gann_dist.stars.readers.gadget import Header, Table, numbered_files
from gann_dist.stars.readers.particles import OtherMatter, Units, as_stars, require_whole, scan_stars
from gann_dist.stars.settings import SnapshotSettings
from gann_dist.stars.snapshot import Choice, Snapshot

_DATASETS = {
    "id": ["ParticleIDs"],
    "place": ["Coordinates"],
    "velocity": ["Velocity"],
    "mass": ["Mass"],
    "born": ["StellarFormationTime"],
}
_NAMES = ("Hydrogen", "Helium", "Carbon", "Nitrogen", "Oxygen", "Neon", "Magnesium", "Silicon", "Iron")
_ABUNDANCES = {"raw": "ElementAbundance", "smoothed": "SmoothedElementAbundance"}
_MEMBERSHIP, _UNBOUND = ("GroupNumber", "SubGroupNumber"), 2**30
_OTHER_GROUPS = 2**20  # their ranks start here


def open_eagle(header: Header, settings: SnapshotSettings, choice: Choice) -> Snapshot:
    files, units = numbered_files(header.path, "NumFilesPerSnapshot"), Units.read(header, usual_kpc=1000)
    elements = [f"{_ABUNDANCES[settings.abundances]}/{name}" for name in _NAMES]
    particles = scan_stars(files, _DATASETS | {"metals": elements}, units, *_MEMBERSHIP)
    require_whole(particles.table, header)
    particles, notes = particles.deriving("metals", _side_by_side, *elements), []
    if set(_MEMBERSHIP) <= particles.table.widths.keys():
        group, central = _chosen(particles.table, choice)
        particles = particles.deriving("subhalo", partial(_ranks, group, central), *_MEMBERSHIP)
        notes.append(f"The galaxy is subgroup {central} of group {group}.")
        if choice.subhalo and not settings.r200 and _chosen(particles.table, Choice(group))[1] < central:
            raise GannError(f"subgroup {central} is a satellite, whose host would set its R200; give --r200")
    elif choice != Choice():
        raise GannError(
            f"{public(header.path)} has no GroupNumber to choose by; give the galaxy's place with --centre"
        )
    stars, matter = (
        as_stars(particles, ELEMENTS, units.box),
        OtherMatter(header, files, units, "Mass"),
    )
    return Snapshot(stars, matter, files, {"origin": "EAGLE"}, notes=notes)


def _side_by_side(start: int, stop: int, *elements: np.ndarray) -> np.ndarray:
    return np.column_stack(elements)


def _chosen(table: Table, choice: Choice) -> tuple[int, int]:
    """The lowest group and subgroup that hold stars, within what was chosen."""
    best = (_UNBOUND, _UNBOUND)
    for span in spans(table.rows, 2**21):
        group, subgroup = table.read(*span, list(_MEMBERSHIP)).values()
        fits = (group > 0 if choice.group is None else group == choice.group) & (subgroup < _UNBOUND)
        fits &= subgroup >= 0 if choice.subhalo is None else subgroup == choice.subhalo
        if fits.any():
            lowest = group[fits].min()
            best = min(best, (int(lowest), int(subgroup[fits & (group == lowest)].min())))
        if best == (choice.group or 1, choice.subhalo or 0):
            break
    if best[0] == _UNBOUND:
        raise GannError(f"{public(table.files[0])} has no such galaxy; EAGLE numbers --group from 1")
    return best


def _ranks(
    chosen: int, central: int, start: int, stop: int, group: np.ndarray, subgroup: np.ndarray
) -> np.ndarray:
    """Another group counts as one satellite."""
    own = np.where(subgroup == central, 0, subgroup + (subgroup < central))
    ranks = np.where(group == chosen, own, _OTHER_GROUPS + group)
    return np.where(
        (group <= 0) | (group >= _UNBOUND) | (subgroup >= _UNBOUND) | (subgroup < 0), -1, ranks
    ).astype(np.int32)
