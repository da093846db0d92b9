"""The report of the wavelengths that a model relies on."""
