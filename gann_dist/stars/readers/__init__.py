"""Snapshot readers: a file for each suite, over shared code for Gadget-style HDF5 and SUBFIND."""
