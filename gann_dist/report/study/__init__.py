"""The report of a study: its stages, and the figures of the paper that it follows."""
