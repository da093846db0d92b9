"""The report of a GANN run, model or prediction."""
