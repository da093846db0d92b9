"""Which of a label table's Gaia ids are used, and the safe way from DR2 to DR3."""

from dataclasses import dataclass

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.tables.read import Table
from gann_dist.spectra.schema import GAIA_VARIABLES
from gann_dist.stars.catalogue.gaia_ids import find_gaia_id, is_named_dr2, read_ids
from gann_dist.stars.catalogue.mapping import Header, Plan
from gann_dist.stars.catalogue.values import as_numbers
from gann_dist.stars.rows import find_sorted

NEIGHBOURHOOD = ("dr2_source_id", "dr3_source_id", "angular_distance", "magnitude_difference")
MAX_DISTANCE_MAS = 500
MAX_MAGNITUDE_DIFFERENCE = 0.3
VERDICTS = (
    "DR2 id not in the neighbourhood table",
    "nearest DR3 source too far or of another magnitude",
    "ambiguous DR3 match",
)
SAFE, ABSENT, UNLIKE, AMBIGUOUS = -1, 0, 1, 2


def find_id(header: Header, plan: Plan) -> str:
    for choice in ("dr3_source_id", "dr2_source_id", "source_id"):
        if choice in plan.chosen:
            return plan.chosen[choice]
    return find_gaia_id(header, "source_id")


def is_dr2(plan: Plan, column: str, cells: np.ndarray) -> bool:
    if "dr3_source_id" in plan.chosen:
        return False
    # A choice meant for a survey's `source_id` must not catch that of xp_summary beside it.
    if "dr2_source_id" in plan.chosen and not plan.columns.keys() <= {*GAIA_VARIABLES}:
        return True
    if cells.dtype == object and any(cell.startswith("Gaia DR2") for cell in cells):
        return True
    return is_named_dr2(plan.survey, column)


@dataclass(frozen=True)
class Neighbourhood:
    """For each DR2 id, in order: its nearest DR3 source, and the verdict on that match."""

    dr2: np.ndarray
    dr3: np.ndarray
    verdict: np.ndarray

    def translate(self, ids: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
        """DR3 ids, with 0 where no match is safe, and the count of each reason for that."""
        place, found = find_sorted(self.dr2, ids)
        verdict, translated = np.full(len(ids), ABSENT), np.zeros(len(ids), np.int64)
        verdict[found] = self.verdict[place[found]]
        translated[verdict == SAFE] = self.dr3[place[verdict == SAFE]]
        counts = np.bincount(verdict[(ids > 0) & (verdict != SAFE)], minlength=len(VERDICTS))
        return translated, dict(zip(VERDICTS, counts.tolist(), strict=True))


def read_pairs(table: Table) -> list[np.ndarray]:
    """The four columns of a `dr2_neighbourhood` table."""
    header = Header(table)
    found = {name: header.named(name, name) for name in NEIGHBOURHOOD}
    columns = [column for column in found.values() if column]
    if missing := [name for name, column in found.items() if not column]:
        raise GannError(
            f"{table.path}: a dr2_neighbourhood table needs {' and '.join(missing)}; "
            f"select {', '.join(NEIGHBOURHOOD)} from gaiadr3.dr2_neighbourhood"
        )
    raw = table.read(columns, verbatim=columns[:2])
    return [read_ids(header, column, raw[column]) for column in columns[:2]] + [
        as_numbers(header, column, raw[column]) for column in columns[2:]
    ]


def judge_pairs(tables: list[list[np.ndarray]]) -> Neighbourhood:
    dr2, dr3, distance, difference = (np.concatenate(parts) for parts in zip(*tables, strict=True))
    # A query that joins on a repeated star repeats its pairs, which makes no ambiguity.
    order = np.lexsort((dr3, distance, dr2))
    order = order[(dr2[order] > 0) & (dr3[order] > 0)]
    order = order[(np.diff(dr2[order], prepend=0) != 0) | (np.diff(dr3[order], prepend=0) != 0)]
    dr2, dr3 = dr2[order], dr3[order]
    alike = (distance[order] <= MAX_DISTANCE_MAS) & (np.abs(difference[order]) <= MAX_MAGNITUDE_DIFFERENCE)
    stars, nearest, star = np.unique(dr2, return_index=True, return_inverse=True)
    source = np.unique(dr3, return_inverse=True)[1]
    # DR3 splits some sources and merges others, so a rival may be on either side.
    rivals = np.maximum(np.bincount(star, alike), np.bincount(source, alike)[source[nearest]])
    verdict = np.select([~alike[nearest], rivals > 1], [UNLIKE, AMBIGUOUS], SAFE)
    return Neighbourhood(stars, dr3[nearest], verdict)
