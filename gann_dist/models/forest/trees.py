"""Grow trees, walk them, and check ones read from a file.

A batch of trees is three arrays:

- `starts`, int64 (trees + 1,): tree t owns `splits[starts[t]:starts[t + 1]]` and, having one more leaf
  than splits, `leaves[starts[t] + t:starts[t + 1] + t + 1]`.
- `splits`, int32 (splits, 4): the feature, the bits of the float32 threshold, the left link and the
  right link. One step of a walk thus reads one cache line. A row goes right if its value, as float32,
  exceeds the threshold. A link counts within its tree: n >= 0 is split n, which always comes after its
  parent, and n < 0 is leaf ~n. The root is split 0, or leaf 0 in a tree without splits.
- `leaves`, float64 (leaves, outputs): the mean target of the training rows in each.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from gann_dist.errors import GannError
from gann_dist.models.forest import growing

Trees = dict[str, np.ndarray]

MAX_ROWS = 2**24  # the growing kernels count in float32
_BLOCK = 256  # rows that walk a tree together


def grow_trees(
    features: np.ndarray,
    targets: np.ndarray,
    seeds: Sequence[int],
    *,
    min_samples_split: int = 2,
    min_samples_leaf: int = 1,
    max_depth: int | None = None,
) -> Trees:
    """One tree for each seed, which depends on that seed and the data alone."""
    features, targets = _as_features(features), np.asarray(targets, np.float64)
    _check_training(features, targets)
    rows, outputs = targets.shape
    if features.shape[1] < growing.LANES:  # constant features are never chosen
        features = _read_only(np.pad(features, ((0, 0), (0, growing.LANES - features.shape[1]))))
    # A power of two changes no digits, and keeps sums of any targets from overflowing.
    exponent = np.frexp(np.abs(targets).max())[1]
    scaled = np.zeros((rows, outputs + -outputs % growing.GROUP))
    scaled[:, :outputs] = np.ldexp(targets, -exponent)
    limits = (
        int(max(min_samples_split, 2 * min_samples_leaf, 2)),
        int(max(min_samples_leaf, 1)),
        rows if max_depth is None else int(max_depth),
    )
    work = growing.workspace(rows, features.shape[1], scaled.shape[1])
    splits, leaves = np.empty((rows, 4), np.int32), np.empty((rows, outputs))
    grown = []
    for seed in seeds:
        keys = np.random.PCG64(int(seed) % 2**64).random_raw((rows, 2))
        count = growing.grow(features, scaled, keys, *limits, work, splits, _thresholds(splits), leaves)
        values = np.ldexp(leaves[: count + 1], exponent)
        grown.append({"starts": np.array([0, count]), "splits": splits[:count].copy(), "leaves": values})
    return join_trees(grown)


def join_trees(batches: Sequence[Trees]) -> Trees:
    """One batch holding the trees of several, in order."""
    sizes = np.concatenate([[0], *(np.diff(batch["starts"]) for batch in batches)])
    joined = {name: np.concatenate([batch[name] for batch in batches]) for name in ("splits", "leaves")}
    return {"starts": np.cumsum(sizes, dtype=np.int64), **joined}


def tree_sums(trees: Trees, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum over trees of each row's estimates, and of their squares."""
    return sums_about(trees, features, np.zeros((len(features), trees["leaves"].shape[1])))


