"""Extremely randomised regression trees, as compiled kernels and plain arrays."""
