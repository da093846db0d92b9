"""An experiment's tidy rows, looked up by galaxy, variant and measure."""

from dataclasses import dataclass
from typing import Any

from gann_dist.accreted.metrics import DECISION, ratio
from gann_dist.report.population import Arrays
from gann_dist.report.subject import Facts
from gann_dist.report.text import natural_order

PRECISION, RECALL, AVERAGE_PRECISION, FLAGGED = "precision", "recall", "average_precision", "flagged"
TITLES = {
    PRECISION: "Precision",
    RECALL: "Recall",
    AVERAGE_PRECISION: "Average precision",
    FLAGGED: "Share flagged (no truth)",
}


@dataclass(frozen=True)
class Variant:
    """One of the things that an experiment tried. Its rows are those that have the values in `where`."""

    title: str
    where: Facts
    group: str = ""
    usual: bool = False  # what the others are compared with


class Findings:
    """`everyone` is the run's galaxies, and `galaxies` those that have rows."""

    def __init__(self, results: Facts, arrays: Arrays) -> None:
        self.name: str = results["experiment"]
        self.rows: list[Facts] = results["rows"]
        self.arrays = arrays
        self.everyone: list[str] = sorted(results["galaxies"], key=natural_order)
        self.notes = {note: sorted(names, key=natural_order) for note, names in results["notes"].items()}
        self.of: dict[str, list[Facts]] = {galaxy: [] for galaxy in self.everyone}
        self._by_seed: dict[tuple[str, float], list[Facts]] = {}
        for row in self.rows:
            self.of[row["galaxy"]].append(row)
            if isinstance(row.get("seed"), int):
                self._by_seed.setdefault((row["galaxy"], row["threshold"]), []).append(row)
        self.galaxies = [galaxy for galaxy in self.everyone if self.of[galaxy]]
        self.with_truth = {row["galaxy"] for row in self.rows if row.get("n")}
        self.several_seeds = any(isinstance(row.get("seed"), int) and row["seed"] for row in self.rows)

    def distinct(self, *columns: str) -> list[tuple[Any, ...]]:
        return list(dict.fromkeys(tuple(row[column] for column in columns) for row in self.rows))

    def measures(self, *more: str) -> list[str]:
        """Those that some galaxy has. The share flagged stands in for all that need truth."""
        return [measure for measure in (PRECISION, RECALL, *more, FLAGGED) if self.having(measure)]

    def having(self, measure: str) -> list[str]:
        return [galaxy for galaxy in self.galaxies if self._has(galaxy, measure)]

    def tried(self, galaxy: str, where: Facts) -> list[Facts]:
        """A row for each seed, at the deciding threshold unless `where` names another."""
        rows = self._by_seed.get((galaxy, where.get("threshold", DECISION)), [])
        return [row for row in rows if where.items() <= row.items()]

    def present(self, variants: list[Variant]) -> list[Variant]:
        return [each for each in variants if any(self.tried(galaxy, each.where) for galaxy in self.galaxies)]

    def seeds(self, measure: str, galaxy: str, where: Facts) -> list[float]:
        rows = self.tried(galaxy, where) if self._has(galaxy, measure) else []
        return [ratio(row["flagged"], row["scored"]) if measure == FLAGGED else row[measure] for row in rows]

    def _has(self, galaxy: str, measure: str) -> bool:
        return (galaxy in self.with_truth) != (measure == FLAGGED)
