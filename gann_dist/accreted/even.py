"""An even draw of a store's stars, for a measurement that needs no more than a sample."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gann_dist.accreted.inputs import is_complete
from gann_dist.runtime.blocks import Block
from gann_dist.runtime.jobs import Step, reduce_steps
from gann_dist.runtime.store import Store
from gann_dist.stars.conditions import Condition, select, variables_of
from gann_dist.stars.draws import Draw


def plan_even_draw(store: Store, variables: Sequence[str], where: list[Condition], most: int) -> Step:
    """A step that gives a `Draw` of the stars that pass `where` and have all of `variables`."""
    return reduce_steps(
        Draw.merge, [Step(partial(_draw, block, variables, where, most)) for block in store.blocks()]
    )


def _draw(block: Block, variables: Sequence[str], where: list[Condition], most: int) -> Draw:
    stars = block.read("id", *variables, *variables_of(where))
    return Draw.of(stars, np.where(select(where, stars) & is_complete(stars, variables), 0, -1), most)
