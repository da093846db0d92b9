"""The declaration of a stored variable."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variable:
    """One array along a store's row dimension. `dtype` is NumPy's name, or "str" for text."""

    dtype: str
    meaning: str
    unit: str = ""
    across: tuple[str, int] | None = None  # a second dimension's name and length
