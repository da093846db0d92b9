"""A study: several commands in one TOML file, which run and resume as a whole."""
