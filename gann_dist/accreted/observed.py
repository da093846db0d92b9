"""Training on a user's own disc and environment, each of which may be a survey's table."""

import json
import re
from functools import partial

import numpy as np

from gann_dist.accreted.calibration.plan import Population
from gann_dist.accreted.ensemble import Ensemble, Model, plan_ensemble
from gann_dist.accreted.identity import Identity
from gann_dist.accreted.inputs import require
from gann_dist.accreted.samples import Pools, draw_block
from gann_dist.accreted.settings import PAPER_FEATURES, SelectionSettings, TrainSettings
from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Block, Columns
from gann_dist.runtime.jobs import Job, Step, reduce_steps
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.store import Store
from gann_dist.stars.conditions import Condition, select, variables_of
from gann_dist.stars.draws import Draw, take
from gann_dist.stars.schema import TRUTH

_ADVICE = ("check --disc and --disc-where", "check --environment and --environment-where")


def conditions_for(selections: tuple[str, ...], table: str, tables: list[str]) -> list[Condition]:
    """The selections that apply to one of a side's tables, which go by their file names."""
    conditions = []
    for text in selections:
        addressed = re.fullmatch(r"\s*([^<>=]+?)\s*:(.*)", text)
        if addressed and addressed[1] not in tables:
            raise GannError(f"the selection {text!r} names no table; choose from {', '.join(tables)}")
        if not addressed or addressed[1] == table:
            conditions.append(Condition.parse(addressed[2] if addressed else text))
    if truth := [name for name in variables_of(conditions) if name.lower() in TRUTH]:
        raise GannError(
            f"{truth[0]} is truth, which never chooses a training sample; select on something else"
        )
    return conditions


def check_selections(store: Store, conditions: list[Condition], remedy: str) -> None:
    require(store, variables_of(conditions), remedy, numeric=False)
    for condition in conditions:
        condition.check(store.layout.variables)


def plan_training(
    output: Output,
    stores: list[Store],
    disc_digest: str,
    selections: list[list[Condition]],
    settings: TrainSettings,
) -> Ensemble:
    """The first store is the disc. The others are pools, drawn as evenly as they allow."""
    shared = [name for name in PAPER_FEATURES if all(name in store.layout.variables for store in stores)]
    features = settings.features or shared or PAPER_FEATURES
    draws = []
    for pool, (store, conditions) in enumerate(zip(stores, selections, strict=True)):
        variables, assign = variables_of(conditions), partial(_assign, conditions, pool)
        require(store, features, "a missing input is never filled in, so choose other --features")
        check_selections(store, conditions, 'to select in one table alone, write "NAME: selection"')
        task = (Identity.of(store, features), settings, len(stores), variables, assign)
        draws += [Step(partial(draw_block, block, *task)) for block in store.blocks()]
    draw, disc = reduce_steps(Draw.merge, draws), Identity.of(stores[0], features)
    members = [Step(partial(_in_disc, block, disc, selections[0]), [draw]) for block in stores[0].blocks()]
    key = settings.only(SelectionSettings) | {
        "input disc": stores[0].digest,
        "input environment": [store.digest for store in stores[1:]],
    }
    pools = Pools([store.label.rsplit("/", 1)[-1] for store in stores], *_ADVICE, are_tables=True)
    population = Population.of_tables(stores, selections, disc_digest, features, settings.seed)
    draw = Step(_disc_wins, [draw, members])
    return plan_ensemble(output, "", settings, features, key, draw, pools, stores, population)


def plan_model_results(output: Output, stem: str, ensemble: Ensemble) -> Job:
    """What a model's report is drawn from."""
    write = partial(_write_results, stem, output.path.name)
    return Job(
        write, [ensemble.model], output=output, name=stem, key={"networks": ensemble.digests}, derived=True
    )


def _write_results(stem: str, name: str, files: Files, trained: Receipt) -> None:
    model = Model(trained, "")
    description = model.description()
    results = {"name": name, "model": description, "settings": description["settings"]}
    files.write(f"{stem}.json", json.dumps(results, indent=1).encode())
    files.write_arrays(f"{stem}.npz", model.shown_sample())


def _in_disc(block: Block, identity: Identity, conditions: list[Condition], draw: Draw) -> np.ndarray:
    """Which of the drawn stars are among this block's disc stars, whether or not those were drawn."""
    stars = block.read(*identity.variables, *variables_of(conditions))
    marks = identity.marks(take(stars, np.flatnonzero(_assign(conditions, 0, stars) == 0)))
    return np.asarray(np.isin(draw.stars["_marks"], marks[marks != 0]).any(axis=1))


def _disc_wins(draw: Draw, members: list[np.ndarray]) -> Draw:
    pool = draw.stars["pool"]
    both = np.any(members, axis=0) & (pool > 0)
    usable = draw.sums["usable"] - np.bincount(pool[both], minlength=len(draw.sums["usable"]))
    return Draw(take(draw.stars, np.flatnonzero(~both)), draw.sums | {"usable": usable}, draw.most)


def _assign(conditions: list[Condition], pool: int, stars: Columns) -> np.ndarray:
    return np.where(select(conditions, stars), pool, -1)
