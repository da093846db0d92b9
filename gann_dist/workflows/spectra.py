"""`gann spectra cv`, `train`, `evaluate`, `importance` and `predict`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from upath import UPath

from gann_dist.errors import GannError, HaltError
from gann_dist.runtime.cluster import Cluster
from gann_dist.runtime.files import PathLike, locate, public
from gann_dist.runtime.jobs import Job, given, scatter, was_refused
from gann_dist.runtime.output import LEDGER, Output
from gann_dist.runtime.settings import ClusterSettings, split_options
from gann_dist.runtime.store import Facts, Store
from gann_dist.spectra.analyses import plan_estimates, plan_evaluation, plan_validation
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.importance import plan_importance
from gann_dist.spectra.instrument import converted_basis
from gann_dist.spectra.labels import plan_labels
from gann_dist.spectra.model import Model
from gann_dist.spectra.noise import check_noise, is_synthetic, plan_noise
from gann_dist.spectra.sample import Request, plan_sample
from gann_dist.spectra.schema import LABELS, SPECTRA_STORE
from gann_dist.spectra.settings import (
    CutSettings,
    EvaluateSettings,
    ImportanceSettings,
    LearnerSettings,
    NoiseSettings,
    PermutationSettings,
    TrainSettings,
)
from gann_dist.spectra.training import Recipe
from gann_dist.stars.schema import ESTIMATE_STORE
from gann_dist.workflows.outcome import Outcome, paths_in, writing
from gann_dist.workflows.prediction import write_prediction
from gann_dist.workflows.reports import SOLE, is_reported, plan_report, results_stem, subject, summarise

RUN, MODEL, PREDICTION = "spectra run", "spectra model", "spectra prediction"
IMPORTANCE = "spectra importance run"


def cross_validate_spectra(
    store: PathLike, out: PathLike, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Estimate each labelled star with a model that never saw it, and report the errors.

    `options` are those of `gann spectra cv`, such as `model="network"` or `labels="galah.fits"`.
    """
    return _fit("cv", store, Output.reserve(locate(out), RUN), overwrite, options)


def train_spectra(store: PathLike, out: PathLike, *, overwrite: bool = False, **options: Any) -> Outcome:
    """Train a model on all the labelled stars, and calibrate its errors on a held-out share of them.

    `options` are those of `gann spectra train`, such as `model="network"` or `target="alpha_fe"`.
    """
    return _fit("train", store, Output.reserve(locate(out), MODEL), overwrite, options)


