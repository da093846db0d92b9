"""How the number of stars flagged follows each abundance's zero point."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gann_dist.accreted.ensemble import Ensemble
from gann_dist.accreted.inputs import network_inputs
from gann_dist.accreted.metrics import DECISION
from gann_dist.accreted.networks import score_by_seed, together
from gann_dist.accreted.scores import Scores
from gann_dist.runtime.blocks import Block
from gann_dist.runtime.jobs import Step, reduce_steps
from gann_dist.runtime.receipts import Receipt
from gann_dist.runtime.store import Facts, Store
from gann_dist.stars.draws import Draw
from gann_dist.stars.schema import DEX

_SHIFTS_DEX = (-0.05, 0.05)
_STARS = 50_000


def plan_zero_points(store: Store, ensemble: Ensemble, scores: Scores) -> Step:
    draws = [
        Step(partial(_scored, block, ensemble.features), [scores.of_block(block)[0]])
        for block in store.blocks()
    ]
    shifted = partial(_shifted, ensemble.folder, ensemble.features)
    return Step(shifted, [ensemble.paper.fits, reduce_steps(Draw.merge, draws)])


def _scored(block: Block, features: Sequence[str], scores: Block) -> Draw:
    stars = block.read("id", *features) | scores.read("score")
    return Draw.of(stars, np.where(np.isnan(stars["score"]), -1, 0), _STARS)


def _shifted(folder: str, features: Sequence[str], fits: list[Receipt], draw: Draw) -> list[Facts]:
    stars, rows = draw.stars, list[Facts]()
    before = stars["score"] > DECISION
    for name in [name for name in features if name in DEX and len(before)]:
        for shift in _SHIFTS_DEX:
            inputs = network_inputs(stars | {name: stars[name] + shift}, features)
            after = together(score_by_seed(folder, fits, inputs)) > DECISION
            counts = {"flagged": after, "flagged_unshifted": before, "changed": after != before}
            rows.append(
                {"input": name, "shift": shift, "n": len(after)}
                | {k: int(v.sum()) for k, v in counts.items()}
            )
    return rows
