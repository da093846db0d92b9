"""How right the calibrated method is, on mocks that had no part in its design, with truth withheld."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client
from sklearn.metrics import f1_score, precision_recall_curve

import gann_dist
from benchmarks.harness import show
from gann_dist.accreted.inputs import network_inputs
from gann_dist.accreted.settings import PAPER_FEATURES
from gann_dist.models import network
from gann_dist.models.settings import NetworkSettings
from gann_dist.runtime.local import local_cluster

FRACTIONS = (0.02, 0.05, 0.12, 0.22, 0.36)
RANGES = {"chemistry": (0.6, 1.5), "gradient": (0, 0.06), "scatter": (0.6, 1.5), "heating": (0.5, 2)}
HARD = (
    {"accreted_fraction": 0.02, "chemistry": 0.4, "heating": 2},
    {"accreted_fraction": 0.12, "chemistry": 0.2},
    {"accreted_fraction": 0.12, "scatter": 2.5},
    {"accreted_fraction": 0.45, "sunken_merger": True},
    {"accreted_fraction": 0.12, "stars": 20_000},
)


def varied(rng: np.random.Generator) -> dict[str, float]:
    return {name: round(rng.uniform(*ends), 3) for name, ends in RANGES.items()}


def calibration(folder: Path, stars: int, seeds: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    kinds = {
        "default": [{"accreted_fraction": fraction} for fraction in FRACTIONS],
        "varied": [{"accreted_fraction": fraction} | varied(rng) for fraction in FRACTIONS * 4],
        "sunken": [{"accreted_fraction": fraction, "sunken_merger": True} for fraction in FRACTIONS[2:] * 2],
        "hard": HARD,
    }
    mocks = [(kind, settings) for kind, listed in kinds.items() for settings in listed]
    print(f"Calibration on {len(mocks)} mocks of {stars // 2:,} stars, {seeds} seeds")
    with local_cluster(None) as cluster, Client(cluster) as client:
        for index, (_, settings) in enumerate(mocks):
            mock = gann_dist.mock_stars(
                folder / "mock", **{"stars": stars // 2, "seed": 1000 * seed + index} | settings
            )
            gann_dist.ingest_stars(mock, folder / f"truth/{index}.zarr")
            gann_dist.ingest_stars(mock, folder / f"{index}.zarr", truth=False)
            shutil.rmtree(mock)
        gann_dist.run_accreted(sorted(folder.glob("*.zarr")), folder / "run", seeds=seeds)
        rows = client.gather([client.submit(_judge, folder, index, seeds) for index in range(len(mocks))])
    table = pd.DataFrame(
        [{"kind": kind} | settings | row for (kind, settings), row in zip(mocks, rows, strict=True)]
    )
    print(table.round(3).to_string())
    _verdicts(table)


def _judge(folder: Path, index: int, seeds: int) -> dict[str, float]:
    if reason := json.loads((folder / f"run/models/{index}/model.json").read_text())["calibration"]["reason"]:
        print(f"  {index}: {reason}")
        return {}
    stars = gann_dist.open_stars(folder / f"truth/{index}.zarr")[["accreted", *PAPER_FEATURES]]
    scores = gann_dist.open_stars(folder / f"run/scores/{index}.zarr")
    disc = (
        stars.merge(scores).compute(scheduler="sync").to_dataframe().dropna().sample(frac=1, random_state=0)
    )
    fraction = (
        pd.read_csv(folder / "run/fraction.csv").query(f"galaxy == {index} and weight == 'number'").iloc[0]
    )
    likely = disc[disc.probability > 0.1]
    gaps = (likely.probability - likely.accreted).groupby((10 * likely.probability).astype(int)).sum()
    return fraction[["estimate", "low", "high"]].to_dict() | {
        "true": disc.accreted.mean(),
        "f1": f1_score(disc.accreted, disc.is_accreted),
        "paper": f1_score(disc.accreted, disc.score > 0.75),
        "limit": _supervised_f1(disc, seeds),
        "error": gaps.abs().sum() / len(likely),
    }


def _supervised_f1(disc: pd.DataFrame, seeds: int) -> float:
    """At the test stars' own best threshold, which flatters the limit."""
    inputs, truth = network_inputs(disc, PAPER_FEATURES), disc.accreted.to_numpy()
    split = min(80_000, len(disc) // 2)
    fits = (
        network.fit(inputs[:split], truth[:split], NetworkSettings(), np.random.default_rng(seed))
        for seed in range(seeds)
    )
    precision, recall, _ = precision_recall_curve(
        truth[split:], sum(network.score(fit.weights, inputs[split:]) for fit in fits)
    )
    return float(np.max(2 * precision * recall / (precision + recall + 1e-12)))


def _verdicts(table: pd.DataFrame) -> None:
    table = table.assign(
        covered=table.eval("low <= true <= high"), off=(table.estimate / table.true - 1).abs()
    )
    for kind, rows in table[table.kind != "hard"].groupby("kind", sort=False):
        checks = {
            "F1 near the supervised limit's": rows.f1 >= (0.8 if kind == "sunken" else 0.9) * rows.limit
        }
        if kind == "sunken":
            checks["the interval reaches the truth"] = rows.covered
        else:
            checks["F1 at most 0.02 below the paper's"] = rows.f1 >= rows.paper - 0.02
            checks["the fraction near the truth"] = rows.off <= np.where(
                rows.accreted_fraction < 0.1, 0.5, 0.25
            )
            checks["calibration error at most 0.08"] = rows.error <= 0.08
        for name, passed in checks.items():
            show(f"{kind}: {name}", f"{passed.sum()} of {len(rows)}", "all", passed.all())
        show(f"{kind}: 90% intervals that cover", f"{rows.covered.sum()} of {len(rows)}")
