"""The paper's experiments. Each is one function that plans a tidy table."""
