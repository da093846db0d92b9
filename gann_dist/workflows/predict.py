"""`gann accreted predict`: a row for every star, and a report beside the table."""

from functools import partial
from typing import Any

from upath import UPath

from gann_dist.accreted.census import plan_results
from gann_dist.accreted.ensemble import Model
from gann_dist.accreted.inputs import require
from gann_dist.accreted.scores import plan_scores
from gann_dist.accreted.settings import PredictSettings
from gann_dist.errors import GannError
from gann_dist.report import GENERATOR
from gann_dist.runtime.files import PathLike, locate, public, remove
from gann_dist.runtime.jobs import Job, check_key, given, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.settings import split_options
from gann_dist.runtime.store import Store, is_whole
from gann_dist.runtime.tables.formats import WRITABLE
from gann_dist.stars.settings import CatalogueSettings
from gann_dist.workflows import reports
from gann_dist.workflows.outcome import Outcome, writing
from gann_dist.workflows.stars import as_store, identify_stars


def predict_accreted(
    model: PathLike, stars: PathLike, out: PathLike, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Score `stars`, a store or a table file, with a model's or a run's networks.

    `out` ends in .fits, .parquet, .csv, .ecsv or .zarr. `options` are those of `gann accreted predict`.
    """
    settings, where = split_options(PredictSettings, options)
    stars, table = locate(stars), locate(out)
    ensemble = _open_model(locate(model), settings.galaxy).as_ensemble()
    key = settings.only(CatalogueSettings) | {
        "input model": ensemble.digests,
        "input stars": identify_stars(stars),
    }
    output = _reserve(table)
    work = output.path / output.annex
    scores_output = Output(table if table.suffix == ".zarr" else work / "scores.zarr", "score store")
    if not overwrite and (done := output.receipt("table")):
        check_key(public(table), "scores", done.key, key)
        parts = [output, scores_output] if table.suffix == ".zarr" else [output]
        if all(map(is_whole, parts)) and reports.page_path(output).exists():
            return reports.summarise(output)

    with writing(output, where, overwrite) as cluster:
        remove(reports.page_path(output))
        store = as_store(cluster, stars, output, settings, ensemble.features, keep_rows=True)
        require(
            store,
            ensemble.features,
            "the networks need it: name its column with --column, or train without it",
        )
        scores = plan_scores(
            store, ensemble, scores_output, lambda seed: Output(work / f"seed-{seed}.zarr", "score store")
        )
        name = stars.name
        results = plan_results(
            output, reports.results_stem(output, name), name, store, ensemble, scores, given({"notes": []})
        )
        export = Job(partial(_export, table), [scores.ensemble.seal], output=output, name="table", key=key)
        report = reports.plan_report(output, {name: reports.subject(results)}, [export])
        scatter(cluster, output, [report], "Scoring")
    return reports.summarise(output)


def _open_model(path: UPath, galaxy: str | None) -> Model:
    output = Output.find(path, reports.MODEL, reports.RUN)
    seal = output.open()
    if output.kind == reports.MODEL:
        if galaxy:
            raise GannError(f"{public(path)} is a model, which has no galaxies; leave out --galaxy")
        return Model(seal, "")
    names = list(seal.facts["subjects"])
    if galaxy not in names and (galaxy or names[1:]):
        raise GannError(f"{public(path)} has networks for {', '.join(names)}; choose one with --galaxy")
    return Model(seal, f"models/{galaxy or names[0]}/")


def _reserve(table: UPath) -> Output:
    """The table and its page lie among the user's own files, none of which may be replaced."""
    if table.suffix.lower() not in WRITABLE and table.suffix != ".zarr":
        raise GannError(f"cannot write {public(table)}; end its name in {', '.join(WRITABLE)} or .zarr")
    output = Output.reserve(
        table.with_name(table.name + reports.ANNEX_SUFFIX), reports.PREDICTION, annex=True
    )
    written = output.receipt("table")
    ours = table in [child.path for child in output.children()] or (
        written is not None and table.name in written.files and not any(written.faults(deep=True))
    )
    page = reports.page_path(output)
    for path, free in ((table, ours), (page, page.is_file() and GENERATOR.encode() in page.read_bytes())):
        if path.exists() and not free:
            raise GannError(
                f"{public(path)} exists and is not as gann wrote it; move it, or choose another --out"
            )
    return output


def _export(table: UPath, files: Files, sealed: Receipt) -> None:
    from gann_dist.runtime.tables.write import write_table

    if sealed.folder != table:
        store = Store.open(sealed.folder)
        layout = store.layout
        blocks = (block.read(*layout.variables) for block in store.blocks())
        with files.create(table.name) as draft, draft.open("wb") as file:
            write_table(file, table.suffix, blocks, layout.rows, layout.variables, store.facts["text_width"])
