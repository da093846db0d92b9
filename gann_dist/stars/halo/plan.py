"""The passes that find what the files and the options leave open. With nothing open, no star is read."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import PIECE_ROWS, spans
from gann_dist.runtime.jobs import Job, Step, given, reduce_steps
from gann_dist.runtime.receipts import Files
from gann_dist.runtime.store import Facts
from gann_dist.stars.draws import Draw, take
from gann_dist.stars.frame import Frame, centred
from gann_dist.stars.halo import profile
from gann_dist.stars.halo.centre import find_centre
from gann_dist.stars.halo.satellites import INNER_EDGE, find_satellites
from gann_dist.stars.settings import HaloSettings
from gann_dist.stars.snapshot import LOW_RESOLUTION, Box, Matter, Snapshot, Stars

_SAMPLED_STARS, _TASK_ROWS = 200_000, 2**21
_SAME_GALAXY_KPC, _LEAST_DARK_SHARE = 10.0, 0.5


def plan_halo(job: Callable[..., Job], snapshot: Snapshot, settings: HaloSettings) -> Job:
    """A job whose facts are the `centre`, `r200`, notes, and any `potential` and `satellites`."""
    stars, box = snapshot.stars, snapshot.stars.box
    blocks, notes = spans(stars.rows, _TASK_ROWS), []
    if settings.centre is not None:
        centre = Step(partial(_given_centre, np.array(settings.centre), snapshot.centre, box))
    elif snapshot.centre is not None:
        centre = given(snapshot.centre)
    else:
        sample = reduce_steps(Draw.merge, [Step(partial(_sample_host, stars, *span)) for span in blocks])
        centre = Step(partial(_centre, box), [sample])
        notes.append("The centre was found from the stars.")

    r200, moving = settings.r200 or snapshot.r200, "velocity" in stars.fields
    needs_potential = moving and "potential" not in stars.fields
    matter = snapshot.matter(LOW_RESOLUTION)
    if needs_potential or r200 is None:
        matter += [
            *snapshot.matter("dark matter", "gas", "black holes"),
            Matter("stars", stars.rows, stars.read),
        ]
        if not any(each.kind == "dark matter" and each.rows for each in matter):
            lack, remedy = (
                ("potential", "or the stars' Potential") if needs_potential else ("R200", "or give --r200")
            )
            raise GannError(
                f"the snapshot has no dark matter to find the {lack} from; use one that has, {remedy}"
            )
        kinds = ", ".join(sorted({each.kind for each in matter if each.rows}))
        what = " and ".join(["R200"] * (r200 is None) + ["the potential"] * needs_potential)
        notes.append(f"The spherical mass profile ({kinds}) gives {what}.")
    if absent := sorted({each.kind for each in matter if not each.rows}):
        notes.append(f"The files lack the {' and '.join(absent)} that their header counts.")
    weighed = [
        Step(partial(_weigh, each, box, *span), [centre])
        for each in matter
        for span in spans(each.rows, _TASK_ROWS)
    ]
    weigh = partial(_from_profile, box, r200, needs_potential, settings.aperture, notes)
    halo = Step(weigh, [centre, reduce_steps(_add, weighed)])

    if settings.satellite and "subhalo" in stars.fields:
        raise GannError("this snapshot's own files name its satellites; leave out --satellite")
    if "subhalo" not in stars.fields:
        if settings.satellite or not (settings.find_satellites and moving):
            halo = Step(partial(_given_satellites, settings.satellite, box), [halo])
        else:
            samples = [Step(partial(_sample_halo, stars, settings, *span), [halo]) for span in blocks]
            halo = Step(partial(_found_satellites, box), [halo, reduce_steps(Draw.merge, samples)])
    return job(_record, [halo], name="halo")


def _record(files: Files, halo: Facts) -> Facts:
    return halo


def _given_centre(centre: np.ndarray, listed: np.ndarray | None, box: Box) -> np.ndarray:
    if listed is not None and (apart := centred(listed[None], centre, box)[1][0]) > _SAME_GALAXY_KPC:
        raise GannError(
            f"--centre is {apart:,.0f} kpc from the galaxy that the catalogue and the truth describe; "
            "give it in the file's own coordinates, or choose another galaxy with --group"
        )
    return centre


def _sample_host(stars: Stars, start: int, stop: int) -> Draw:
    rows = stars.read(start, stop, *stars.fields & {"place", "mass", "born", "subhalo"})
    chosen = (rows.pop("born") > 0) & (rows.pop("subhalo", 0) == 0)
    return Draw.of(rows | {"id": np.arange(start, stop)}, np.where(chosen, 0, -1), _SAMPLED_STARS)


def _centre(box: Box, sample: Draw) -> np.ndarray:
    return find_centre(sample.stars["place"], sample.stars["mass"], box)


def _weigh(matter: Matter, box: Box, start: int, stop: int, centre: np.ndarray) -> np.ndarray:
    """Particles and mass by shell: of all matter, of the low-resolution kind, and of dark matter."""
    pieces = (
        matter.read(start + first, start + end, "place", "mass")
        for first, end in spans(stop - start, PIECE_ROWS)
    )
    shells = sum(profile.weigh(centred(rows["place"], centre, box)[1], rows["mass"]) for rows in pieces)
    return np.array([shells, *(shells * (matter.kind == kind) for kind in (LOW_RESOLUTION, "dark matter"))])


def _add(parts: list[np.ndarray]) -> np.ndarray:
    return sum(parts, np.zeros((3, 2, profile.SHELLS)))


def _from_profile(
    box: Box,
    r200: float | None,
    needs_potential: bool,
    aperture: float,
    notes: list[str],
    centre: np.ndarray,
    weighed: np.ndarray,
) -> Facts:
    ((_, shells), (coarse, coarse_mass), (_, dark)), notes = weighed, list(notes)
    if r200 is None:
        r200 = profile.overdense_radius(shells, 200 * box.cosmology.critical_density(box.scale_factor))
        if not r200:
            raise GannError(
                f"no halo lies about the centre; a unit of --centre is {box.kpc:.4g} kpc in this file"
            )
        if (share := profile.within(dark, r200) / profile.within(shells, r200)) < _LEAST_DARK_SHARE:
            raise GannError(
                f"dark matter is {share:.0%} of the halo's mass, so some seems missing; give --r200"
            )
        if (end := profile.extent(shells)) < r200:
            notes.append(
                f"The particles end at {end:.0f} kpc, inside R200, so it may be too small; consider --r200."
            )
    intruders = round(profile.within(coarse, r200))
    if intruders:
        mass = profile.within(coarse_mass, r200)
        notes.append(f"{intruders:,} low-resolution particles ({mass:.2g} Msun) lie inside R200.")
    facts = {"centre": centre.tolist(), "r200": r200, "low_resolution_particles": intruders, "notes": notes}
    if needs_potential:
        facts["potential"] = profile.Potential.of(shells, 3 * max(aperture, 1) * r200).values.tolist()
    return facts


def _given_satellites(spheres: tuple[tuple[float, float, float, float], ...], box: Box, halo: Facts) -> Facts:
    given = np.reshape(spheres, (-1, 4)).astype(np.float64)
    offset = centred(np.ascontiguousarray(given[:, :3]), np.array(halo["centre"]), box)[0]
    any_speed = np.tile([0, 0, 0, 1e9], (len(given), 1))
    return halo | {"satellites": np.column_stack([offset, given[:, 3], any_speed]).tolist()}


def _sample_halo(stars: Stars, settings: HaloSettings, start: int, stop: int, halo: Facts) -> Draw:
    """Pool 0 is the inner galaxy, and pool 1 where satellites are sought."""
    rows = stars.read(start, stop, "place", "velocity", "mass", "born")
    rows["offset"], radius = centred(rows.pop("place"), np.array(halo["centre"]), stars.box)
    pool = np.digitize(radius / halo["r200"], [INNER_EDGE, settings.aperture + 0.25])
    pool[(rows["born"] <= 0) | (pool > 1)] = -1
    return Draw.of(rows | {"id": np.arange(start, stop)}, pool, _SAMPLED_STARS)


def _found_satellites(box: Box, halo: Facts, sample: Draw) -> Facts:
    inner, outer = (take(sample.stars, np.flatnonzero(sample.stars["pool"] == pool)) for pool in (0, 1))
    frame = Frame.from_stars(inner["offset"], inner["velocity"], inner["mass"])
    found = find_satellites(outer, frame, halo["r200"], box.scale_factor)
    note = f"Satellites were found as clumps of stars: {len(found.table)}."
    return halo | {"satellites": found.table.tolist(), "notes": [*halo["notes"], note]}
