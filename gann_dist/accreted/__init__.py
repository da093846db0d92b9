"""GANN (Tronrud et al. 2022): samples, networks, scores and metrics."""
