"""What every `predict` shares: a table among the user's own files, with its report beside it."""

from collections.abc import Callable
from functools import partial

from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.cluster import Cluster
from gann_dist.runtime.files import public
from gann_dist.runtime.jobs import Job, check_key, scatter
from gann_dist.runtime.output import ANNEX_SUFFIX, Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.settings import ClusterSettings
from gann_dist.runtime.store import Facts, Store, is_whole
from gann_dist.runtime.tables.formats import WRITABLE
from gann_dist.workflows import reports
from gann_dist.workflows.outcome import Outcome, writing

# Given the prediction and the store for its rows: the job that seals that store, and that of the results.
Planner = Callable[[Cluster, Output, Output], tuple[Job, Job]]


def write_prediction(
    table: UPath, kinds: tuple[str, str], key: Facts, where: ClusterSettings, overwrite: bool, plan: Planner
) -> Outcome:
    """`kinds` are those of the prediction and of the store of its rows."""
    output = _reserve(table, kinds[0])
    rows = Output(table if table.suffix == ".zarr" else output.path / output.annex / "rows.zarr", kinds[1])
    if done := output.receipt("table"):
        overwrite = overwrite or not table.exists()
    if done and not overwrite:
        check_key(public(table), "results", done.key, key)
        if (
            is_whole(output)
            and (rows.path != table or is_whole(rows))
            and reports.page_owner(output) == table.name
        ):
            return reports.summarise(output)
    with writing(output, where, overwrite) as cluster:
        sealed, results = plan(cluster, output, rows)
        export = Job(partial(_export, table), [sealed], output=output, name="table", key=key)
        report = reports.plan_report(output, {reports.SOLE: reports.subject(results)}, [export])
        scatter(cluster, output, [report], "Predicting")
    return reports.summarise(output)


def export_store(store: Store, files: Files, name: str) -> None:
    from gann_dist.runtime.tables.write import write_table

    layout = store.layout
    blocks = (block.read(*layout.variables) for block in store.blocks())
    with files.create(name) as draft, draft.open("wb") as file:
        write_table(
            file, UPath(name).suffix, blocks, layout.rows, layout.variables, store.facts["text_width"]
        )


def _reserve(table: UPath, kind: str) -> Output:
    """Neither the table nor its page may replace a file of the user's."""
    if table.suffix.lower() not in WRITABLE and table.suffix != ".zarr":
        raise GannError(f"cannot write {public(table)}; end its name in {', '.join(WRITABLE)} or .zarr")
    output = Output.reserve(table.with_name(table.name + ANNEX_SUFFIX), kind, annex=True)
    written = output.receipt("table")
    ours = table in [child.path for child in output.children()] or (
        written is not None and table.name in written.files and not any(written.faults(deep=True))
    )
    for path, free in ((table, ours), (reports.page_path(output), reports.page_owner(output))):
        if path.exists() and not free:
            raise GannError(
                f"{public(path)} exists and is not as gann wrote it; move it, or choose another --out"
            )
    return output


def _export(table: UPath, files: Files, sealed: Receipt) -> None:
    if sealed.folder != table:
        export_store(Store.open(sealed.folder), files, table.name)
