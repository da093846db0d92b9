"""A mock galaxy with known truth, written in Auriga's public layout."""
