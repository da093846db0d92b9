"""Probabilities and the accreted fraction without truth. docs/calibration.md gives the method."""
