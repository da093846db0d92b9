"""Survey tables as stars: column names, sentinels, quality flags, repeats and astrometry."""
