"""Training on a user's own disc and environment, each of which may be a survey's table."""

from functools import partial

import numpy as np

from gann_dist.accreted.draws import Draw
from gann_dist.accreted.ensemble import Ensemble, plan_ensemble
from gann_dist.accreted.identity import Identity
from gann_dist.accreted.inputs import require
from gann_dist.accreted.samples import Pools, draw_block
from gann_dist.accreted.settings import PAPER_FEATURES, SelectionSettings, TrainSettings
from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.jobs import Step, reduce_steps
from gann_dist.runtime.output import Output
from gann_dist.runtime.store import Store
from gann_dist.stars.conditions import Condition
from gann_dist.stars.schema import TRUTH

_ADVICE = ("check --disc and --disc-where", "check --environment and --environment-where")


def selection_variables(selections: tuple[str, ...]) -> list[str]:
    names = [comparison.name for text in selections for comparison in Condition.parse(text).comparisons]
    if truth := [name for name in names if name.lower() in TRUTH]:
        raise GannError(
            f"{truth[0]} is truth, which never chooses a training sample; select on something else"
        )
    return list(dict.fromkeys(names))


def plan_training(output: Output, disc: Store, environment: list[Store], settings: TrainSettings) -> Ensemble:
    """Each environment table is a pool, and the pools are drawn as evenly as they allow."""
    stores = [disc, *environment]
    shared = [name for name in PAPER_FEATURES if all(name in store.layout.variables for store in stores)]
    features = settings.features or shared or PAPER_FEATURES
    draws = []
    for pool, store in enumerate(stores):
        selections = settings.environment_where if pool else settings.disc_where
        conditions, variables = list(map(Condition.parse, selections)), selection_variables(selections)
        require(store, features, "a missing input is never filled in, so choose other --features")
        require(store, variables, "change the selection", numeric=False)
        for condition in conditions:
            condition.check(store.layout.variables)
        task = (
            Identity.of(store, features),
            settings,
            len(stores),
            variables,
            partial(_assign, conditions, pool),
        )
        draws += [Step(partial(draw_block, block, *task)) for block in store.blocks()]
    key = settings.only(SelectionSettings) | {
        "input disc": disc.digest,
        "input environment": [store.digest for store in environment],
    }
    pools = Pools([store.label.rsplit("/", 1)[-1] for store in stores], *_ADVICE, are_tables=True)
    return plan_ensemble(output, "", settings, features, key, reduce_steps(Draw.merge, draws), pools, stores)


def _assign(conditions: list[Condition], pool: int, stars: Columns) -> np.ndarray:
    chosen = np.ones(len(stars["id"]), bool)
    for condition in conditions:
        chosen &= condition.holds(stars)
    return np.where(chosen, pool, -1)
