"""Score every star of a store: a store for each seed, then one for the ensemble, all row for row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gann_dist.accreted.calibration.plan import CALIBRATED
from gann_dist.accreted.ensemble import Ensemble, Model
from gann_dist.accreted.identity import Identity
from gann_dist.accreted.inputs import is_complete, network_inputs
from gann_dist.accreted.metrics import DECISION
from gann_dist.accreted.networks import score_inputs, together
from gann_dist.accreted.regions import REGION_VARIABLES, Regions
from gann_dist.accreted.scales import is_unlike
from gann_dist.accreted.spread import error_variables, redrawn
from gann_dist.runtime.blocks import Block, Columns, Layout
from gann_dist.runtime.jobs import Step
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Receipt
from gann_dist.runtime.store import Facts, Store, StorePlan, plan_store
from gann_dist.runtime.variable import Variable
from gann_dist.stars.conditions import Condition, select, variables_of
from gann_dist.stars.schema import MISSING_INPUT, UNLIKE_TRAINING, USED_IN_TRAINING

VARIABLES = {
    "score": Variable("float32", "the paper's P_a, as the mean over networks; not a probability"),
    "score_spread": Variable(
        "float32", "standard deviation of the score over networks and measurement errors"
    ),
    "probability": Variable("float32", "probability of being accreted; NaN where there is no calibration"),
    "is_accreted": Variable(
        "int8",
        f"1 if probability passes the model's threshold, or without one if score > {DECISION}; -1 unscored",
    ),
    "flag": Variable(
        "int16", "bits: 1 an input is missing, 2 unlike the training sample, 4 used in training"
    ),
}
_EVALUATED = {"evaluated": Variable("int8", "1 in the evaluation region of the disc, else 0")}
_ONE_SCORE = {"score": Variable("float32", "the paper's P_a, from one network")}
_ONE_PROBABILITY = {"probability": Variable("float32", "probability of being accreted, from one network")}
_WITH_ERRORS = {
    "error_mean": Variable("float32", "mean score over draws of the measurement errors"),
    "error_variance": Variable("float32", "variance of the score over those draws"),
}


@dataclass(frozen=True)
class Scores:
    seeds: list[StorePlan]
    ensemble: StorePlan
    key: Facts

    def of_block(self, block: Block) -> tuple[Step, list[Step]]:
        """Steps that give the ensemble's `Block` for these stars, and each seed's."""
        return self.ensemble.blocks[block.index], [seed.blocks[block.index] for seed in self.seeds]


def plan_scores(
    store: Store,
    ensemble: Ensemble,
    output: Output,
    seed_output: Callable[[int], Output],
    regions: Step | None = None,
    region_key: Facts | None = None,
    *,
    familiar_only: bool = False,
) -> Scores:
    """Seeds are scored apart so that one more costs only its own scores.

    With `familiar_only`, a star unlike any in the training sample gets no score.
    """
    blocks, features = store.blocks(), ensemble.features

    def plan(place: Output, variables: dict[str, Variable], key: Facts, steps: list[Step]) -> StorePlan:
        layout = Layout("star", store.layout.rows, store.layout.block_rows, variables)
        return plan_store(place, layout, key, lambda _: steps, derived=True)

    seeds = []
    for seed, fit in enumerate(ensemble.paper.fits):
        variables = _ONE_SCORE | (_WITH_ERRORS if error_variables(store.layout, features) else {})
        key: Facts = {"stars": store.digest, "network": ensemble.paper.digests[seed]}
        needs = [fit]
        if ensemble.calibrated and ensemble.calibration:
            variables |= _ONE_PROBABILITY
            key["calibrated"] = ensemble.calibrated.digests[seed]
            needs += [ensemble.calibrated.fits[seed], ensemble.calibration]
        steps = [Step(partial(_score, block, ensemble.folder, features, seed), needs) for block in blocks]
        seeds.append(plan(seed_output(seed), variables, key, steps))

    labels = {name: store.layout.variables[name] for name in ("id", "name") if name in store.layout.variables}
    key = {"stars": store.digest, "networks": ensemble.digests} | (region_key or {})
    steps = [
        Step(
            partial(_combine, block, Identity.of(store, features), ensemble.folder, familiar_only),
            [ensemble.model, [seed.blocks[block.index] for seed in seeds], *([regions] if regions else [])],
        )
        for block in blocks
    ]
    return Scores(seeds, plan(output, labels | VARIABLES | (_EVALUATED if regions else {}), key, steps), key)


def _score(
    block: Block,
    folder: str,
    features: Sequence[str],
    seed: int,
    fit: Receipt,
    calibrated: Receipt | None = None,
    calibration: Receipt | None = None,
) -> Columns:
    errors = error_variables(block.layout, features)
    stars = block.read(*features, *errors)
    inputs = network_inputs(stars, features)
    columns = {"score": score_inputs(folder, seed, fit, inputs)}
    if errors:
        draws = [
            score_inputs(folder, seed, fit, network_inputs(each, features)) for each in redrawn(stars, seed)
        ]
        columns |= {"error_mean": np.mean(draws, axis=0), "error_variance": np.var(draws, axis=0)}
    if calibrated and calibration:
        columns["probability"] = np.full(block.rows, np.nan, np.float32)
        if not calibration.facts["reason"]:
            conditions = [Condition.parse(text) for text in calibration.facts["where"]]
            rows = select(conditions, block.read("id", *variables_of(conditions)))
            columns["probability"][rows] = score_inputs(folder + CALIBRATED, seed, calibrated, inputs[rows])
    return columns


def _combine(
    block: Block,
    identity: Identity,
    folder: str,
    familiar_only: bool,
    trained: Receipt,
    seeds: list[Block],
    regions: Regions | None = None,
) -> Columns:
    model = Model(trained, folder)
    description, sample = model.description(), model.sample()
    stars = block.read(*identity.variables, *(REGION_VARIABLES if regions else ()))
    found = _over_seeds(seeds)
    ranges = description["range"].items()
    outside = np.any([(stars[name] < low) | (stars[name] > high) for name, (low, high) in ranges], axis=0)
    if familiar_only:
        outside |= is_unlike(stars, sample, identity.features)
        found = {name: np.where(outside, np.nan, values) for name, values in found.items()}

    verdict = np.where(np.isnan(found["score"]), -1, found["score"] > DECISION)
    if (known := np.isfinite(found["probability"])).any():
        verdict[known] = found["probability"][known] > description["calibration"]["threshold"]
    flag = MISSING_INPUT * ~is_complete(stars, identity.features) + UNLIKE_TRAINING * outside
    flag += USED_IN_TRAINING * identity.among(stars, sample["_marks"][sample["_marks"] != 0])
    evaluated = {"evaluated": regions.evaluated(stars)} if regions else {}
    return stars | found | {"is_accreted": verdict, "flag": flag} | evaluated


def _over_seeds(seeds: list[Block]) -> Columns:
    variables, rows = seeds[0].layout.variables, seeds[0].rows
    total, squares = np.zeros((2, rows))
    for seed in seeds:
        one = seed.read(*(_WITH_ERRORS if "error_mean" in variables else _ONE_SCORE))
        mean = one.get("error_mean", one.get("score", 0)) + np.float64(0)
        total += mean
        squares += mean * mean + one.get("error_variance", 0)
    found = {"score_spread": np.sqrt(np.maximum(squares / len(seeds) - (total / len(seeds)) ** 2, 0))}
    for name in ("score", "probability"):
        absent = np.full(rows, np.nan, np.float32)
        found[name] = together(seed.read(name)[name] for seed in seeds) if name in variables else absent
    return found
