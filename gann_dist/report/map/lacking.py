"""Which of the paper's figures a map's results cannot give, and why."""

from gann_dist.report.subject import Facts
from gann_dist.report.text import counted
from gann_dist.spectra.map.results import FEWEST_IN_BIN

_PHOTOMETRY = {"colour": "BP − RP", "magnitude": "G with a parallax"}


def lacks(results: Facts) -> dict[str, str]:
    """By figure, a sentence that names the missing data."""
    members, cells = no_members(results), _no_cells(results)
    reasons = {
        "colour-magnitude": _no_photometry(results),
        "members": members or _no_labels(results),
        "alpha-map": cells,
        "iron-map": cells,
        "enceladus": members,
        "trend": members or _no_trend(results),
    }
    return {name: reason for name, reason in reasons.items() if reason}


def no_members(results: Facts) -> str:
    """Empty if some member can be compared with the Galaxy."""
    members = results["members"]
    if members["tested"]:
        return ""
    if members["chosen_by"] is None:
        return (
            "No Gaia-Enceladus members are known: give a list with --members, or positions with proper "
            "motions and radial velocities."
        )
    if not members["found"] and members["chosen_by"] == "list":
        return f"The estimates hold none of the {counted(members['listed'], 'listed member')}."
    if not members["found"]:
        return "No star with an estimate is on an orbit of Gaia-Enceladus."
    if members["in_sample"]:
        return (
            f"The model was trained on every member with a usable estimate ({members['in_sample']:,}), so "
            "none can test it: map the run of `gann spectra cv`, whose estimates are all held out."
        )
    return (
        f"Every member found ({members['found']:,}) has no estimate, or is flagged as unlike the "
        "training set."
    )


def trend_bins(results: Facts, population: str, source: str) -> list[Facts]:
    """Those that hold enough giants to be shown."""
    rows = [row for row in results["trend"] if (row["population"], row["source"]) == (population, source)]
    return [row for row in rows if row["n"] >= FEWEST_IN_BIN]


def _no_photometry(results: Facts) -> str:
    absent = min(
        (
            [words for name, words in _PHOTOMETRY.items() if name not in table["variables"]]
            for table in results["positions"]
        ),
        key=len,
    )
    return f"The positions have no {' and no '.join(absent)}." if absent else ""


def _no_cells(results: Facts) -> str:
    if any(cell["n"] >= FEWEST_IN_BIN for cell in results["map"]):
        return ""
    return f"No cell holds {FEWEST_IN_BIN} giants: map more stars, or raise --bin-size."


def _no_labels(results: Facts) -> str:
    if any((row["population"], row["source"]) == ("enceladus", "label") for row in results["trend"]):
        return ""
    return "No member giant has a literature [Fe/H] and [α/Fe]: give a --members table that has both."


def _no_trend(results: Facts) -> str:
    for population, whose in (("enceladus", "member giants"), ("galaxy", "giants that are not members")):
        if not trend_bins(results, population, "estimate"):
            return f"No bin of estimated [Fe/H] holds {FEWEST_IN_BIN} {whose}."
    return ""
