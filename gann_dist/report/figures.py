"""The figures of one galaxy, prediction or model."""

from typing import Any

import numpy as np


def figure_files(results: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, bytes]:
    return {}
