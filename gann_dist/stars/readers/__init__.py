"""One file per simulation code."""
