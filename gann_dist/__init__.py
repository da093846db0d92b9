"""Galactic archaeology on Dask."""

__version__ = "0.1.0.dev0"
