"""Survey tables as stars: column names, sentinels, quality flags and repeats."""
