"""The paper's metrics, from counts that add over blocks."""

import numpy as np

THRESHOLDS = (0.5, 0.75, 0.9)
DECISION = 0.75
NEGATIVE = 0.5  # the paper calls a star negative below this, whatever the threshold
SHORTCUT_RATE = 0.04  # its typical false positives at 0.75, as a share of all disc stars

# Scores are binned by their log-odds, so finely that average precision is good to about 1e-4.
BINS, _GREATEST_LOGIT = 2**14, 20.0

Row = dict[str, float | int | str | None]


def tally(score: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stars above each threshold, and in each bin. The first axis is truth: unknown, in situ, accreted."""
    kind = truth.astype(np.intp) + 1
    passed = np.sum([score > threshold for threshold in THRESHOLDS], axis=0)
    exactly = np.bincount(kind * 4 + passed, minlength=12).reshape(3, 4)
    with np.errstate(divide="ignore"):
        logit = np.log(score / (1 - score))
    bins = np.clip((logit / _GREATEST_LOGIT + 1) * (BINS / 2), 0, BINS - 1).astype(np.intp)
    above = np.cumsum(exactly[:, :0:-1], axis=1)[:, ::-1]
    return above, np.bincount(kind * BINS + bins, minlength=3 * BINS).reshape(3, BINS)


def bin_scores() -> np.ndarray:
    """The score at the middle of each bin."""
    return 1 / (1 + np.exp(-((np.arange(BINS) + 0.5) / (BINS / 2) - 1) * _GREATEST_LOGIT))


def precision_recall(histogram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curve, from the highest score down. It is empty without accreted stars."""
    filled = histogram[1:].any(axis=0) & histogram[2].any()
    false, true = np.cumsum(histogram[1:, filled][:, ::-1], axis=1)
    return true / (true + false), true / max(histogram[2].sum(), 1)


def average_precision(histogram: np.ndarray) -> float:
    precision, recall = precision_recall(histogram)
    return float(np.sum(precision * np.diff(recall, prepend=0))) if len(recall) else np.nan


def ratio(part: float, whole: float) -> float:
    """NaN for nothing out of nothing: a network that flags no star does not have a precision of 1."""
    return float(part / whole) if whole else np.nan


def metric_rows(above: np.ndarray, histogram: np.ndarray) -> list[Row]:
    """A row for each threshold. `n` counts the stars whose truth is known, and `scored` all of them."""
    unknown, in_situ, accreted = histogram.sum(axis=1).tolist()
    scored, area = unknown + in_situ + accreted, average_precision(histogram)
    rows: list[Row] = []
    for threshold, (unlabelled, false, true) in zip(THRESHOLDS, above.T.tolist(), strict=True):
        flagged = unlabelled + false + true
        shortcut = (
            np.clip(1 - SHORTCUT_RATE * ratio(scored, flagged), 0, 1) if threshold == DECISION else np.nan
        )
        rows.append(
            {
                "threshold": threshold,
                "precision": ratio(true, true + false),
                "recall": ratio(true, accreted),
                "f1": ratio(2 * true, true + false + accreted),
                "average_precision": area,
                "n": in_situ + accreted,
                "scored": scored,
                "flagged": flagged,
                "false_positive_rate": ratio(false, in_situ + accreted),
                "shortcut_precision": float(shortcut),
            }
        )
    return rows
