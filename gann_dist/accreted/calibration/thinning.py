"""An even draw of a galaxy's own stars, of bounded size however large its stores are."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gann_dist.accreted.identity import Identity
from gann_dist.accreted.inputs import is_trainable
from gann_dist.accreted.samples import without_repeats
from gann_dist.runtime.blocks import Block, Columns
from gann_dist.runtime.jobs import Step
from gann_dist.runtime.store import Store
from gann_dist.runtime.views import as_stored
from gann_dist.stars.conditions import Condition, select, variables_of
from gann_dist.stars.draws import priorities, take

NEEDED = ("fe_h", "age", "radius", "height", "circularity", "position", "velocity")
_STARS = 500_000


def lacking(store: Store) -> list[str]:
    return [name for name in NEEDED if name not in store.layout.variables]


def plan_thinning(stores: list[Store], features: Sequence[str], seed: int, where: Step) -> Step:
    """A step that gives the stars in random order. `member` marks the first store's that pass `where`.

    The network's inputs are under `input/`, since they may have noise that the other variables have not.
    """
    share = _STARS / sum(store.layout.rows for store in stores)
    blocks = [
        Step(partial(_thin, block, Identity.of(store, features), pool, share, seed), [where])
        for pool, store in enumerate(stores)
        for block in store.blocks()
    ]
    return Step(partial(_merge, len(stores)), [blocks])


def inputs_of(stars: Columns, rows: np.ndarray) -> Columns:
    return {name.removeprefix("input/"): stars[name][rows] for name in stars if name.startswith("input/")}


def _thin(block: Block, identity: Identity, pool: int, share: float, seed: int, where: list[str]) -> Columns:
    variables, stored = block.layout.variables, as_stored(block)
    priority = priorities(block.read("id")["id"], seed + 2)
    chosen = priority <= np.uint64(min(int(share * 2**64), 2**64 - 1))
    if "subhalo" in variables:
        chosen &= block.read("subhalo")["subhalo"] <= 0
    rows = np.flatnonzero(chosen)

    def read(source: Block, *names: str) -> Columns:
        return {name: source.read(name)[name][rows] for name in names if name in variables}

    stars, seen = read(stored, *NEEDED, "mass", "accreted"), read(block, *identity.variables)
    position, velocity = stars.pop("position").T, stars.pop("velocity").T
    conditions = [Condition.parse(text) for text in where if pool == 0]
    member = select(conditions, read(block, "id", *variables_of(conditions))) & (pool == 0)
    return (
        stars
        | {f"input/{name}": seen[name] for name in identity.features}
        | {
            "lz": position[0] * velocity[1] - position[1] * velocity[0],
            "member": member & is_trainable(seen, identity.features),
            "pool": np.full(len(rows), pool, np.int8),
            "priority": priority[rows],
            "_marks": identity.marks(seen).T,
        }
    )


def _merge(pools: int, blocks: list[Columns]) -> Columns:
    shared = [name for name in blocks[0] if all(name in block for block in blocks)]
    stars = {name: np.concatenate([block[name] for block in blocks]) for name in shared}
    if pools > 1:
        stars = without_repeats(stars, pools)[0]
    del stars["_marks"]
    return take(stars, np.argsort(stars.pop("priority"), kind="stable"))
