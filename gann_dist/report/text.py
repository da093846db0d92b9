"""Numbers and settings as the reports write them."""

import math
import re
from typing import Any

UNDEFINED = "–"


def number(value: float, form: str = ".3f") -> str:
    return format(value, re.sub(r"^\+?", r"\g<0>z", form)).replace("-", "−") if math.isfinite(value) else UNDEFINED


def counted(count: int, one: str = "star", many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def as_text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} = {as_text(each)}" for name, each in value.items()]
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "automatic" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
