"""A store seen through a change to some of its variables, with no copy written."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gann_dist.runtime.blocks import Block
from gann_dist.runtime.store import Facts, Store

Change = Callable[[Block, str], np.ndarray]  # from the block as stored, the values of one variable


@dataclass(frozen=True)
class _ChangedBlock(Block):
    change: Change

    def _decode(self, name: str) -> np.ndarray:
        return self.change(as_stored(self), name)


@dataclass(frozen=True)
class View(Store):
    """`own_facts` replace the store's, and must include a digest that tells the change apart."""

    change: Change
    own_facts: Facts

    @property
    def facts(self) -> Facts:
        return self.seal.facts | self.own_facts

    def blocks(self) -> list[Block]:
        return [
            _ChangedBlock(each.layout, each.index, each.receipt, self.change) for each in super().blocks()
        ]


def as_stored(block: Block) -> Block:
    return Block(block.layout, block.index, block.receipt)
