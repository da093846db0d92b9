"""The whole study in one command: 24 mock galaxies and every experiment, on all the cores."""

import json
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np
from distributed import Client, get_task_stream

import gann_dist
from benchmarks import peers
from benchmarks.calibration import varied
from benchmarks.harness import apart, one_core, show
from gann_dist.accreted.published import TABLE_2
from gann_dist.models.settings import NetworkSettings
from gann_dist.runtime.local import local_cluster


def study(folder: Path, stars: int, seeds: int, seed: int) -> None:
    """The mocks have the accreted fractions of the paper's 24 discs."""
    rng, stores = np.random.default_rng(seed), []
    print(f"All experiments on {len(TABLE_2)} mocks of {stars // 2:,} stars, {seeds} seeds")
    with local_cluster(None) as cluster, Client(cluster):
        for index, row in enumerate(TABLE_2.values()):
            settings = {"accreted_fraction": row.accreted_fraction, "seed": 100 * seed + index} | varied(rng)
            mock = gann_dist.mock_stars(folder / "mock", stars=stars // 2, **settings)
            stores.append(gann_dist.ingest_stars(mock, folder / f"mock-{index + 1}.zarr"))
            shutil.rmtree(mock)

    start = time.perf_counter()
    with local_cluster(None) as cluster, Client(cluster) as client, get_task_stream() as stream:
        gann_dist.run_accreted(stores, folder / "run", seeds=seeds, experiment="all")
        workers = len(client.nthreads())
    ours, busy = time.perf_counter() - start, Counter()
    for task in stream.data:
        spans = (each["stop"] - each["start"] for each in task["startstops"] if each["action"] == "compute")
        busy[task["key"][0].rsplit("-", 1)[0]] += sum(spans)
    share = busy.total() / (workers * ours)
    show(f"gann, on {workers} workers, from a cold start", f"{ours / 60:.1f} min")
    show("workers busy", f"{share:.1%}", "85%", share >= 0.85)
    show("of which", ", ".join(f"{name} {spent / busy.total():.0%}" for name, spent in busy.most_common(5)))
    show("the run's size", f"{sum(file.stat().st_size for file in (folder / 'run').rglob('*')) / 1e9:.1f} GB")

    fits, theirs = _plain_keras(folder / "run")
    show(f"the same {fits:,} fits in plain Keras, projected", f"{theirs / 3600:.1f} core-hours")
    show(
        f"that on {workers} cores, with no scoring",
        f"{theirs / workers / 3600:.1f} h, {theirs / workers / ours:.0f}x",
    )


def _plain_keras(run: Path) -> tuple[int, float]:
    """The author's 25 epochs at batch 32, from the measured time of a step of each architecture."""
    steps, fits = Counter(), 0
    for path in run.glob("_gann/pieces/*seed-*.json"):
        piece = json.loads(path.read_text())
        if piece["facts"]:
            widths = NetworkSettings(shape=piece["key"]["shape"], width=piece["key"]["width"]).widths
            steps[widths] += 25 * np.ceil(0.9 * piece["facts"]["stars"] / 32)
            fits += 1
    with one_core():
        return fits, sum(count * apart(peers.step_seconds, widths) for widths, count in steps.items())
