"""Join estimates to positions by Gaia id, through scratch files, so that memory holds one partition."""

from functools import partial

import numpy as np
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.jobs import Job, Step, given, reduce_steps
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.shuffle import write_partitions
from gann_dist.runtime.store import Facts
from gann_dist.spectra.analyses import RESULTS
from gann_dist.spectra.map.enceladus import read_members
from gann_dist.spectra.map.records import ESTIMATE, POSITION, as_columns, as_records, partitioned, pieces
from gann_dist.spectra.map.results import write_map
from gann_dist.spectra.map.settings import MapSettings
from gann_dist.spectra.map.sums import sum_stars
from gann_dist.stars.draws import Draw
from gann_dist.stars.rows import Part, Rows, find_sorted

PARTITION_ROWS = 2**18


def plan_count(output: Output, estimates: Rows, key: Facts) -> Job:
    return Job(partial(_count, estimates), output=output, name="count", key=key)


def plan_map(
    count: Job,
    rows: int,
    estimates: Rows,
    tables: list[UPath],
    members: UPath | None,
    settings: MapSettings,
    about: Facts,
) -> Job:
    job, partitions = partial(Job, output=count.output, key=count.key), -(-rows // PARTITION_ROWS)
    names = [name for name in ESTIMATE.names or () if name in estimates.names]
    estimated = [
        job(partial(_deal_estimates, part, names, f"estimates-{n}", partitions), name=f"estimates-{n}")
        for n, part in enumerate(estimates.parts)
    ]
    placed = [
        job(partial(_deal_positions, path, settings, f"positions-{n}", partitions), name=f"positions-{n}")
        for n, path in enumerate(tables)
    ]
    listed = Step(partial(read_members, members, settings.members_where)) if members else given(None)
    # One step holds each side's receipts, or the graph would have an edge for every pair of pieces.
    sides = [Step(list, [estimated]), Step(list, [placed])]
    sums = [Step(partial(_join, settings, n, partitions), [*sides, listed]) for n in range(partitions)]
    about = about | {"estimates": {"path": estimates.label, "rows": rows}}
    needs = [reduce_steps(Draw.merge, sums), sides[1], listed]
    return job(partial(_write, settings, about), needs, name=RESULTS)


def _count(estimates: Rows, files: Files) -> Facts:
    rows = estimates.count or sum(len(batch["source_id"]) for batch in estimates.batches(["source_id"]))
    if not rows:
        raise GannError(f"{estimates.label}: the table has no rows; check it")
    return {"rows": rows}


def _deal_estimates(part: Part, names: list[str], name: str, partitions: int, files: Files) -> Facts:
    batches = (as_records(columns, ESTIMATE) for columns in part(names))
    return write_partitions(files, name, partitioned(batches, partitions))


def _deal_positions(path: UPath, settings: MapSettings, name: str, partitions: int, files: Files) -> Facts:
    from gann_dist.spectra.map.positions import Positions

    table = Positions(path, settings)
    return write_partitions(files, name, partitioned(table.records(), partitions)) | {"table": table.facts}


def _join(
    settings: MapSettings,
    partition: int,
    partitions: int,
    estimated: list[Receipt],
    placed: list[Receipt],
    members: Columns | None,
) -> Draw:
    """Of a star's repeated rows, on either side, the first is used."""
    estimates = np.concatenate(list(pieces(estimated, partition, partitions, ESTIMATE)))
    ids, first = np.unique(estimates["source_id"], return_index=True)
    positions, matched = as_records({"source_id": ids}, POSITION), np.zeros(len(ids), bool)
    for piece in pieces(placed, partition, partitions, POSITION):
        piece = piece[np.unique(piece["source_id"], return_index=True)[1]]
        place, found = find_sorted(ids, piece["source_id"])
        found[found] = ~matched[place[found]]
        positions[place[found]], matched[place[found]] = piece[found], True
    stars = as_columns(estimates[first]) | as_columns(positions) | {"placed": matched}
    return sum_stars(stars | {"flag": np.nan_to_num(stars["flag"]).astype(np.int16)}, members, settings)


def _write(
    settings: MapSettings,
    about: Facts,
    files: Files,
    draw: Draw,
    placed: list[Receipt],
    members: Columns | None,
) -> None:
    tables = [receipt.facts["table"] for receipt in placed]
    if not any(table["rows"] for table in tables):
        raise GannError(f"{tables[0]['path']}: the table has no rows; check the query or export that made it")
    chosen_by = "list" if members else "orbit" if any("orbit" in t["variables"] for t in tables) else None
    listed = len(members["source_id"]) if members else None
    about = about | {"positions": tables, "members": {"chosen_by": chosen_by, "listed": listed}}
    write_map(files, RESULTS, about, settings, draw)
