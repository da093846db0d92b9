"""`gann accreted run` and `train`."""

import os
from collections.abc import Iterable
from typing import Any

from upath import UPath

from gann_dist.accreted.galaxy import plan_galaxy
from gann_dist.accreted.observed import plan_training, selection_variables
from gann_dist.accreted.settings import RunSettings, TrainSettings
from gann_dist.errors import GannError
from gann_dist.runtime.files import PathLike, locate, public
from gann_dist.runtime.jobs import Job, Step, digest, given, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.settings import split_options
from gann_dist.runtime.store import Store
from gann_dist.stars.schema import STAR_STORE
from gann_dist.workflows.outcome import Outcome, writing
from gann_dist.workflows.reports import MODEL, RUN, plan_report, subject, summarise
from gann_dist.workflows.stars import as_store, identify_stars

Paths = PathLike | Iterable[PathLike]


def run_accreted(stores: Paths, out: PathLike, *, overwrite: bool = False, **options: Any) -> Outcome:
    """Find the accreted disc stars of simulated galaxies, each with networks trained on its own environment.

    `options` are those of `gann accreted run`, such as `seeds=5`, `bulge_radius=1.2` or `workers=4`.
    Repeating the call resumes it, and more stores or seeds extend the run.
    """
    settings, where = split_options(RunSettings, options)
    run = Output.reserve(locate(out), RUN)
    galaxies: dict[str, Store] = {}
    for path in _locate_all(stores, "store"):
        name = path.name.removesuffix(".zarr")
        if name in galaxies:
            raise GannError(
                f"{public(path)} and {galaxies[name].label} would both be called {name}; rename one"
            )
        galaxies[name] = Store.open(path, STAR_STORE)
    subjects: dict[str, tuple[Step, str]] = {}
    seals: list[Job] = []
    for name, store in galaxies.items():
        results, score_seals = plan_galaxy(run, name, store, settings)
        subjects[name] = subject(results)
        seals += score_seals
    with writing(run, where, overwrite) as cluster:
        report = plan_report(run, _earlier_galaxies(run, galaxies) | subjects, seals)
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
    paths = [locate(disc), *_locate_all(environment, "environment")]
    wanted = [selection_variables(each) for each in (settings.disc_where, settings.environment_where)]
    for path in paths:
        identify_stars(path)
    with writing(model, where, overwrite) as cluster:
        stores = [
            as_store(cluster, path, model, settings, [*(settings.features or ()), *wanted[pool > 0]], False)
            for pool, path in enumerate(paths)
        ]
        ensemble = plan_training(model, stores[0], stores[1:], settings)
        report = plan_report(model, {MODEL: (ensemble.model, digest(ensemble.digests))})
        scatter(cluster, model, [report], "Training")
    return summarise(model)


def _locate_all(paths: Paths, what: str) -> list[UPath]:
    found = [locate(paths)] if isinstance(paths, str | os.PathLike | UPath) else list(map(locate, paths))
    if not found:
        raise GannError(f"no {what} was given; name at least one")
    return list(dict.fromkeys(found))


def _earlier_galaxies(run: Output, now: Iterable[str]) -> dict[str, tuple[Step, str]]:
    """Galaxies that earlier commands finished stay in the run's tables and report."""
    earlier = {}
    for piece, results in run.receipts():
        if piece.startswith("results/") and (name := piece.removeprefix("results/")) not in now:
            scores = Output(run.path / "scores" / f"{name}.zarr", "score store")
            begun = scores.receipt("layout")
            if not (scores.read_seal() and begun and results.key.items() <= begun.key.items()):
                raise GannError(
                    f"{public(run.path)} holds {name} unfinished; repeat the command with its store too"
                )
            earlier[name] = (given(results), digest(results.key))
    return earlier
