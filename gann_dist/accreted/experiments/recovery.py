"""Experiments that ask what a galaxy's own scores recover. They train nothing."""

import math
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from gann_dist.accreted import metrics
from gann_dist.accreted.experiments.trials import Study, Table, count_over, draw_from, measures, skipped
from gann_dist.accreted.galaxy import Galaxy
from gann_dist.accreted.metrics import DECISION, NEGATIVE, Row, ratio
from gann_dist.accreted.regions import POOL_VARIABLES, Regions
from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.jobs import Step
from gann_dist.stars.circularity import angular_momentum
from gann_dist.stars.draws import Draw

FIXED_STARS, FIXED_FRACTIONS = 10_000, (0.1, 0.05, 0.025, 0.01)
RECOVERED_SHARE = 0.1
CIRCULARITIES, LARGE_SATELLITE = (0.7, 0.8, 0.9), 1e8

_SHOWN_STARS = 20_000


def fixed_fraction(study: Study, galaxy: Galaxy) -> Step:
    """Table 3: precision follows the accreted fraction, and recall does not."""
    if not galaxy.has_truth:
        return skipped("This experiment needs truth.")
    return Step(_mixtures, [draw_from(galaxy, _by_truth, "accreted", "seeds")])


def sources(study: Study, galaxy: Galaxy) -> Step:
    """Section 4.2 and Figures 5 and 11: which of the galaxies that built the disc are found."""
    if not galaxy.has_truth:
        return skipped("This experiment needs truth.")
    masses = count_over(galaxy, _mass_by_source, "source", "mass", *POOL_VARIABLES)
    shown = draw_from(galaxy, _accreted_or_flagged, "accreted", "source", "position", "velocity", "energy")
    return Step(partial(_source_table, _peak_masses(galaxy)), [masses, shown])


def mass_ratio(study: Study, galaxy: Galaxy) -> Step:
    """Figure 10: accreted over in-situ mass on disc orbits, true and as the scores give it."""
    attrs = galaxy.store.facts["attrs"]
    satellites = dict(zip(attrs["satellite_ranks"], attrs["satellite_masses"], strict=True))
    masses = count_over(galaxy, _mass_by_orbit, "accreted", "source", "subhalo", "circularity", "mass")
    return Step(partial(_ratio_table, satellites, _peak_masses(galaxy)), [masses])


def _peak_masses(galaxy: Galaxy) -> dict[int, float]:
    attrs = galaxy.store.facts["attrs"]
    return dict(zip(attrs.get("source_ids", []), attrs.get("source_peak_masses", []), strict=True))


def _by_truth(stars: Columns, regions: Regions) -> Draw:
    return Draw.of(stars, np.where(stars["evaluated"], stars["accreted"], -1), FIXED_STARS)


def _mixtures(draw: Draw) -> Table:
    stars, table = draw.stars, Table()
    in_situ, accreted = (np.flatnonzero(stars["accreted"] == truth) for truth in (0, 1))
    for fraction in FIXED_FRACTIONS:
        wanted = round(fraction * FIXED_STARS)
        rows = np.concatenate([accreted[:wanted], in_situ[: FIXED_STARS - wanted]])
        if len(rows) < FIXED_STARS:
            table.notes.append(
                f"Its disc has too few stars to make {FIXED_STARS:,} with {fraction:.1%} accreted."
            )
        else:
            found = metrics.seed_rows(stars["score"][rows], stars["seeds"][rows].T, stars["accreted"][rows])
            table.rows.extend(measures(found, fraction=fraction))
    return table


def _sum_by(name: str, index: np.ndarray, mass: np.ndarray, chosen: np.ndarray) -> Counter[Any]:
    """Whole solar masses add exactly, in any order."""
    values, member = np.unique(index[chosen], return_inverse=True)
    sums = np.bincount(member, np.rint(mass[chosen]), len(values))
    return Counter(
        {(name, value): total for value, total in zip(values.tolist(), sums.tolist(), strict=True)}
    )


