"""Snapshots in the layout of Auriga's public release (Grand et al. 2024)."""

import re
from dataclasses import dataclass

import numpy as np
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.files import locate, public
from gann_dist.stars.cosmology import Cosmology
from gann_dist.stars.frame import offsets
from gann_dist.stars.readers.auriga_truth import find_truth
from gann_dist.stars.readers.gadget import Header, Table, integers, numbered_files
from gann_dist.stars.readers.subfind import STARS, read_halo
from gann_dist.stars.settings import SnapshotSettings
from gann_dist.stars.snapshot import Snapshot, Truth

_ELEMENTS = ("h", "he", "c", "n", "o", "ne", "mg", "si", "fe")
_FIELDS = {
    "id": "ParticleIDs",
    "offset": "Coordinates",
    "velocity": "Velocities",
    "mass": "Masses",
    "born": "GFM_StellarFormationTime",
    "metals": "GFM_Metals",
    "potential": "Potential",
}
_KPC_CM, _MSUN_G = 3.085678e21, 1.989e33
_SNAPSHOT_FILE = re.compile(r"snap(?:shot)?_(\d+)(?:\.\d+)?\.hdf5")


def open_auriga(source: UPath, settings: SnapshotSettings) -> tuple[Snapshot, Truth | None]:
    """`source` is a halo folder, a `snapdir` or one snapshot file."""
    member = _find_snapshot(source, settings.snapshot)
    header = Header.read(member)
    table = Table.scan(
        numbered_files(member, "NumFilesPerSnapshot"), f"PartType{STARS}", list(_FIELDS.values())
    )
    _check_stars(table, header)
    a, h, omega_matter = header.number("Time"), header.number("HubbleParam"), header.number("Omega0")
    if (
        not (0 < a < 1.01 and 0 < omega_matter < 1)
        or abs(omega_matter + header.number("OmegaLambda") - 1) > 0.01
    ):
        raise GannError(f"{public(member)} is not from a flat cosmological run, so its ages cannot be found")
    # Old runs state no units. Auriga's are Mpc/h, 1e10 Msun/h and km/s.
    kms = header.number("UnitVelocity_in_cm_per_s", 1e5) / 1e5
    scales = {
        "offset": header.number("UnitLength_in_cm", 1000 * _KPC_CM) / _KPC_CM * a / h,
        "velocity": kms * a**0.5,
        "mass": header.number("UnitMass_in_g", 1e10 * _MSUN_G) / _MSUN_G / h,
        "potential": kms**2 / a,
    }
    output = member.parent.parent if member.parent.name.startswith("snapdir") else member.parent
    catalogue = _find_catalogue(output, member, settings.groups)
    halo = read_halo(catalogue, settings.group, scales["offset"], header, table.rows)
    folder = output.parent if output.name == "output" else output
    truth, notes = find_truth(folder, settings, scales["mass"]) if settings.truth else (None, [])

    attrs: dict[str, str | int] = {"origin": "mock" if "MockSeed" in header.attrs else "Auriga"}
    if (
        (named := re.fullmatch(r"halo_(\d+)", folder.name))
        and attrs["origin"] == "Auriga"
        and not settings.group
    ):
        attrs["auriga_halo"] = int(named[1])
    reader = _Reader(table, scales, halo.centre, header.number("BoxSize"))
    cosmology, files = Cosmology(h, omega_matter), table.files + catalogue
    return Snapshot(table.rows, reader, _ELEMENTS, a, cosmology, halo, files, attrs, notes), truth


@dataclass(frozen=True)
class _Reader:
    table: Table
    scales: dict[str, float]
    centre: np.ndarray
    box: float

    def __call__(self, start: int, stop: int, *fields: str) -> dict[str, np.ndarray]:
        raw = self.table.read(start, stop, [_FIELDS[name] for name in fields])
        values = {name: raw[_FIELDS[name]] for name in fields}
        if "id" in values:
            values["id"] = integers(values["id"], "particle ids", self.table.files[0])
        if "offset" in values:
            values["offset"] = offsets(values["offset"], self.centre, self.box)
        for name in values.keys() & self.scales.keys():
            values[name] = values[name] * np.float64(self.scales[name])
        return values


def _check_stars(table: Table, header: Header) -> None:
    name, total = public(header.path), header.total(STARS)
    if table.rows == 0:
        raise GannError(f"{name} has no stars (PartType4); choose a later or a hydrodynamical snapshot")
    if total not in (None, table.rows):
        raise GannError(
            f"{name} counts {total:,} stars but its files hold {table.rows:,}; copy the whole snapshot"
        )
    if table.widths["GFM_Metals"] != (len(_ELEMENTS),):
        raise GannError(
            f"{name} does not have Auriga's nine columns of GFM_Metals; only Auriga's layout is read"
        )
    first = table.read(0, min(table.rows, 1000), ["GFM_Metals"])["GFM_Metals"]
    if not 0.5 < (hydrogen := np.nanmedian(first[:, 0])) < 0.8:
        raise GannError(f"{name} has {hydrogen:.3g} for hydrogen's mass fraction; check GFM_Metals' order")


def _find_snapshot(source: UPath, number: int | None) -> UPath:
    if source.is_file():
        candidates = [source]
        if number is None:
            return source
    else:
        folders = [source, *source.glob("output")]
        folders += [d for f in folders for d in f.glob("snapdir_*") if re.fullmatch(r"snapdir_\d+", d.name)]
        candidates = sorted(path for folder in folders for path in folder.glob("snap*.hdf5"))
    found = {
        int(match[1]): path for path in candidates[::-1] if (match := _SNAPSHOT_FILE.fullmatch(path.name))
    }
    if not found:
        raise GannError(
            f"{public(source)} holds no snapdir_N/snapshot_N.0.hdf5; give one halo's folder or a table"
        )
    if number is not None and number not in found:
        raise GannError(f"{public(source)} has no snapshot {number}; its last is {max(found)}")
    return found[max(found) if number is None else number]


def _find_catalogue(output: UPath, snapshot: UPath, given: str | None) -> list[UPath]:
    number = match[1] if (match := _SNAPSHOT_FILE.fullmatch(snapshot.name)) else "*"
    for place in [locate(given)] if given else [*output.glob(f"groups_{number}"), output]:
        members = [place] if place.is_file() else sorted(place.glob(f"fof_subhalo_tab_{number}.*hdf5"))
        if members:
            return numbered_files(members[0], "NumFiles")
    raise GannError(
        f"{public(given or output)} holds no groups_{number}/fof_subhalo_tab_{number}.0.hdf5, which gives "
        "the centre and the satellites; give the group catalogue's folder with --groups"
    )
