"""From the sums over all stars to a map's tidy results."""

import json

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.receipts import Files
from gann_dist.runtime.store import Facts
from gann_dist.spectra.map import sums as summed
from gann_dist.spectra.map.cuts import EQUATION_2, map_cuts
from gann_dist.spectra.map.records import ESTIMATE
from gann_dist.spectra.map.settings import MapSettings
from gann_dist.stars.draws import Draw

FEWEST_IN_BIN = 5  # for a mean to be shown or compared


def write_map(files: Files, stem: str, about: Facts, settings: MapSettings, draw: Draw) -> None:
    sums, (across, up) = draw.sums, summed.map_axes(settings)
    cuts = _cut_rows(about, settings, sums)
    if not sums["removed"][-1]:
        raise GannError(_nothing_mapped(about, cuts))
    count, alpha, iron = sums["map"][0], _statistics(sums["map"][:3]), _statistics(sums["map"][[0, 3, 4]])
    cells = [
        {"R": float(across.centres[i]), "z": float(up.centres[j]), "n": int(count[i, j])}
        | {name: float(values[i, j]) for name, values in zip(_names("alpha_fe"), alpha, strict=True)}
        | {name: float(values[i, j]) for name, values in zip(_names("fe_h"), iron, strict=True)}
        for i, j in zip(*np.nonzero(count), strict=True)
    ]
    found, in_sample, tested = sums["members"].tolist()
    about = about | {
        "counts": {"mapped": int(sums["removed"][-1]), "in_sample": int(sums["in_sample"])},
        "cuts": cuts,
        "map": cells,
        "losses": _loss_rows(sums) if any(EQUATION_2 in c["cut"] and c["applied"] for c in cuts) else [],
        "members": about["members"] | {"found": found, "in_sample": in_sample, "tested": tested},
        "trend": _trend_rows(sums["trend"]),
        "offsets": _offset_rows(sums["trend"]),
    }
    files.write(f"{stem}.json", json.dumps(about, indent=1).encode())
    arrays = {"R_edges": across.edges, "z_edges": up.edges, "n": count, "alpha_fe": alpha[0], "fe_h": iron[0]}
    arrays |= {"colour_edges": summed.COLOUR.edges, "magnitude_edges": summed.MAGNITUDE.edges}
    arrays |= {
        f"member_{name}": values for name, values in draw.stars.items() if name in (ESTIMATE.names or ())
    }
    files.write_arrays(f"{stem}.npz", arrays | {"colour_magnitude": sums["colour_magnitude"]})


def _names(label: str) -> tuple[str, str]:
    return label, f"{label}_scatter"


def _statistics(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the sample's standard deviation."""
    count, total, squares = moments[0], moments[1] * summed.UNIT, moments[2] * summed.UNIT
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = np.maximum(squares - total * total / count, 0) / (count - 1)
        return total / count, np.where(count > 1, np.sqrt(variance), np.nan)


def _cut_rows(about: Facts, settings: MapSettings, sums: dict[str, np.ndarray]) -> list[Facts]:
    """`untested` counts the mapped stars that passed for want of a value."""
    *removed, mapped = sums["removed"].tolist()
    repeats = about["estimates"]["rows"] - sum(removed) - mapped
    return [{"cut": "repeated star", "applied": True, "removed": repeats, "untested": 0}] + [
        {"cut": cut.reason, "applied": count > 0 or blank < mapped, "removed": count, "untested": blank}
        for cut, count, blank in zip(map_cuts(settings), removed, sums["untested"].tolist(), strict=True)
    ]


def _nothing_mapped(about: Facts, cuts: list[Facts]) -> str:
    last, estimates = [cut for cut in cuts if cut["removed"]][-1], about["estimates"]["path"]
    if last["cut"] == "unlike the training set":
        return (
            f"every spectrum behind {estimates} is unlike its model's training set; train on observed "
            "spectra, or on a grid with --noise-from and --noise-mode both"
        )
    if last["cut"] == "not among the positions":
        table = about["positions"][0]
        column = table["mapping"]["source_id"]
        return (
            f"no star of {estimates} is in {table['path']} by its {column}; check that it holds Gaia DR3 ids"
        )
    return (
        f"no star of {estimates} is left to map (the last {last['removed']:,} were cut for: {last['cut']}); "
        "check the positions, or loosen that cut"
    )


def _loss_rows(sums: dict[str, np.ndarray]) -> list[Facts]:
    edges = summed.LOSSES.edges.tolist()
    return [
        {"fe_h_low": low, "fe_h_high": high, "giants": giants, "removed": removed, "share": removed / giants}
        for low, high, giants, removed in zip(edges, edges[1:], *sums["losses"].tolist(), strict=False)
        if giants
    ]


def _trend_rows(trend: np.ndarray) -> list[Facts]:
    return [
        {"population": population, "source": source, "fe_h": float(iron), "alpha_fe": float(mean)}
        | {"scatter": float(scatter), "n": int(count)}
        for population, both in zip(summed.POPULATIONS, trend, strict=True)
        for source, each in zip(summed.SOURCES, both, strict=True)
        for iron, count, mean, scatter in zip(summed.TREND.centres, each[0], *_statistics(each), strict=True)
        if count
    ]


def _offset_rows(trend: np.ndarray) -> list[Facts]:
    """The members' mean alpha above the Galaxy's at the same [Fe/H], and its standard error."""
    rows = []
    for source, both in zip(summed.SOURCES, trend.swapaxes(0, 1), strict=True):
        galaxy, members = both[..., (both[:, 0] >= FEWEST_IN_BIN).all(axis=0)]
        if count := int(members[0].sum()):
            (theirs, their_scatter), (own, own_scatter) = _statistics(galaxy), _statistics(members)
            weight, variance = members[0] / count, own_scatter**2 / members[0] + their_scatter**2 / galaxy[0]
            offset, error = float(weight @ (own - theirs)), float(np.sqrt(weight**2 @ variance))
            rows.append({"source": source, "offset": offset, "error": error, "n": count})
    return rows