def evaluate_spectra(
    model: PathLike, store: PathLike, out: PathLike, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Compare a model's estimates with the labels of stars that it was not trained on."""
    settings, where = split_options(EvaluateSettings, options)
    trained, spectra = _open_pair(model, store)
    output = Output.reserve(locate(out), RUN)
    request = Request(settings, trained.targets, trained.basis, 1, 0)
    resolved = settings.only(CutSettings) | {"noise_mode": _noise_mode(settings)}
    key = {"command": "evaluate", "input model": trained.digest} | resolved
    about = _about("evaluate", spectra, resolved)

    def plan(sample: Job, stars: int) -> Job:
        return plan_evaluation(output, trained, sample, about)

    return _analyse(output, spectra, settings, request, key, where, overwrite, plan, locate(model))


def spectra_importance(
    model: PathLike, store: PathLike, out: PathLike, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Find the wavelengths that a model relies on, by permuting each among a store's labelled stars.

    `options` are those of `gann spectra importance`, such as `repeats=10`.
    """
    settings, where = split_options(ImportanceSettings, options)
    trained, spectra = _open_pair(model, store)
    output = Output.reserve(locate(out), IMPORTANCE)
    request = Request(settings, trained.targets, trained.basis, 1, settings.seed)
    resolved = settings.only(PermutationSettings) | settings.only(CutSettings)
    resolved["noise_mode"] = _noise_mode(settings)
    plan = partial(plan_importance, output, trained, settings, _about("importance", spectra, resolved))
    key = {"input model": trained.digest} | resolved
    return _analyse(output, spectra, settings, request, key, where, overwrite, plan, locate(model))


def predict_spectra(
    model: PathLike, store: PathLike, out: PathLike, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Estimate every spectrum of a store. `out` ends in .fits, .parquet, .csv, .ecsv or .zarr."""
    where = ClusterSettings.parse(options)
    trained, spectra = _open_pair(model, store)

    def plan(cluster: Cluster, output: Output, rows: Output) -> tuple[Job, Job]:
        return plan_estimates(
            output, rows, results_stem(output), trained, spectra, _about("predict", spectra, {})
        )

    key = {"input model": trained.digest, "input spectra": spectra.digest}
    return write_prediction(
        locate(out), (PREDICTION, ESTIMATE_STORE), key, where, overwrite, plan, [locate(model), spectra.path]
    )


def _fit(command: str, store: PathLike, output: Output, overwrite: bool, options: Facts) -> Outcome:
    settings, where = split_options(TrainSettings, options)
    spectra = open_spectra_store(store)
    if settings.folds_by and not is_synthetic(spectra):
        raise GannError(f"{spectra.label} is no grid, so its folds are by star; leave out --folds-by")
    defaults: Facts = {"min_samples_split": 10}
    if is_synthetic(spectra):
        defaults = {"min_samples_split": 2, "folds_by": "atmosphere"}
    unset = {name: value for name, value in defaults.items() if getattr(settings, name) is None}
    settings = settings.model_copy(update=unset | {"noise_mode": _noise_mode(settings, settings.noise_mode)})
    targets = [name for name in LABELS if name in (settings.target or LABELS)]
    recipe = Recipe(settings, targets, converted_basis(Basis.of(spectra.facts["attrs"]), settings.basis))
    request = Request(
        settings,
        targets,
        recipe.basis,
        settings.folds,
        settings.seed,
        settings.folds_by == "atmosphere",
        settings.noise_mode == "test",
    )
    resolved = (
        settings.only(LearnerSettings)
        | {"target": targets, "noise_mode": settings.noise_mode}
        | settings.only(CutSettings)
    )
    idle = settings.idle | (set() if settings.folds_by else {"folds_by"})
    resolved = {name: value for name, value in resolved.items() if name not in idle}

    def plan(sample: Job, stars: int) -> Job:
        folds = range(settings.folds) if command == "cv" else recipe.folds_to_calibrate(stars)
        about = _about(command, spectra, resolved)
        return plan_validation(output, recipe, sample, about, folds, keep=command == "train")

    return _analyse(
        output, spectra, settings, request, {"command": command} | resolved, where, overwrite, plan
    )


def _analyse(
    output: Output,
    store: Store,
    settings: TrainSettings | EvaluateSettings,
    request: Request,
    key: Facts,
    where: ClusterSettings,
    overwrite: bool,
    plan: Callable[[Job, int], Job],
    *models: UPath,
) -> Outcome:
    """Gather the labelled stars, and then run what `plan` makes of them and their number."""
    if settings.columns and not settings.labels:
        raise GannError("--column names a column of a label table; give one with --labels")
    labels, label_key = plan_labels(settings)
    key, noise = key | label_key | {"input spectra": store.digest}, given(None)
    if settings.noise_from and key["noise_mode"] != "none":
        check_noise(store, observed := open_spectra_store(settings.noise_from), request.basis)
        key, noise = key | {"input noise": observed.digest}, plan_noise(store, observed, request.cuts)
    with writing(output, where, overwrite, [store.path, *paths_in(settings), *models]) as cluster:
        if is_reported(output, key):
            return summarise(output)
        sample = plan_sample(output, store, labels, noise, request, key)
        stars = scatter(cluster, output, [sample], "Choosing stars")[sample].facts["stars"]
        report = plan_report(output, {SOLE: subject(plan(sample, stars))})
        try:
            scatter(cluster, output, [report], "Fitting and testing")
        except HaltError:
            raise
        except GannError:
            if was_refused(output) and [name for name, _ in output.receipts()] == [sample.name]:
                output.discard()  # nothing worth resuming, and it would refuse the corrected command
            raise
    return summarise(output)


def _noise_mode(settings: NoiseSettings, asked: str = "test") -> str:
    return asked if settings.noise_from else "none"


def _about(command: str, store: Store, settings: Facts) -> Facts:
    return {"name": store.path.name.removesuffix(".zarr"), "command": command, "settings": settings}


def open_spectra_store(store: PathLike) -> Store:
    path = locate(store)
    if path.exists() and not (path / LEDGER).exists():
        raise GannError(f"{public(path)} is not a spectra store; make one from it with `gann spectra ingest`")
    return Store.open(path, SPECTRA_STORE)


def _open_pair(model: PathLike, store: PathLike) -> tuple[Model, Store]:
    output = Output.find(locate(model))
    if output.kind == RUN:
        raise GannError(
            f"{public(output.path)} is a run, which keeps no model; make one with `gann spectra train`"
        )
    trained, spectra = Model.open(Output.find(locate(model), MODEL).require_seal()), open_spectra_store(store)
    trained.check_usable(spectra)
    return trained, spectra
