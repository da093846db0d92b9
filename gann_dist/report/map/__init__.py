"""The report of a map of the Galaxy, and of Gaia-Enceladus against the rest."""
