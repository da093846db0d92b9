"""The HTML page."""

from dataclasses import dataclass
from typing import Any

from gann_dist.report import GENERATOR


@dataclass(frozen=True)
class Subject:
    """A galaxy, a prediction or a model. `figures` are its PNG images, and its PDFs lie in `folder`."""

    results: dict[str, Any]
    figures: dict[str, bytes]
    folder: str


def render_page(kind: str, title: str, subjects: list[Subject], provenance: dict[str, Any]) -> str:
    return GENERATOR
