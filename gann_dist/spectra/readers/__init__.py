"""The containers that XP spectra come in."""