def _mass_by_source(stars: Columns, regions: Regions) -> Counter[Any]:
    source, mass = stars["source"], stars["mass"]
    disc = stars["evaluated"] & (source >= 0)
    return (
        _sum_by("stars", source, np.ones(len(mass)), disc)
        + _sum_by("disc", source, mass, disc)
        + _sum_by("flagged", source, mass, disc & (stars["score"] > DECISION))
        + _sum_by("environment", source, mass, (regions.pools(stars) > 0) & (source >= 0))
    )


def _accreted_or_flagged(stars: Columns, regions: Regions) -> Draw:
    x, y, z = stars["position"].T
    shown = {name: stars[name] for name in ("id", "accreted", "source", "energy", "score")}
    shown |= {"x": x, "y": y, "z": z, "lz": angular_momentum(stars["position"], stars["velocity"])}
    chosen = stars["evaluated"] & ((stars["accreted"] == 1) | (stars["score"] > DECISION))
    return Draw.of(shown, np.where(chosen, 0, -1), _SHOWN_STARS)


def _source_table(peak_masses: dict[int, float], masses: Counter[Any], shown: Draw) -> Table:
    rows: list[Row] = []
    for source in sorted({source for _, source in masses}, key=lambda each: (-masses["disc", each], each)):
        share = ratio(masses["flagged", source], masses["disc", source])
        rows.append(
            {
                "source": source,
                "peak_mass": peak_masses.get(source, math.nan),
                "environment_mass": float(masses["environment", source]),
                "disc_mass": float(masses["disc", source]),
                "disc_stars": int(masses["stars", source]),
                "recovered_share": share,
                "recovered": None if math.isnan(share) else int(share > RECOVERED_SHARE),
            }
        )
    if not rows:
        return Table(notes=["Its truth names no sources."])
    notes = [] if peak_masses else ["Peak masses need a merger tree, and it was ingested without one."]
    return Table(
        rows, notes, {name: shown.stars[name] for name in shown.stars.keys() - {"id", "pool", "priority"}}
    )


def _mass_by_orbit(stars: Columns, regions: Regions) -> Counter[Any]:
    orbit, mass = np.searchsorted(np.array(CIRCULARITIES, np.float32), stars["circularity"]), stars["mass"]
    kinds = {"accreted": stars["accreted"] == 1, "in situ": stars["accreted"] == 0}
    kinds |= {"positive": stars["score"] > DECISION, "negative": stars["score"] < NEGATIVE}
    disc = stars["evaluated"] & np.isfinite(stars["circularity"])
    pair = stars["subhalo"].astype(np.int64) << 32 | np.maximum(stars["source"], 0)
    members = _sum_by("satellite", pair, mass, (stars["subhalo"] > 0) & (stars["source"] >= 0))
    return sum((_sum_by(kind, orbit, mass, disc & chosen) for kind, chosen in kinds.items()), members)


def _ratio_table(satellites: dict[int, float], peak_masses: dict[int, float], masses: Counter[Any]) -> Table:
    # A satellite's peak mass is that of the source that gave it most of its stars.
    by_mass = sorted((total, pair) for (kind, pair), total in masses.items() if kind == "satellite")
    main = {pair >> 32: pair & (2**32 - 1) for _, pair in by_mass}
    peak = np.array([peak_masses.get(main.get(rank, -1), math.nan) for rank in satellites])
    notes = []
    if np.isnan(peak).any():
        notes.append(
            f"{np.isnan(peak).sum()} satellites have no known peak mass, so their present one is used."
        )
    peak = np.where(np.isnan(peak), list(satellites.values()), peak)
    large = ratio(peak[peak >= LARGE_SATELLITE].sum(), peak[peak < LARGE_SATELLITE].sum())

    def above(kind: str, place: int) -> float:
        return sum(masses[kind, orbit] for orbit in range(place + 1, len(CIRCULARITIES) + 1))

    rows: list[Row] = [
        {
            "circularity": circularity,
            "true_ratio": ratio(above("accreted", place), above("in situ", place)),
            "estimated_ratio": ratio(above("positive", place), above("negative", place)),
            "satellite_mass_ratio": large,
        }
        for place, circularity in enumerate(CIRCULARITIES)
    ]
    return Table(rows, notes + ([] if above("in situ", 0) else ["The true ratio needs truth."]))