def sums_about(trees: Trees, features: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `tree_sums`, less an origin for each row: near the mean, it saves the scatter from rounding."""
    starts, splits, leaves, origin = map(
        _read_only, (trees["starts"], trees["splits"], trees["leaves"], origin)
    )
    total, squares = np.zeros_like(origin), np.zeros_like(origin)
    walkers, links = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.int32)
    arrays = (starts, splits, _thresholds(splits), leaves)
    _walk(*arrays, _as_features(features), origin, total, squares, walkers, links)
    return total, squares


def check_trees(trees: Trees, n_features: int) -> None:
    """Refuse arrays that could lead a walk out of bounds or round in circles."""

    def require(condition: Any, fault: str) -> None:
        if not condition:
            raise GannError(f"The forest is damaged: {fault}. Train it again.")

    for name, dtype, ndim in (("starts", np.int64, 1), ("splits", np.int32, 2), ("leaves", np.float64, 2)):
        array = trees.get(name)
        fits = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == ndim
        require(fits, f"it has no {ndim}-D {np.dtype(dtype)} array '{name}'")
    starts, splits, leaves = trees["starts"], trees["splits"], trees["leaves"]
    require(len(starts) > 1 and splits.shape[1] == 4 and leaves.shape[1], "an array has the wrong shape")
    require(
        starts[0] == 0
        and starts[-1] == len(splits) == len(leaves) - len(starts) + 1
        and (starts[:-1] <= starts[1:]).all(),
        "its arrays disagree on the sizes of the trees",
    )
    require(np.isfinite(leaves).all() and np.isfinite(_thresholds(splits)).all(), "a value is not finite")
    for tree in np.split(splits, starts[1:-1]):
        feature, links, own = tree[:, 0], tree[:, 2:], np.arange(len(tree))[:, None]
        require(
            ((feature >= 0) & (feature < n_features)).all(), f"it uses features beyond the {n_features} given"
        )
        valid = np.where(links < 0, ~links <= len(tree), (links > own) & (links < len(tree)))
        require(valid.all(), "a branch leads backwards or out of its tree")


def _check_training(features: np.ndarray, targets: np.ndarray) -> None:
    if targets.ndim != 2 or len(targets) != len(features) or not (features.size and targets.size):
        raise GannError(
            f"Trees cannot grow on features of shape {features.shape} and targets of {targets.shape}."
        )
    if len(features) > MAX_ROWS:
        raise GannError(f"A tree takes at most {MAX_ROWS:,} rows, not {len(features):,}. Train on fewer.")
    if not (np.isfinite([features.min(), features.max()]).all() and np.isfinite(targets).all()):
        raise GannError("Trees need finite targets, and features finite as float32. Drop the other rows.")


def _read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile again for each mix of writable and read-only arguments."""
    view = np.require(array, requirements="CAE").view()
    view.flags.writeable = False
    return view


def _as_features(features: np.ndarray) -> np.ndarray:
    if np.ndim(features) != 2:
        raise GannError(f"Features must be rows by columns, not of shape {np.shape(features)}.")
    with np.errstate(over="ignore"):
        return _read_only(np.asarray(features, np.float32, order="C"))


def _thresholds(splits: np.ndarray) -> np.ndarray:
    return splits[:, 1].view(np.float32)


@njit(nogil=True, _nrt=False, no_cfunc_wrapper=True)
def _walk(
    starts: Any,
    splits: Any,
    thresholds: Any,
    leaves: Any,
    features: Any,
    origin: Any,
    total: Any,
    squares: Any,
    walkers: Any,
    links: Any,
) -> None:
    """A block of rows descends a level at a time without branches, so that their cache misses overlap."""
    for first in range(0, len(features), _BLOCK):
        block = features[first : first + _BLOCK]
        for tree in range(len(starts) - 1):
            root = starts[tree]
            walking = len(block) if starts[tree + 1] > root else 0
            for i in range(len(block)):
                walkers[i], links[i] = i, 0 if walking else -1
            while walking:
                kept = 0
                for i in range(walking):
                    row = walkers[i]
                    split = np.uint64(root + links[row])
                    right = block[row, np.uint32(splits[split, 0])] > thresholds[split]
                    links[row] = link = splits[split, 2 + right]
                    walkers[np.uint64(kept)] = row
                    kept += link >= 0
                walking = kept
            for i in range(len(block)):
                leaf, row = np.uint64(root + tree + ~links[i]), np.uint64(first + i)
                for output in range(leaves.shape[1]):
                    value = leaves[leaf, output] - origin[row, output]
                    total[row, output] += value
                    squares[row, output] += value * value
