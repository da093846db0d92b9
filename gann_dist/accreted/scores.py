"""Score every star of a store: a store for each network, then one for the ensemble, all row for row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gann_dist.accreted.ensemble import Ensemble, Model
from gann_dist.accreted.identity import Identity
from gann_dist.accreted.inputs import is_complete, network_inputs
from gann_dist.accreted.metrics import DECISION
from gann_dist.accreted.regions import REGION_VARIABLES, Regions
from gann_dist.models import network
from gann_dist.runtime.blocks import Block, Columns, Layout
from gann_dist.runtime.jobs import Step
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Receipt
from gann_dist.runtime.store import Facts, Store, StorePlan, plan_store
from gann_dist.runtime.variable import Variable

SCORE_STORE = "score store"
MISSING_INPUT, OUTSIDE_TRAINING_RANGE, USED_IN_TRAINING = 1, 2, 4

VARIABLES = {
    "score": Variable("float32", "the paper's P_a, as the mean over networks; not a probability"),
    "score_spread": Variable("float32", "standard deviation of the score among networks"),
    "probability": Variable("float32", "probability of being accreted; NaN where there is no calibration"),
    "is_accreted": Variable("int8", f"1 if the score is above {DECISION}, else 0; -1 unscored"),
    "flag": Variable(
        "int16", "bits: 1 an input is missing, 2 outside the training range, 4 used in training"
    ),
}
_EVALUATED = {"evaluated": Variable("int8", "1 in the evaluation region of the disc, else 0")}


@dataclass(frozen=True)
class Scores:
    seeds: list[StorePlan]
    ensemble: StorePlan
    key: Facts


def plan_scores(
    store: Store,
    ensemble: Ensemble,
    output: Output,
    seed_output: Callable[[int], Output],
    regions: Step | None = None,
    region_key: Facts | None = None,
) -> Scores:
    """Networks are scored apart so that one more seed costs only its own scores."""
    blocks, features = store.blocks(), ensemble.features

    def plan(place: Output, variables: dict[str, Variable], key: Facts, steps: list[Step]) -> StorePlan:
        layout = Layout("star", store.layout.rows, store.layout.block_rows, variables)
        return plan_store(place, layout, key, lambda _: steps, derived=True)

    seeds = [
        plan(
            seed_output(seed),
            {"score": Variable("float32", "the paper's P_a, from one network")},
            {"stars": store.digest, "network": ensemble.digests[seed]},
            [
                Step(partial(score_block, block, ensemble.folder, features, seed), [trained])
                for block in blocks
            ],
        )
        for seed, trained in enumerate(ensemble.networks)
    ]
    labels = {name: store.layout.variables[name] for name in ("id", "name") if name in store.layout.variables}
    key = {"stars": store.digest, "networks": ensemble.digests} | (region_key or {})
    steps = [
        Step(
            partial(_combine, block, Identity.of(store, features), ensemble.folder),
            [ensemble.model, [seed.blocks[block.index] for seed in seeds], *([regions] if regions else [])],
        )
        for block in blocks
    ]
    return Scores(seeds, plan(output, labels | VARIABLES | (_EVALUATED if regions else {}), key, steps), key)


def score_block(block: Block, folder: str, features: Sequence[str], seed: int, trained: Receipt) -> Columns:
    inputs = network_inputs(block.read(*features), features)
    score = network.score(Model(trained, folder).weights(seed), inputs)
    score[~np.isfinite(inputs).all(axis=1)] = np.nan
    return {"score": score}


def _combine(
    block: Block,
    identity: Identity,
    folder: str,
    trained: Receipt,
    seeds: list[Block],
    regions: Regions | None = None,
) -> Columns:
    model = Model(trained, folder)
    stars = block.read(*identity.variables, *(REGION_VARIABLES if regions else ()))
    total, squares = np.zeros((2, block.rows))
    for seed in seeds:
        one = seed.read("score")["score"].astype(np.float64)
        total += one
        squares += one * one
    mean = total / len(seeds)
    score = mean.astype(np.float32)

    ranges, marks = model.description()["range"], model.sample()["_marks"]
    outside = np.any(
        [(stars[name] < low) | (stars[name] > high) for name, (low, high) in ranges.items()], axis=0
    )
    flag = MISSING_INPUT * ~is_complete(stars, identity.features) + OUTSIDE_TRAINING_RANGE * outside
    return (
        stars
        | {
            "score": score,
            "score_spread": np.sqrt(np.maximum(squares / len(seeds) - mean * mean, 0)),
            "probability": np.full(block.rows, np.nan, np.float32),
            "is_accreted": np.where(np.isnan(score), -1, score > DECISION),
            "flag": flag + USED_IN_TRAINING * identity.among(stars, marks[marks != 0]),
        }
        | ({"evaluated": regions.evaluated(stars)} if regions else {})
    )
