"""`gann accreted run`, `train` and `predict`."""

from collections.abc import Iterable
from typing import Any

from upath import UPath

from gann_dist.accreted.census import plan_results
from gann_dist.accreted.ensemble import Model
from gann_dist.accreted.galaxy import plan_galaxy
from gann_dist.accreted.inputs import require
from gann_dist.accreted.observed import conditions_for, plan_model_results, plan_training, variables_of
from gann_dist.accreted.scores import SCORE_STORE, plan_scores
from gann_dist.accreted.settings import PredictSettings, RunSettings, TrainSettings
from gann_dist.errors import GannError
from gann_dist.runtime.cluster import Cluster
from gann_dist.runtime.files import PathLike, Paths, locate, locate_all, public
from gann_dist.runtime.jobs import Job, Step, digest, given, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.settings import split_options
from gann_dist.runtime.store import Store
from gann_dist.runtime.tables.formats import is_table
from gann_dist.stars.settings import CatalogueSettings
from gann_dist.workflows.outcome import Outcome, writing
from gann_dist.workflows.prediction import write_prediction
from gann_dist.workflows.reports import SOLE, plan_report, results_stem, subject, summarise
from gann_dist.workflows.stars import as_store, identify_stars, open_star_store

RUN, MODEL, PREDICTION = "GANN run", "GANN model", "GANN prediction"


def run_accreted(stores: Paths, out: PathLike, *, overwrite: bool = False, **options: Any) -> Outcome:
    """Find the accreted disc stars of simulated galaxies, each with networks trained on its own environment.

    `options` are those of `gann accreted run`, such as `seeds=5`, `bulge_radius=1.2` or `workers=4`.
    Repeating the call resumes it, and more stores or seeds extend the run.
    """
    settings, where = split_options(RunSettings, options)
    run = Output.reserve(locate(out), RUN)
    galaxies: dict[str, Store] = {}
    for path in locate_all(stores, "store"):
        name = path.name.removesuffix(".zarr")
        if name in galaxies:
            raise GannError(
                f"{public(path)} and {galaxies[name].label} would both be called {name}; rename one"
            )
        galaxies[name] = open_star_store(path)
    with writing(run, where, overwrite) as cluster:
        subjects, seals = _earlier_galaxies(run, galaxies), []
        for name, store in galaxies.items():
            results, score_seals = plan_galaxy(run, name, store, settings)
            subjects[name] = subject(results)
            seals += score_seals
        report = plan_report(run, subjects, seals)
        scatter(cluster, run, [report], "Training and scoring")
    return summarise(run)


def train_accreted(
    disc: PathLike, environment: Paths, out: PathLike, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Train networks to tell `environment` stars (label 1) from `disc` stars (label 0).

    Each is a star store or a table file. `options` are those of `gann accreted train`, such as
    `features=["fe_h", "alpha_fe"]` or `environment_where=["abs(height) > 5"]`.
    """
    settings, where = split_options(TrainSettings, options)
    model = Output.reserve(locate(out), MODEL)
    paths = [locate(disc), *locate_all(environment, "environment")]
    names = [path.name for path in paths]
    selections = [conditions_for(settings.disc_where, names[0], names[:1])]
    selections += [conditions_for(settings.environment_where, name, names[1:]) for name in names[1:]]
    for path in paths:
        identify_stars(path)
    readings = _own_columns(paths, settings)
    with writing(model, where, overwrite) as cluster:
        stores = [
            as_store(
                cluster, path, model, reading, [*(settings.features or ()), *variables_of(conditions)], False
            )
            for path, reading, conditions in zip(paths, readings, selections, strict=True)
        ]
        results = plan_model_results(
            model, results_stem(model), plan_training(model, stores, selections, settings)
        )
        scatter(cluster, model, [plan_report(model, {SOLE: subject(results)})], "Training")
    return summarise(model)


def predict_accreted(
    model: PathLike, stars: PathLike, out: PathLike, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Score `stars`, a store or a table file, with a model's or a run's networks.

    `out` ends in .fits, .parquet, .csv, .ecsv or .zarr. `options` are those of `gann accreted predict`.
    """
    settings, where = split_options(PredictSettings, options)
    path, ensemble = locate(stars), _open_model(locate(model), settings.galaxy).as_ensemble()

    def plan(cluster: Cluster, output: Output, rows: Output) -> tuple[Job, Job]:
        store = as_store(cluster, path, output, settings, ensemble.features, keep_rows=True)
        require(
            store,
            ensemble.features,
            "the networks need it: name its column with --column, or train without it",
        )
        work = output.path / output.annex
        scores = plan_scores(
            store, ensemble, rows, lambda seed: Output(work / f"seed-{seed}.zarr", SCORE_STORE)
        )
        about = given({"notes": [], "settings": settings.model_dump(mode="json")})
        return scores.ensemble.seal, plan_results(
            output, results_stem(output), path.name, store, ensemble, scores, about
        )

    key = settings.only(CatalogueSettings) | {
        "input model": ensemble.digests,
        "input stars": identify_stars(path),
    }
    return write_prediction(locate(out), (PREDICTION, SCORE_STORE), key, where, overwrite, plan)


def _open_model(path: UPath, galaxy: str | None) -> Model:
    output = Output.find(path, MODEL, RUN)
    seal = output.require_seal()
    if output.kind == MODEL:
        if galaxy:
            raise GannError(f"{public(path)} is a model, which has no galaxies; leave out --galaxy")
        return Model(seal, "")
    names = list(seal.facts["subjects"])
    if galaxy not in names and (galaxy or names[1:]):
        raise GannError(f"{public(path)} has networks for {', '.join(names)}; choose one with --galaxy")
    return Model(seal, f"models/{galaxy or names[0]}/")


def _own_columns(paths: list[UPath], settings: CatalogueSettings) -> list[CatalogueSettings]:
    """Each `--column` applies to the tables that have it. The reader refuses one that none has."""
    if not settings.columns:
        return [settings] * len(paths)
    from gann_dist.runtime.tables.read import open_table

    headers = [
        {each.name.lower() for each in open_table(path).columns} if is_table(path) else set()
        for path in paths
    ]
    known = set().union(*headers)
    return [
        settings.model_copy(
            update={
                "columns": {
                    name: own for name, own in settings.columns.items() if own.lower() not in known - header
                }
            }
        )
        for header in headers
    ]


def _earlier_galaxies(run: Output, now: Iterable[str]) -> dict[str, tuple[Step, str]]:
    """Galaxies that earlier commands finished stay in the run's tables and report."""
    earlier = {}
    for piece, results in run.receipts():
        if piece.startswith("results/") and (name := piece.removeprefix("results/")) not in now:
            scores = Output(run.path / "scores" / f"{name}.zarr", SCORE_STORE)
            begun = scores.receipt("layout")
            if not (scores.read_seal() and begun and results.key.items() <= begun.key.items()):
                raise GannError(
                    f"{public(run.path)} holds {name} unfinished; repeat the command with its store too"
                )
            earlier[name] = (given(results), digest(results.key))
    return earlier
