"""Grids of model atmospheres, reddened and seen through Gaia's instrument."""
