"""Learners: NumPy in, NumPy out."""
