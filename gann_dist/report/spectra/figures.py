"""The figures."""

import numpy as np

from gann_dist.report.subject import Facts


def figure_files(results: Facts, arrays: dict[str, np.ndarray]) -> dict[str, bytes]:
    return {}
