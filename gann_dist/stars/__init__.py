"""Stars from snapshots and catalogues, in one schema."""
