"""The methods and the sets of stars, as the figures, the page and the terminal name them."""

from gann_dist.report.subject import Facts

METHODS = {"network": "Network", "fe_h": "[Fe/H] cut"}
SUBSETS = {"untrained": "Not trained on", "all": "All stars"}


def gains(results: Facts) -> list[Facts]:
    """The first is of the stars that the figures show. With none trained on, the subsets are the same."""
    return list(results["gain"] if results["counts"]["trained_on"] else results["gain"][:1])


def recovery(results: Facts, subset: str, method: str, choice: str = "as_used") -> Facts:
    wanted = {"subset": subset, "method": method, "choice": choice}
    return next(row for row in results["recovery"] if wanted.items() <= row.items())


def recovered(row: Facts) -> int:
    return round(float(row["recall"] * row["reference_candidates"]))


def verdict(gain: Facts) -> str:
    """The network against the cut."""
    return "better" if gain["low"] > 0 else "worse" if gain["high"] < 0 else "no better"
