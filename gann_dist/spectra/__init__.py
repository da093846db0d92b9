"""Stellar parameters from Gaia XP spectra (Gavel et al. 2021)."""
