"""Snapshots in the layout of Auriga's public release (Grand et al. 2024)."""

import re

from gann_dist.stars.chemistry import ELEMENTS
from gann_dist.stars.readers import arepo
from gann_dist.stars.readers.auriga_truth import find_truth
from gann_dist.stars.readers.gadget import STARS, Header, numbered_files
from gann_dist.stars.readers.particles import OtherMatter, Units, as_stars, require_whole, scan_stars
from gann_dist.stars.readers.subfind import find_catalogue, read_group
from gann_dist.stars.settings import SnapshotSettings
from gann_dist.stars.snapshot import Choice, Snapshot


def open_auriga(header: Header, settings: SnapshotSettings, choice: Choice) -> Snapshot:
    files, units = numbered_files(header.path, "NumFilesPerSnapshot"), Units.read(header, usual_kpc=1000)
    particles = scan_stars(files, arepo.DATASETS, units)
    require_whole(particles.table, header)
    centre, r200, catalogue = (
        None,
        None,
        find_catalogue(header.output, header.snapshot_number, settings.groups),
    )
    in_halo = None
    if catalogue:
        group = read_group(catalogue, choice, units.box.kpc, header, alone=False)
        arepo.check_fits(group, particles.table.rows, exactly=False)
        particles, centre, r200 = particles.deriving("subhalo", group.membership), group.centre, group.r200
        in_halo = int(group.rows[STARS])
    else:
        arepo.refuse_choice(header, choice)

    folder, main = header.simulation, not (choice.group or choice.subhalo)
    truth, notes = (
        None,
        ["The accreted-particle lists describe the main galaxy alone, so this one needs --lists."],
    )
    if main or settings.lists or not settings.truth:
        wanted = settings.truth and "id" in particles.datasets
        truth, notes = find_truth(folder, settings, units.scales["mass"]) if wanted else (None, [])
    attrs: dict[str, str | int] = {"origin": "mock" if "MockSeed" in header.attrs else "Auriga"}
    if (named := re.fullmatch(r"halo_(\d+)", folder.name)) and attrs["origin"] == "Auriga" and main:
        attrs["auriga_halo"] = int(named[1])
    stars, matter = (
        as_stars(particles, ELEMENTS, units.box, in_halo),
        OtherMatter(header, files, units),
    )
    return Snapshot(stars, matter, files + catalogue, attrs, centre, r200, truth, notes)
