"""The page's tables, as text."""

from gann_dist.report.comparison.wording import METHODS, SUBSETS, gains, recovery, verdict
from gann_dist.report.sheet import Sheet
from gann_dist.report.subject import Facts
from gann_dist.report.text import number

_RULES = {"network": "score ≥", "fe_h": "[Fe/H] ≤"}


def gain(results: Facts) -> Sheet:
    rows = [
        [
            SUBSETS[each["subset"]],
            verdict(each),
            *(number(recovery(results, each["subset"], name)["average_precision"]) for name in METHODS),
            number(each["gain"], "+.3f"),
            f"{number(each['low'], '+.3f')} to {number(each['high'], '+.3f')}",
        ]
        for each in gains(results)
    ]
    return Sheet("gain", ["Stars", "The network does", *METHODS.values(), "Gain", "95% interval"], rows, 2)


def at_threshold(results: Facts, choice: str) -> Sheet:
    found = [recovery(results, each["subset"], name, choice) for each in gains(results) for name in METHODS]
    rows = [
        [
            SUBSETS[row["subset"]],
            METHODS[row["method"]],
            f"{_RULES[row['method']]} {number(row['threshold'], '.2f')}" if row["candidates"] else "",
            f"{row['candidates']:,}",
            *(number(row[name]) for name in ("precision", "recall", "f1")),
        ]
        for row in found
    ]
    return Sheet(choice, ["Stars", "Method", "Threshold", "Candidates", "Precision", "Recall", "F1"], rows, 3)


def counts(results: Facts) -> Sheet:
    found = results["counts"]
    rows = {
        "Scored in the reference": found["reference"],
        "Left out: not in the table of scores": found["reference"] - found["shared"] - found["unscored"],
        "Left out: no score from out-of-fold estimates": found["unscored"],
        "Compared": found["shared"],
        "Of those, trained on by either classifier": found["trained_on"],
    }
    return Sheet("counts", ["Stars", "Number"], [[name, f"{n:,}"] for name, n in rows.items()], stressed=(3,))
