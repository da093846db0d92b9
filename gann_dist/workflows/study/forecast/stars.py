"""Forecasts of `gann stars`."""

from dataclasses import replace
from math import ceil

from upath import UPath

from gann_dist.runtime.blocks import choose_block_rows
from gann_dist.stars.chemistry import CHEMISTRY
from gann_dist.stars.mock.galaxy import plan_galaxy
from gann_dist.stars.mock.layout import files
from gann_dist.stars.mock.settings import MockSettings
from gann_dist.stars.readers.formats import open_snapshot
from gann_dist.stars.schema import ELEMENT_RATIOS, VARIABLES
from gann_dist.stars.settings import IngestSettings
from gann_dist.stars.snapshot import Choice
from gann_dist.stars.truth import BATCH_ROWS, PARTITION_ROWS
from gann_dist.workflows.stars import is_star_table
from gann_dist.workflows.stars_ingest import galaxies_in
from gann_dist.workflows.study.file import Stage
from gann_dist.workflows.study.forecast.inputs import Inputs
from gann_dist.workflows.study.forecast.sizes import (
    ABOUT,
    AT_MOST,
    MB,
    Forecast,
    Mock,
    Size,
    in_turn,
    row_bytes,
)

_PARTICLE_BYTES = row_bytes(
    variable
    for name, variable in VARIABLES.items()
    if name in CHEMISTRY or not (name in ELEMENT_RATIOS or name.endswith("_error"))
)
_CATALOGUE_BYTES = 75  # a star with a name, an orbit and a few abundances


def mock(stage: Stage, settings: MockSettings, inputs: Inputs) -> Forecast:
    particles = Mock(int(plan_galaxy(settings).starts[-1]))  # wind among them
    disk = 1.3 * MB + 120 * settings.stars
    return Forecast(
        Size(settings.stars), len(files(settings)) + 1, 150 * MB, disk, leaves={stage.out: particles}
    )


def ingest(stage: Stage, settings: IngestSettings, inputs: Inputs) -> Forecast:
    parts, galaxies = [], galaxies_in(stage.inputs["source"], settings)
    for name, source, choice in galaxies:
        coming = inputs.forecast(source)
        table = settings.format == "gann" or (not settings.format and is_star_table(source))
        if not isinstance(coming, Mock) and (coming or table):
            part = catalogue(inputs.rows(source), settings.block_size)
        else:
            part = _snapshot(source, coming, choice, settings)
        parts.append(
            replace(part, leaves={stage.out / f"{name}.zarr" if galaxies[1:] else stage.out: part.size})
        )
    return in_turn(parts)


def catalogue(table: Size, block_size: int | None = None) -> Forecast:
    """One worker holds all the chosen columns."""
    size = Size(table.rows, table.mark, choose_block_rows(table.rows, block_size))
    disk = size.stored_rows * _CATALOGUE_BYTES
    return Forecast(size, 1 + size.store_jobs, 280 * MB + 500 * size.rows, disk, 1.5 * disk)


def _snapshot(source: UPath, mock: Size | None, choice: Choice, settings: IngestSettings) -> Forecast:
    if mock:
        rows = kept = mock.rows
        listed = rows * settings.truth
    else:
        snapshot = open_snapshot(source, settings, choice)
        rows = snapshot.stars.rows
        kept = snapshot.stars.in_halo if settings.aperture <= 1 else rows
        listed = sum(count for count, _ in snapshot.truth.by_id) if snapshot.truth else 0
    read = Size(rows, block_rows=choose_block_rows(rows, settings.block_size))
    size = Size(kept, AT_MOST if kept == rows else ABOUT, choose_block_rows(kept, settings.block_size))
    jobs, scratch = 2 + read.blocks + size.store_jobs, 0
    if listed:  # truth is joined by id, through scratch
        jobs += read.blocks + ceil(listed / BATCH_ROWS) + 1 + max(rows, listed) // PARTITION_ROWS
        scratch = 16 * rows + 12 * listed
    return Forecast(size, jobs, 300 * MB + 150 * read.block_rows, size.stored_rows * _PARTICLE_BYTES, scratch)
