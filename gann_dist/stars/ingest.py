"""A snapshot to a star store, by block: locate the halo, survey the galaxy, then convert its stars."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Layout, choose_block_rows, spans
from gann_dist.runtime.cluster import Cluster
from gann_dist.runtime.files import fingerprint, public
from gann_dist.runtime.jobs import Job, Step, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.store import Facts, is_finished, plan_store
from gann_dist.stars.convert import Conversion, stored_variables
from gann_dist.stars.halo.located import Halo
from gann_dist.stars.halo.plan import plan_halo
from gann_dist.stars.settings import HaloSettings, IngestSettings
from gann_dist.stars.snapshot import Choice, Snapshot
from gann_dist.stars.survey import measure_galaxy, survey_block
from gann_dist.stars.truth import plan_join


def ingest_snapshot(
    cluster: Cluster, snapshot: Snapshot, choice: Choice, output: Output, settings: IngestSettings
) -> None:
    stars, truth = snapshot.stars, snapshot.truth
    resolved = asdict(choice) | settings.only(HaloSettings)
    key = resolved | {
        "suite": snapshot.attrs["origin"],
        "input snapshot": fingerprint(snapshot.files),
        "input truth": truth and fingerprint(truth.files),
    }
    if is_finished(output, key):
        return
    # A resumed survey keeps its blocks.
    begun = (receipt.key["block_rows"] for _, receipt in output.receipts() if "block_rows" in receipt.key)
    block_rows = next(begun, choose_block_rows(stars.rows, settings.block_size))
    blocks, job = (
        spans(stars.rows, block_rows),
        partial(Job, output=output, key=key | {"block_rows": block_rows}),
    )

    located = plan_halo(job, snapshot, settings)
    found = scatter(cluster, output, [located], "Locating the halo")[located].facts
    halo = Halo.from_facts(stars, settings.aperture, found)
    surveys = [
        job(partial(survey_block, halo, settings.frame_radius, *span), name=f"survey-{span[0]}")
        for span in blocks
    ]
    galaxy = job(partial(measure_galaxy, halo), [surveys], name="galaxy")
    joins = plan_join(job, stars, truth, blocks) if truth and not truth.by_row else []
    surveyed = scatter(cluster, output, [galaxy, *joins], "Surveying the snapshot")[galaxy].facts
    if not (kept := sum(surveyed["kept"])):
        raise GannError(
            f"{public(snapshot.files[0])} has no stars in the aperture; raise --aperture, with --overwrite"
        )

    for rank, sphere in enumerate(settings.satellite, 1):
        if str(rank) not in surveyed["satellite_masses"]:
            raise GannError(
                f"--satellite {' '.join(f'{each:g}' for each in sphere)} holds no stars; give its centre "
                "in the file's own coordinates, and add --overwrite"
            )

    conversion = Conversion(
        halo, block_rows, truth.by_row if truth else None, bool(truth and truth.of_own_subhalo)
    )

    def producers(layout: Layout) -> list[Step]:
        return [
            Step(partial(conversion.block, *span), [galaxy, joins]) for span in spans(kept, layout.block_rows)
        ]

    layout = Layout("star", kept, choose_block_rows(kept, settings.block_size), stored_variables(halo))
    describe = partial(_describe, snapshot, resolved, found | surveyed)
    scatter(cluster, output, [plan_store(output, layout, key, producers, describe).seal], "Writing stars")


def _describe(snapshot: Snapshot, settings: Facts, surveyed: Facts, blocks: list[Facts]) -> Facts:
    truth, rows = snapshot.truth, snapshot.stars.rows
    stars, unlabelled = sum(surveyed["kept"]), sum(block["unlabelled"] for block in blocks)
    satellites = sorted({rank for block in blocks for rank in block["satellites"]})
    attrs: dict[str, Any] = snapshot.attrs | surveyed["frame"]
    attrs |= {name: surveyed[name] for name in ("centre", "r200", "low_resolution_particles")}
    attrs |= {
        "scale_factor": snapshot.stars.box.scale_factor,
        "satellite_ranks": satellites,
        "satellite_masses": [surveyed["satellite_masses"][str(rank)] for rank in satellites],
    }
    notes = [*surveyed["notes"], *snapshot.notes]
    if not surveyed["frame"]:
        notes.append(
            "The stars have no velocities, so the store has no orbits. It can be scored, but not run."
        )
    if truth and truth.peak_masses:
        sources = sorted({source for block in blocks for source in block["sources"]})
        attrs |= {
            "source_ids": sources,
            "source_peak_masses": truth.peak_masses(np.array(sources, int)).tolist(),
        }
    if truth and unlabelled > 0.02 * stars:
        share = f"{unlabelled / stars:.0%} of stars have no truth label, and count in no precision or recall."
        notes.append(f"{share} {truth.remedy}".strip())
    blanked = {"no iron or alpha elements": sum(block["no_metals"] for block in blocks)}
    return {
        "attrs": attrs,
        "source": public(snapshot.files[0]),
        "settings": settings,
        "rows_read": rows,
        "dropped": {
            "wind": surveyed["wind"],
            f"beyond {settings['aperture']:g} R200": rows - surveyed["wind"] - stars,
        },
        "blanked": blanked | ({"no truth label": unlabelled} if truth else {}),
        "labelled": stars - unlabelled,
        "notes": notes,
    }
