"""The forest as a scikit-learn estimator."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state, check_scalar, gen_even_slices
from sklearn.utils.validation import check_is_fitted, validate_data

from gann_dist.models.forest.trees import grow_trees, join_trees, tree_sums


class ExtraTreesRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Extremely randomised trees: scikit-learn's algorithm, with its parameters' meanings and defaults.

    Every split tries every feature at one uniform threshold, and keeps the least squared error summed
    over outputs, so put the outputs on one scale. Features may have any scale that float32 can hold.
    Missing values, sparse input and sample weights are not supported. Results never depend on `n_jobs`.

    After fitting, `trees_` holds the plain arrays described in `gann_dist.models.forest.trees`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_depth: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees on X (rows, features) and y (rows,) or (rows, outputs)."""
        X, y = validate_data(self, X, y, dtype=np.float32, order="C", multi_output=True, y_numeric=True)
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        if self.max_depth is not None:
            check_scalar(self.max_depth, "max_depth", Integral, min_val=1)
        limits: dict[str, Any] = {
            "min_samples_split": self._rows("min_samples_split", len(X), 2, "right"),
            "min_samples_leaf": self._rows("min_samples_leaf", len(X), 1, "neither"),
            "max_depth": self.max_depth,
        }
        seeds = check_random_state(self.random_state).randint(2**64, size=self.n_estimators, dtype=np.uint64)
        targets = np.asarray(y, np.float64).reshape(len(y), -1)
        batches = self._share(lambda part: grow_trees(X, targets, seeds[part], **limits), len(seeds))
        self.trees_, self.n_outputs_ = join_trees(batches), targets.shape[1]
        # Summed in these units, squares neither overflow nor lose the scatter under an offset.
        origin = np.median(targets, axis=0)
        self._units = origin, np.maximum(np.abs(targets - origin).max(axis=0), np.finfo(float).tiny)
        return self

    def predict(self, X: Any, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The mean over trees and, if asked, their standard deviation, which is not a calibrated error."""
        check_is_fitted(self, "trees_")
        X = validate_data(self, X, dtype=np.float32, order="C", reset=False)
        count = len(self.trees_["starts"]) - 1
        origin, unit = self._units
        sums = self._share(
            lambda part: tree_sums(self.trees_, X[part], origin=origin, scale=1 / unit), len(X)
        )
        shape = (len(X),) if self.n_outputs_ == 1 else (len(X), self.n_outputs_)
        mean = np.vstack([total for total, _ in sums]) / count
        estimate = (origin + mean * unit).reshape(shape)
        if not return_std:
            return estimate
        variance = np.vstack([squares for _, squares in sums]) / count - mean**2
        return estimate, (np.sqrt(np.maximum(variance, 0)) * unit).reshape(shape)

    def _rows(self, name: str, rows: int, least: int, closed: str) -> int:
        """A parameter that is a number of rows, or a fraction of them."""
        value = getattr(self, name)
        if isinstance(value, Integral):
            return check_scalar(value, name, Integral, min_val=least)
        return math.ceil(
            rows * check_scalar(value, name, Real, min_val=0, max_val=1, include_boundaries=closed)
        )

    def _share(self, function: Callable[[slice], Any], count: int) -> list[Any]:
        parts = list(gen_even_slices(count, effective_n_jobs(self.n_jobs)))
        if len(parts) == 1:
            return [function(parts[0])]
        with ThreadPoolExecutor(len(parts)) as pool:
            return list(pool.map(function, parts))
