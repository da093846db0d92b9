"""Estimates across the Galaxy, and in Gaia-Enceladus (Gavel et al. 2021, sections 3.3, 5.4 and 5.5)."""
