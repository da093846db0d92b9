"""A store seen through a change to some of its variables, with no copy written."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gann_dist.runtime.blocks import Block
from gann_dist.runtime.store import Facts, Store
from gann_dist.runtime.variable import Variable

Change = Callable[[Block, str], np.ndarray]  # from the block beneath, the values of one variable


@dataclass(frozen=True)
class _ChangedBlock(Block):
    beneath: Block
    change: Change
    noisy: bool

    def _decode(self, name: str) -> np.ndarray:
        return self.change(self.beneath, name)


@dataclass(frozen=True)
class _View(Store):
    beneath: Store
    change: Change
    own_facts: Facts
    noisy: bool

    @property
    def facts(self) -> Facts:
        return self.beneath.facts | self.own_facts

    def blocks(self) -> list[Block]:
        return [
            _ChangedBlock(self.layout, each.index, each.receipt, each, self.change, self.noisy)
            for each in self.beneath.blocks()
        ]


def view(
    store: Store,
    change: Change,
    facts: Facts,
    *,
    variables: dict[str, Variable] | None = None,
    noisy: bool = False,
) -> Store:
    """`facts` replace the store's, and must include a digest that tells the change apart."""
    layout = replace(store.layout, variables=variables or store.layout.variables)
    return _View(store.seal, layout, store.label, store, change, facts, noisy)


def without_noise(block: Block) -> Block:
    return block.beneath if isinstance(block, _ChangedBlock) and block.noisy else block
