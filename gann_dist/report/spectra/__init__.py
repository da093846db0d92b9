"""The report of a cross-validation, model, evaluation or prediction from XP spectra."""
