"""Training and scoring on one core, on a mock galaxy."""

from pathlib import Path

import numpy as np
from distributed import Client
from sklearn.metrics import average_precision_score, precision_score, recall_score

import gann_dist
from benchmarks import peers
from benchmarks.harness import apart, one_core, seconds, show
from gann_dist.accreted.inputs import network_inputs
from gann_dist.accreted.metrics import THRESHOLDS
from gann_dist.accreted.settings import PAPER_FEATURES
from gann_dist.models import network
from gann_dist.models.settings import NetworkSettings
from gann_dist.runtime.local import local_cluster


def galaxy(folder: Path, stars: int, seed: int):
    mock = gann_dist.mock_stars(folder / "mock", stars=stars, seed=seed)
    return gann_dist.ingest_stars(mock, folder / "galaxy.zarr")


def training(folder: Path, stars: int, seeds: int, seed: int) -> None:
    store = galaxy(folder, stars, seed)
    for class_size in (40_000, 1_000):
        print(f"Training on {2 * class_size:,} stars of a mock of {stars:,}, {seeds} seeds, one core")
        run = folder / f"run-{class_size}"
        with one_core():
            ours = _one_more_seed(store, run, seeds, class_size)
            sample, disc, truth, our_scores = _read_run(store, run, seeds)
            if len(sample["pool"]) != 2 * class_size:
                raise SystemExit("This mock's environment is too small for the sample; raise --stars.")
            work = (network_inputs(sample, PAPER_FEATURES), (sample["pool"] > 0).astype(np.float32), disc)
            times, their_scores = apart(peers.train, peers.authors_recipe, *work, seeds, folder)
            show("gann: one more seed", f"{ours:.2f} s")
            _ratio("the author's recipe", np.median(times), ours, 25 if class_size == 40_000 else None)
            if class_size == 40_000:
                times, _ = apart(peers.train, peers.tuned_xla, *work, seeds, folder)
                _ratio("a tuned XLA script", np.median(times), ours, 2)
        _compare_quality(truth, our_scores, their_scores)


def scoring(folder: Path, stars: int, seeds: int, seed: int) -> None:
    print(f"Scoring a mock of {stars:,} stars, one core")
    columns = gann_dist.open_stars(galaxy(folder, stars, seed))[list(PAPER_FEATURES)].dropna("star").compute()
    inputs = network_inputs({name: columns[name].values for name in PAPER_FEATURES}, PAPER_FEATURES)
    with one_core():
        ours, theirs = apart(_our_rate, inputs), apart(peers.predict_rate, np.ascontiguousarray(inputs))
        limit = apart(peers.matrix_product_limit)
    show("gann", f"{ours:,.0f} stars/s")
    show("model.predict", f"{theirs:,.0f} stars/s, {ours / theirs:.1f}x", "15x", ours >= 15 * theirs)
    show("matrix-product limit", f"{limit:,.0f} stars/s, {ours / limit:.0%}", "60%", ours >= 0.6 * limit)


def _our_rate(inputs) -> float:
    labels = inputs[:2000, 1] < 0.5
    weights = network.fit(inputs[:2000], labels, NetworkSettings(epochs=1), np.random.default_rng(0)).weights
    return len(inputs) / min(seconds(network.score, weights, inputs) for _ in range(8))


def _one_more_seed(store, run: Path, seeds: int, class_size: int) -> float:
    """What each seed adds to a whole run on a warm worker: fit, scores, stores, metrics and scheduling."""
    with local_cluster(1) as cluster, Client(cluster):
        few, _, one, many = (
            seconds(
                gann_dist.run_accreted,
                store,
                f"{run}{suffix}",
                seeds=count,
                class_size=class_size,
                method="paper",
            )
            for suffix, count in (("-cold", 1), ("-warm", 1), ("-one", 1), ("", seeds + 1))
        )
    show("gann: a whole run of one seed, cold and warm", f"{few:.1f} s, {one:.1f} s")
    return (many - one) / seeds


def _read_run(store, run: Path, seeds: int):
    stars, scores = gann_dist.open_stars(store), gann_dist.open_stars(run / "scores" / "galaxy.zarr")
    disc = ((scores.evaluated == 1) & scores.score.notnull()).values
    inputs = network_inputs({name: stars[name].values[disc] for name in PAPER_FEATURES}, PAPER_FEATURES)
    each = [
        gann_dist.open_stars(run / f"seeds/galaxy/seed-{seed}.zarr").score.values[disc]
        for seed in range(seeds)
    ]
    sample = dict(np.load(run / "models" / "galaxy" / "sample.npz"))
    return sample, np.ascontiguousarray(inputs), stars.accreted.values[disc] == 1, each


def _ratio(name: str, theirs: float, ours: float, target: float | None) -> None:
    show(name, f"{theirs:.1f} s, {theirs / ours:.1f}x", f"{target}x", target and theirs >= target * ours)


def quality(truth, scores) -> dict[str, float]:
    figures = {"average precision": average_precision_score(truth, scores)}
    for threshold in THRESHOLDS:
        figures[f"precision at {threshold}"] = precision_score(
            truth, scores > threshold, zero_division=np.nan
        )
        figures[f"recall at {threshold}"] = recall_score(truth, scores > threshold)
    return figures


def _compare_quality(truth, ours, theirs) -> None:
    ours, theirs = ([quality(truth, scores) for scores in each] for each in (ours, theirs))
    for name in ours[0]:
        mine, reference = np.nanmean([row[name] for row in ours]), [row[name] for row in theirs]
        mean, scatter = np.nanmean(reference), np.nanstd(reference, ddof=1)
        allowed = 0.01 if name == "average precision" else scatter
        figure = f"{mine:.3f}; the author's {mean:.3f} +- {scatter:.3f}"
        if mine > mean + allowed:
            show(name, f"{figure}  [higher by more than {allowed:.3f}]")
        else:
            show(name, figure, f"within {allowed:.3f}", mine >= mean - allowed)
