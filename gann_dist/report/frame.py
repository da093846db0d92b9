"""The templates of a page, each of which extends `frame.html`."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gann_dist.report import sheet, text


def templates(**names: Any) -> Environment:
    """Every template can use `names`."""
    found = Environment(
        loader=PackageLoader("gann_dist.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters.update(
        number=text.number, counted=text.counted, as_text=text.as_text, shortened=text.shortened
    )
    found.globals.update(names, dropped=sheet.dropped, mapping=sheet.mapping)
    return found
