"""Labels and their values as the figures, the page and the terminal write them."""

from textwrap import wrap
from typing import NamedTuple

from gann_dist.report.subject import Facts
from gann_dist.report.text import counted, number

NAMES = {"teff": "Teff", "logg": "log g", "fe_h": "[Fe/H]", "alpha_fe": "[α/Fe]"}

_SUBSETS = {"giants": "Giants", "metal_poor": "Metal-poor"}
_WIDTH = 110
_FORMS = {"teff": ".0f", "logg": ".2f", "fe_h": ".3f", "alpha_fe": ".3f"}
_PLAIN = str.maketrans({"α": "alpha", "σ": "-sigma", "−": "-", "–": "-", "²": "^2"})


class Caution(NamedTuple):
    """The terminal shows the gist alone."""

    gist: str
    detail: str = ""


def is_grid(results: Facts) -> bool:
    return bool(results["spectra"]["synthetic"])


def noun(results: Facts) -> str:
    """A grid holds no stars."""
    return "spectra" if is_grid(results) else "stars"


def tally(results: Facts, count: int, kind: str = "") -> str:
    """A number of the tested stars or spectra, as in "3 held-out stars"."""
    one = "spectrum" if is_grid(results) else "star"
    return counted(count, f"{kind} {one}".strip(), f"{kind} {noun(results)}".strip())


def subset_name(results: Facts, subset: str) -> str:
    return _SUBSETS.get(subset, f"All {noun(results)}")


def training_set(model: Facts) -> str:
    return counted(model["stars"], *(("model spectrum", "model spectra") if model["synthetic"] else ()))


def unit(label: str) -> str:
    return "K" if label == "teff" else "dex"


def axis_label(label: str) -> str:
    return f"{NAMES[label]} ({unit(label)})"


def amount(label: str, value: float, *, signed: bool = False) -> str:
    text = number(value, _FORMS[label])
    return f"+{text}" if signed and value > 0 and text.strip("0.") else text


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def plain(text: str) -> str:
    """For a terminal, which may know no Greek."""
    return text.translate(_PLAIN)


def paragraph(text: str, indent: str = "") -> list[str]:
    return wrap(plain(text), _WIDTH, initial_indent=indent, subsequent_indent=indent + "  ")


def metric(results: Facts, label: str, subset: str = "all") -> Facts | None:
    rows = results.get("metrics", [])
    return next((row for row in rows if (row["label"], row["subset"]) == (label, subset)), None)


def describe_model(model: Facts) -> str:
    forest = model["model"] == "extra-trees"
    return counted(model["members"], "extra tree" if forest else "network")
