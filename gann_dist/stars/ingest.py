"""A snapshot to a star store, in two passes over blocks: survey the galaxy, then convert its stars."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import SLAB_ROWS, Columns, Layout, choose_block_rows, spans
from gann_dist.runtime.cluster import Cluster
from gann_dist.runtime.files import fingerprint, public
from gann_dist.runtime.jobs import Job, Step, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Receipt
from gann_dist.runtime.store import Facts, is_finished, plan_store
from gann_dist.stars.chemistry import METALS, abundances
from gann_dist.stars.circularity import orbits
from gann_dist.stars.schema import VARIABLES
from gann_dist.stars.settings import HaloSettings, IngestSettings
from gann_dist.stars.snapshot import Snapshot, Truth
from gann_dist.stars.survey import PIECE_ROWS, Galaxy, measure_galaxy, radius_and_kept, survey_block
from gann_dist.stars.truth import plan_join, read_labels

_STORED = {
    name: VARIABLES[name]
    for name in (
        *("id", "position", "velocity", "radius", "height", "energy", "circularity", "mass", "age"),
        *("hydrogen", "helium", "fe_h", "alpha_fe", *(f"{element}_fe" for element in METALS)),
        *("subhalo", "accreted", "source"),
    )
}


def ingest_snapshot(
    cluster: Cluster, snapshot: Snapshot, truth: Truth | None, output: Output, settings: IngestSettings
) -> None:
    key = settings.only(HaloSettings) | {
        "input snapshot": fingerprint(snapshot.files),
        "input truth": truth and fingerprint(truth.files),
    }
    if is_finished(output, key):
        return
    block_rows = choose_block_rows(snapshot.rows, settings.block_size)
    # A resumed survey keeps its blocks.
    block_rows = next(
        (r.key["block_rows"] for _, r in output.receipts() if "block_rows" in r.key), block_rows
    )
    blocks = spans(snapshot.rows, block_rows)
    job = partial(Job, output=output, key=key | {"block_rows": block_rows})
    surveys = [
        job(partial(survey_block, snapshot, settings, *span), name=f"survey-{span[0]}") for span in blocks
    ]
    galaxy = job(measure_galaxy, [surveys], name="galaxy")
    joins = plan_join(job, snapshot, truth, blocks) if truth else []
    surveyed = scatter(cluster, output, [galaxy, *joins], "Surveying the snapshot")[galaxy].facts

    kept_before = np.cumsum([0, *surveyed["kept"]])
    stars = int(kept_before[-1])
    if stars == 0:
        raise GannError(f"{public(snapshot.files[0])} has no stars within the aperture; raise --aperture")

    def producers(layout: Layout) -> list[Step]:
        steps = []
        for start, stop in spans(stars, layout.block_rows):
            first = int(np.searchsorted(kept_before, start, side="right")) - 1
            end = min(int(np.searchsorted(kept_before, stop)) * SLAB_ROWS, snapshot.rows)
            rows = _Rows(first * SLAB_ROWS, end, start - int(kept_before[first]), stop - start, block_rows)
            steps.append(Step(partial(_convert_block, snapshot, settings.aperture, rows), [galaxy, joins]))
        return steps

    layout = Layout("star", stars, choose_block_rows(stars, settings.block_size), _STORED)
    describe = partial(_describe, snapshot, truth, settings, surveyed)
    scatter(cluster, output, [plan_store(output, layout, key, producers, describe).seal], "Writing stars")


@dataclass(frozen=True)
class _Rows:
    """A block of the store: of the stars kept from rows `start` to `stop`, `count` after the first `skip`."""

    start: int
    stop: int
    skip: int
    count: int
    survey_rows: int


def _convert_block(
    snapshot: Snapshot, aperture: float, rows: _Rows, measured: Receipt, joins: list[Receipt]
) -> tuple[Columns, Facts]:
    galaxy = Galaxy.read(measured)
    columns = {
        name: np.empty((rows.count, *(variable.across or ())[1:]), variable.dtype)
        for name, variable in _STORED.items()
    }
    surveyed = range(rows.start // rows.survey_rows, (rows.stop - 1) // rows.survey_rows + 1)
    labels = read_labels(joins, surveyed, rows.start, rows.stop)
    if not joins:
        labels["accreted"][:] = -1
    seen = -rows.skip
    for first, end in spans(rows.stop - rows.start, PIECE_ROWS):
        start, stop = rows.start + first, rows.start + end
        raw = snapshot.read(start, stop, "id", "offset", "velocity", "mass", "potential", "born", "metals")
        raw["radius"], kept = radius_and_kept(raw, aperture * snapshot.halo.r200)
        raw |= {"subhalo": snapshot.halo.subhalo(start, stop)} | {
            name: labels[name][first:end] for name in labels
        }
        chosen = np.flatnonzero(kept)[max(-seen, 0) : rows.count - seen]
        stars = _convert(
            {name: values.take(chosen, axis=0) for name, values in raw.items()}, snapshot, galaxy
        )
        for name, column in columns.items():
            column[max(seen, 0) : max(seen, 0) + len(chosen)] = stars[name]
        seen += int(kept.sum())
    if seen < rows.count:
        raise GannError(
            f"{public(snapshot.files[0])} changed while it was being read; repeat with --overwrite"
        )
    return columns, {
        "no_metals": int(np.count_nonzero(~np.isfinite(columns["fe_h"] + columns["alpha_fe"]))),
        "unlabelled": int(np.count_nonzero(columns["accreted"] < 0)),
        "sources": np.unique(columns["source"][columns["source"] >= 0]).tolist(),
        "satellites": np.unique(columns["subhalo"][columns["subhalo"] > 0]).tolist(),
    }


def _convert(raw: Columns, snapshot: Snapshot, galaxy: Galaxy) -> Columns:
    position, velocity = galaxy.frame.position(raw["offset"]), galaxy.frame.velocity(raw["velocity"])
    energy, lz = orbits(position, velocity, raw["potential"])
    return (
        raw
        | abundances(dict(zip(snapshot.elements, np.ascontiguousarray(raw["metals"].T), strict=True)))
        | {
            "position": position,
            "velocity": velocity,
            "height": position[:, 2],
            "energy": energy,
            "circularity": galaxy.orbits.circularity(energy, lz),
            "age": snapshot.cosmology.age(raw["born"], snapshot.scale_factor),
        }
    )


def _describe(
    snapshot: Snapshot, truth: Truth | None, settings: IngestSettings, surveyed: Facts, blocks: list[Facts]
) -> Facts:
    stars, unlabelled = sum(surveyed["kept"]), sum(block["unlabelled"] for block in blocks)
    satellites = sorted({rank for block in blocks for rank in block["satellites"]})
    attrs: dict[str, Any] = snapshot.attrs | {
        "r200": snapshot.halo.r200,
        "scale_factor": snapshot.scale_factor,
        "spin_axis": surveyed["spin_axis"],
        "bulk_velocity": surveyed["bulk_velocity"],
        "satellite_ranks": satellites,
        "satellite_masses": [surveyed["satellite_masses"][str(rank)] for rank in satellites],
    }
    notes = list(snapshot.notes)
    if truth and truth.peak_masses:
        sources = sorted({source for block in blocks for source in block["sources"]})
        attrs |= {
            "source_ids": sources,
            "source_peak_masses": truth.peak_masses(np.array(sources, int)).tolist(),
        }
    if truth and unlabelled > 0.02 * stars:
        notes.append(
            f"{unlabelled / stars:.0%} of stars are in no accreted-particle list, and are left out of "
            "precision and recall. There is a list for every snapshot: check that all were copied."
        )
    blanked = {"no iron or alpha elements": sum(block["no_metals"] for block in blocks)}
    return {
        "attrs": attrs,
        "source": public(snapshot.files[0]),
        "settings": settings.only(HaloSettings),
        "rows_read": snapshot.rows,
        "dropped": {
            "wind": surveyed["wind"],
            f"beyond {settings.aperture:g} R200": snapshot.rows - surveyed["wind"] - stars,
        },
        "blanked": blanked | ({"in no accreted-particle list": unlabelled} if truth else {}),
        "labelled": stars - unlabelled,
        "notes": notes,
    }
