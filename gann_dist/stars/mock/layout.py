"""The files of a mock galaxy in Auriga's public layout. Each is written without the others."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from gann_dist.stars.mock import groups, truth
from gann_dist.stars.mock.galaxy import Galaxy, plan_galaxy
from gann_dist.stars.mock.particles import MASS_UNIT, Block, dark_block, star_block
from gann_dist.stars.mock.settings import MockSettings

HALO = "halo_mock"
STARS_PER_FILE = 2_000_000
BLOCK_ROWS = 131_072  # blocks seed their own draws, so changing this changes every mock


def files(settings: MockSettings) -> dict[str, Callable[[Path], None]]:
    """Each file's path inside the mock's directory, and the call that writes it to a given place."""
    galaxy = plan_galaxy(settings)
    last = truth.LAST_SNAPSHOT
    parts = max(2, -(-settings.stars // STARS_PER_FILE))
    writers: dict[str, Callable[[Path], None]] = {}
    for part in range(parts):
        writers[f"snapdir_{last}/snapshot_{last}.{part}.hdf5"] = partial(write_snapshot, galaxy, part, parts)
    for part in range(groups.FILES):
        writers[f"groups_{last}/fof_subhalo_tab_{last}.{part}.hdf5"] = partial(groups.write, galaxy, part)
    for snapshot in truth.SNAPSHOTS:
        name = f"lists/accretedstardata/{HALO}/{HALO}starID_accreted_all_newmtree_{snapshot:03d}.hdf5"
        writers[name] = partial(truth.write_list, galaxy, snapshot)
    writers[f"mergertrees/{HALO}/trees_sf1_{last}.0.hdf5"] = partial(truth.write_tree, galaxy)
    return writers


def write_snapshot(galaxy: Galaxy, part: int, parts: int, path: Path) -> None:
    totals = np.array([0, galaxy.dark_count, 0, 0, galaxy.starts[-1], 0], np.int64)
    starts, stops = totals * part // parts, totals * (part + 1) // parts
    with h5py.File(path, "w") as file:
        file.create_group("Header").attrs.update(
            groups.common_header(galaxy),
            NumPart_ThisFile=(stops - starts).astype(np.int32),
            NumPart_Total=(totals % 2**32).astype(np.uint32),
            NumPart_Total_HighWord=(totals // 2**32).astype(np.uint32),
            MassTable=np.array([0, galaxy.dark_particle_mass / MASS_UNIT, 0, 0, 0, 0]),
            NumFilesPerSnapshot=np.int32(parts),
            UnitLength_in_cm=3.085678e24,
            UnitMass_in_g=1.989e43,
            UnitVelocity_in_cm_per_s=1e5,
            MockSeed=galaxy.settings.seed,
        )
        for kind, draw in ((1, dark_block), (4, star_block)):
            _fill(
                file.create_group(f"PartType{kind}"), range(starts[kind], stops[kind]), partial(draw, galaxy)
            )


def _fill(group: h5py.Group, rows: range, draw: Callable[[range], Block]) -> None:
    for start in range(0, len(rows), BLOCK_ROWS):
        for name, values in draw(rows[start : start + BLOCK_ROWS]).items():
            dataset = group.require_dataset(name, (len(rows), *values.shape[1:]), values.dtype)
            dataset[start : start + len(values)] = values
