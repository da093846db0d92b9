"""`gann stars`: make, ingest and open stars."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upath import UPath

from gann_dist.accreted.ensemble import describe_store
from gann_dist.accreted.scores import SCORE_STORE
from gann_dist.errors import GannError
from gann_dist.report.accreted.answer import store_lines
from gann_dist.runtime.cluster import Cluster
from gann_dist.runtime.files import PathLike, fingerprint, locate, public
from gann_dist.runtime.jobs import Job, digest, scatter
from gann_dist.runtime.output import LEDGER, Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.settings import split_options
from gann_dist.runtime.store import Store
from gann_dist.runtime.tables.formats import is_table
from gann_dist.stars.catalogue.ingest import ingest_catalogue
from gann_dist.stars.mock.settings import MockSettings
from gann_dist.stars.schema import STAR_STORE
from gann_dist.stars.settings import CatalogueSettings, IngestSettings, SnapshotSettings
from gann_dist.workflows.outcome import Outcome, writing

if TYPE_CHECKING:
    import xarray as xr

MOCK = "mock galaxy"


def open_stars(path: PathLike) -> "xr.Dataset":
    """A star store, or a store of scores, as a lazy Dataset. Refuses one that is unfinished or damaged."""
    return Store.open(locate(path), STAR_STORE, SCORE_STORE).dataset()


def mock_stars(folder: PathLike, *, overwrite: bool = False, **options: Any) -> Outcome:
    """Write a mock galaxy in Auriga's public layout, with truth. `options` are those of `gann stars mock`."""
    from gann_dist.stars.mock.layout import files

    settings, where = split_options(MockSettings, options)
    output = Output.reserve(locate(folder), MOCK)
    job = partial(Job, output=output, key=settings.only(MockSettings))
    parts = [job(partial(_write_file, name, write), name=name) for name, write in files(settings).items()]
    with writing(output, where, overwrite) as cluster:
        scatter(
            cluster,
            output,
            [job(partial(_seal, output), [parts], name="seal", last=True)],
            "Writing the mock",
        )
    return Outcome(output.path, [f"{public(output.path)}: a mock galaxy of {settings.stars:,} stars"])


def ingest_stars(source: PathLike, out: PathLike, *, overwrite: bool = False, **options: Any) -> Outcome:
    """Turn a halo folder, a snapshot or a catalogue into a star store.

    `options` are those of `gann stars ingest`, such as `columns={"fe_h": "FEH_MINE"}` or `workers=4`.
    """
    settings, where = split_options(IngestSettings, options)
    source, output = locate(source), Output.reserve(locate(out), STAR_STORE)
    if not source.exists():
        raise GannError(f"{public(source)} does not exist; check the path")
    unused = SnapshotSettings if is_table(source) else CatalogueSettings
    if idle := sorted(settings.model_fields_set & unused.model_fields.keys()):
        kind = "a catalogue" if is_table(source) else "a snapshot"
        raise GannError(
            f"{public(source)} is {kind}, to which the setting {idle[0]} does not apply; leave it out"
        )
    if is_table(source):
        with writing(output, where, overwrite) as cluster:
            ingest_catalogue(cluster, source, output, settings, block_size=settings.block_size)
    else:
        from gann_dist.stars.ingest import ingest_snapshot
        from gann_dist.stars.readers.auriga import open_auriga

        if (source / LEDGER).exists():
            if (ours := Output.find(source)).kind != MOCK:
                raise GannError(f"{public(source)} is a {ours.kind} already; give a halo folder or a table")
            ours.require_seal()
        snapshot, truth = open_auriga(source, settings)
        with writing(output, where, overwrite) as cluster:
            ingest_snapshot(cluster, snapshot, truth, output, settings)
    stars = describe_store(Store.open(output.path))
    heading = f"{public(output.path)}: {stars['rows']:,} stars"
    if "r200" in stars:
        heading += f", R200 = {stars['r200']:.1f} kpc, a = {stars['scale_factor']:.3f}"
    return Outcome(output.path, [heading, *(f"  {line}" for line in (*store_lines(stars), *stars["notes"]))])


def open_star_store(path: UPath) -> Store:
    if path.exists() and (not (path / LEDGER).exists() or Output.find(path).kind == MOCK):
        raise GannError(f"{public(path)} is not a star store; make one from it with `gann stars ingest`")
    return Store.open(path, STAR_STORE)


def identify_stars(path: UPath) -> str:
    """A digest of `STARS`, which is a store or a table file. Refuses anything else."""
    if not is_table(path):
        return open_star_store(path).digest
    if not path.is_file():
        raise GannError(f"{public(path)} does not exist; check the path")
    return fingerprint([path])


def as_store(
    cluster: Cluster,
    path: UPath,
    parent: Output,
    settings: CatalogueSettings,
    extra: Sequence[str],
    keep_rows: bool,
) -> Store:
    """`STARS` as a store. A table is ingested inside `parent`, and then goes the same way as any store."""
    if not is_table(path):
        return open_star_store(path)
    name = digest([identify_stars(path), settings.only(CatalogueSettings), sorted(extra)])
    output = Output(parent.path / parent.annex / "stars" / f"{name}.zarr", STAR_STORE)
    parent.claim()
    parent.adopt(output)
    ingest_catalogue(cluster, path, output, settings, extra=extra, keep_rows=keep_rows)
    return replace(Store.open(output.path), label=public(path))


def _write_file(name: str, write: Callable[[Path], None], files: Files) -> None:
    with files.create(name) as draft:
        write(draft)


def _seal(output: Output, files: Files, parts: list[Receipt]) -> None:
    output.seal({}, {})
