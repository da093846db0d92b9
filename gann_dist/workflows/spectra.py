"""`gann spectra cv`, `train`, `evaluate` and `predict`."""

from collections.abc import Callable
from typing import Any

from gann_dist.errors import GannError
from gann_dist.runtime.cluster import Cluster
from gann_dist.runtime.files import PathLike, locate, public
from gann_dist.runtime.jobs import Job, check_key, scatter
from gann_dist.runtime.output import LEDGER, Output
from gann_dist.runtime.settings import ClusterSettings, split_options
from gann_dist.runtime.store import Facts, Store, is_whole
from gann_dist.spectra.analyses import RESULTS, plan_estimates, plan_evaluation, plan_validation
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.instrument import converted_basis
from gann_dist.spectra.labels import plan_labels
from gann_dist.spectra.model import Model
from gann_dist.spectra.sample import Request, plan_sample
from gann_dist.spectra.schema import ESTIMATE_STORE, LABELS, SPECTRA_STORE
from gann_dist.spectra.settings import (
    CutSettings,
    EvaluateSettings,
    LabelSettings,
    LearnerSettings,
    TrainSettings,
)
from gann_dist.spectra.training import Recipe
from gann_dist.workflows.outcome import Outcome, writing
from gann_dist.workflows.prediction import write_prediction
from gann_dist.workflows.reports import SOLE, plan_report, results_stem, subject, summarise

RUN, MODEL, PREDICTION = "spectra run", "spectra model", "spectra prediction"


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
    request = Request(settings, trained.targets, trained.basis, folds=1, seed=0)
    key = {"command": "evaluate", "input model": trained.digest} | settings.only(CutSettings)
    about = _about("evaluate", spectra, settings.only(CutSettings))

    def plan(sample: Job, stars: int) -> Job:
        return plan_evaluation(output, trained, sample, about)

    return _analyse(output, spectra, settings, request, key, where, overwrite, plan)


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
    return write_prediction(locate(out), (PREDICTION, ESTIMATE_STORE), key, where, overwrite, plan)


def _fit(command: str, store: PathLike, output: Output, overwrite: bool, options: Facts) -> Outcome:
    settings, where = split_options(TrainSettings, options)
    spectra = _open_store(store)
    targets = [name for name in LABELS if name in (settings.target or LABELS)]
    recipe = Recipe(settings, targets, converted_basis(Basis.of(spectra.facts["attrs"]), settings.basis))
    request = Request(settings, targets, recipe.basis, settings.folds, settings.seed)
    resolved = settings.only(LearnerSettings) | {"target": targets} | settings.only(CutSettings)
    resolved = {name: value for name, value in resolved.items() if name not in settings.idle}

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
    settings: LabelSettings,
    request: Request,
    key: Facts,
    where: ClusterSettings,
    overwrite: bool,
    plan: Callable[[Job, int], Job],
) -> Outcome:
    """Gather the labelled stars, and then run what `plan` makes of them and their number."""
    if settings.columns and not settings.labels:
        raise GannError("--column names a column of a label table; give one with --labels")
    labels, label_key = plan_labels(settings)
    key = key | label_key | {"input spectra": store.digest}
    if not overwrite and (done := output.receipt(RESULTS)):
        check_key(public(output.path), "results", done.key, key)
        if is_whole(output):
            return summarise(output)
    with writing(output, where, overwrite) as cluster:
        sample = plan_sample(output, store, labels, request, key)
        stars = scatter(cluster, output, [sample], "Choosing stars")[sample].facts["stars"]
        report = plan_report(output, {SOLE: subject(plan(sample, stars))})
        try:
            scatter(cluster, output, [report], "Fitting and testing")
        except GannError:
            if [name for name, _ in output.receipts()] == [sample.name]:
                output.discard()  # nothing worth resuming, and it would refuse the corrected command
            raise
    return summarise(output)


def _about(command: str, store: Store, settings: Facts) -> Facts:
    return {"name": store.path.name.removesuffix(".zarr"), "command": command, "settings": settings}


def _open_store(store: PathLike) -> Store:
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
    trained, spectra = Model.open(Output.find(locate(model), MODEL).require_seal()), _open_store(store)
    trained.check_usable(spectra)
    return trained, spectra
