"""What a partition of stars adds to the maps and the trends. Sums are of whole numbers, so they are exact."""

from dataclasses import dataclass

import numpy as np

from gann_dist.runtime.blocks import Columns
from gann_dist.spectra.cuts import first_failure
from gann_dist.spectra.map.cuts import EQUATION_1, EQUATION_2, estimate_cuts, map_cuts, place_of
from gann_dist.spectra.map.settings import MapSettings
from gann_dist.stars.catalogue.astrometry import LEAST_SIGNIFICANCE
from gann_dist.stars.draws import Draw
from gann_dist.stars.rows import find_sorted
from gann_dist.stars.schema import USED_IN_TRAINING

UNIT = 1e-6  # of a sum of abundances, or of their squares
POPULATIONS, SOURCES = ("galaxy", "enceladus"), {"estimate": "", "label": "_label"}

_MEMBERS_SHOWN = 20_000
_SHOWN = ("logg", "fe_h", "alpha_fe", "fe_h_label", "alpha_fe_label")


@dataclass(frozen=True)
class Axis:
    """Bins of one `step`, the first of which starts at `first` steps from zero."""

    first: int
    count: int
    step: float

    @property
    def edges(self) -> np.ndarray:
        return ((self.first + np.arange(self.count + 1)) * self.step).round(9)

    @property
    def centres(self) -> np.ndarray:
        return (self.edges[:-1] + self.step / 2).round(9)

    def bins(self, values: np.ndarray) -> np.ndarray:
        """-1 outside the axis."""
        found = np.floor(values.astype(np.float64) / self.step) - self.first
        return np.where((found >= 0) & (found < self.count), found, -1).astype(np.intp)


TREND, LOSSES = Axis(-40, 50, 0.1), Axis(-8, 10, 0.5)
COLOUR, MAGNITUDE = Axis(-10, 110, 0.05), Axis(-30, 115, 0.2)


def map_axes(settings: MapSettings) -> tuple[Axis, Axis]:
    across, up = (
        int(np.ceil(edge / settings.bin_size)) for edge in (settings.max_radius, settings.max_height)
    )
    return Axis(0, across, settings.bin_size), Axis(-up, 2 * up, settings.bin_size)


def moments(axes: dict[str, Axis], stars: Columns, rows: np.ndarray, *names: str) -> np.ndarray:
    """In each cell, the number of `rows`, and then for each of `names` its sum and its sum of squares."""
    shape = [axis.count for axis in axes.values()]
    bins = np.array([axis.bins(stars[name][rows]) for name, axis in axes.items()])
    values = [stars[name][rows].astype(np.float64) for name in names]
    known = np.all([*(bins >= 0), *map(np.isfinite, values)], axis=0)
    cell = np.ravel_multi_index(tuple(bins[:, known]), shape)
    weights = [None, *(np.round(each[known] ** power / UNIT) for each in values for power in (1, 2))]
    sums = [np.bincount(cell, weight, int(np.prod(shape))).reshape(shape) for weight in weights]
    return np.array(sums).astype(np.int64)


def sum_stars(stars: Columns, members: Columns | None, settings: MapSettings) -> Draw:
    """The sums, and a draw of Gaia-Enceladus members. A column that a table lacks is NaN, which passes."""
    cuts = map_cuts(settings)
    failure, (across, up) = first_failure(cuts, stars), map_axes(settings)
    in_sample, mapped = stars["flag"] & USED_IN_TRAINING > 0, failure == len(cuts)
    sums = {
        "removed": np.bincount(failure, minlength=len(cuts) + 1),
        "untested": np.array(
            [np.isnan(sum(stars[name][mapped] for name in cut.needs)).sum() for cut in cuts]
        ),
        "in_sample": np.array(np.count_nonzero(in_sample & mapped)),
        "map": moments({"R": across, "z": up}, stars, mapped, "alpha_fe", "fe_h"),
    }
    seen = failure >= (place_of(cuts, EQUATION_1) or place_of(cuts, "no distance"))
    sums["colour_magnitude"] = moments({"colour": COLOUR, "magnitude": MAGNITUDE}, stars, seen)[0]
    if (late := place_of(cuts, EQUATION_2)) is not None:
        groups = failure >= late, failure == late
        sums["losses"] = np.array([moments({"fe_h": LOSSES}, stars, rows)[0] for rows in groups])

    member, stars = _with_members(stars, members)
    sound = failure >= len(estimate_cuts())
    # A model reproduces the stars that it was trained on, whatever it can tell of others.
    tested, giant = sound & member & ~in_sample, stars["logg"] < settings.max_logg
    sums["members"] = np.count_nonzero([member, sound & member & in_sample, tested], axis=1)
    sums["trend"] = np.array(
        [
            [
                moments({f"fe_h{end}": TREND}, stars, rows & giant, f"alpha_fe{end}")
                for end in SOURCES.values()
            ]
            for rows in (sound & ~member & stars["selected"], tested)
        ]
    )
    shown = {"id": stars["source_id"]} | {name: stars[name] for name in _SHOWN}
    return Draw.of(shown, np.where(tested, 0, -1), _MEMBERS_SHOWN, sums=sums)


def _with_members(stars: Columns, members: Columns | None) -> tuple[np.ndarray, Columns]:
    """Which stars are members. A list's own abundances become their labels."""
    if members is None:
        return stars["orbit"] & stars["selected"] & ~(stars["significance"] < LEAST_SIGNIFICANCE), stars
    place, member = find_sorted(members["source_id"], stars["source_id"])
    labels = {name: stars[name].copy() for name in members.keys() - {"source_id"}}
    for name, values in labels.items():
        values[member] = members[name][place[member]]
    return member, stars | labels
