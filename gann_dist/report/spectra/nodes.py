"""What the Teff-log g nodes of a grid say of alpha, in words."""

from statistics import fmean, median

from gann_dist.report.subject import Facts
from gann_dist.report.text import counted, number


def nodes_answer(results: Facts) -> str:
    """Empty where no twins were compared."""
    nodes = results.get("nodes")
    return f"{difference_answer(nodes)} {crossover_answer(nodes)}" if nodes else ""


def mean_difference(nodes: list[Facts]) -> float:
    return fmean(node["difference"] for node in nodes)


def difference_answer(nodes: list[Facts]) -> str:
    found = [node["difference"] for node in nodes]
    return (
        f"Estimated [α/Fe], α-rich minus α-poor, averages {number(mean_difference(nodes))} dex over "
        f"{counted(len(nodes), 'node')} (from {number(min(found))} to {number(max(found))}); "
        f"the true difference is {nodes[0]['true_difference']:g} dex."
    )


def crossover_answer(nodes: list[Facts]) -> str:
    found = [node["crossover_error"] for node in nodes]
    return (
        f"The crossover error rate has a median of {median(found):.0%} "
        f"(from {min(found):.0%} to {max(found):.0%}); guessing gives 50%."
    )
