"""A catalogue to a star store: one job reads the table, and a job a block writes it."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

from upath import UPath

from gann_dist.runtime.blocks import Columns, Layout, choose_block_rows, spans
from gann_dist.runtime.cluster import Cluster
from gann_dist.runtime.files import fingerprint, public
from gann_dist.runtime.jobs import Job, Step, scatter
from gann_dist.runtime.output import SCRATCH, Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.store import Facts, is_finished, parse_layout, plan_store
from gann_dist.stars.catalogue.read import read_catalogue
from gann_dist.stars.estimates import estimates_of, reading_key
from gann_dist.stars.readers.gann_tables import gann_tables, read_gann_tables
from gann_dist.stars.rows import Rows
from gann_dist.stars.settings import CatalogueSettings


def ingest_catalogue(
    cluster: Cluster,
    table: UPath,
    output: Output,
    settings: CatalogueSettings,
    *,
    extra: Sequence[str] = (),
    keep_rows: bool = False,
    block_size: int | None = None,
    gann_format: bool = False,
) -> None:
    estimates, more = estimates_of(settings), {"extra": sorted(extra), "keep_rows": keep_rows}
    options = settings.only(CatalogueSettings) | more
    parts = gann_tables(table, stated=gann_format)
    key = reading_key(settings) | more | {"input table": fingerprint(parts or [table])}
    if is_finished(output, key):
        return
    if begun := output.receipt("layout"):
        block_size = begun.facts["block_rows"]
    read = Job(
        partial(_read, table, parts, options, estimates, block_size), output=output, name="table", key=key
    )
    facts = scatter(cluster, output, [read], f"Reading {table.name}")[read].facts

    def producers(layout: Layout) -> list[Step]:
        return [Step(partial(_load, start), [read]) for start, _ in spans(layout.rows, layout.block_rows)]

    plan = plan_store(output, parse_layout(facts["layout"]), key, producers, lambda _: facts)
    scatter(cluster, output, [plan.seal], "Writing stars")


def _read(
    table: UPath,
    parts: list[UPath],
    options: Facts,
    estimates: Rows | None,
    block_size: int | None,
    files: Files,
) -> Facts:
    how: Facts = options | {"estimates": estimates}
    catalogue = read_gann_tables(parts) if parts else read_catalogue(table, **how)
    rows = len(catalogue.data["id"])
    layout = Layout("star", rows, choose_block_rows(rows, block_size), catalogue.variables)
    for start, stop in spans(rows, layout.block_rows):
        columns = [catalogue.data[name][start:stop] for name in layout.variables]
        plain = [column.astype(str) if column.dtype == object else column for column in columns]
        files.write_arrays(f"{SCRATCH}/rows-{start}.npz", dict(zip(layout.variables, plain, strict=True)))
    truth = catalogue.data.get("accreted")
    return catalogue.facts | {
        "layout": asdict(layout),
        "attrs": {"origin": "catalogue"} | catalogue.facts["attrs"],
        "source": public(table),
        "settings": {name: options[name] for name in CatalogueSettings.model_fields if name != "estimates"},
        "labelled": 0 if truth is None else int((truth >= 0).sum()),
    }


def _load(start: int, read: Receipt) -> Columns:
    return read.arrays(f"{SCRATCH}/rows-{start}.npz")
