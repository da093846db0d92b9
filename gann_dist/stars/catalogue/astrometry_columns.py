"""Decide, from a table's header alone, which columns give a star's place and motion."""

from gann_dist.errors import GannError
from gann_dist.stars.catalogue import names
from gann_dist.stars.catalogue.mapping import Header, Plan

MOTION = ("pmra", "pmdec", "radial_velocity")
INPUTS = ("ra", "dec", "l", "b", "distance", "parallax", "parallax_error", *MOTION)


def find_sky(header: Header, plan: Plan) -> dict[str, str]:
    """`ra` and `dec`, or `l` and `b`, or nothing."""
    pairs = [("ra", "dec"), ("l", "b")]
    for pair in reversed(pairs) if plan.chosen.keys() & {"l", "b"} else pairs:
        found = {name: column for name in pair if (column := find(header, plan, name))}
        if len(found) == 2:
            return found
    return {}


def find_distance(header: Header, plan: Plan) -> dict[str, str]:
    """A distance column, a parallax with its error, or both: the parallax then checks the distance."""
    inverted = "parallax" in plan.chosen and "distance" not in plan.chosen
    distance = None if inverted else find(header, plan, "distance")
    try:
        parallax = find_parallax(header, plan)
    except GannError:
        if not distance:
            raise
        parallax = {}
    return ({"distance": distance} if distance else {}) | parallax


def find_motion(header: Header, plan: Plan) -> dict[str, str]:
    found = {name: column for name in MOTION[:2] if (column := find(header, plan, name))}
    # Without proper motions, it does not matter which radial velocity is meant.
    if len(found) == 2 and (column := find(header, plan, "radial_velocity")):
        found["radial_velocity"] = column
    return found


def find(header: Header, plan: Plan, name: str) -> str | None:
    if name in plan.chosen:
        return plan.chosen[name]
    if own := _spelled(header, name, name):
        return header.one(name, own)
    pipelines = [
        next((found for key in keys if (found := _spelled(header, name, key))), [])
        for keys in names.ASTROMETRY[name]
    ]
    if plan.survey and (best := next(filter(None, pipelines), None)):
        return header.one(name, best)
    plain = [column for key in names.PLAIN_ASTROMETRY.get(name, ()) for column in _spelled(header, name, key)]
    return header.one(name, [column for found in pipelines for column in found] + plain)


def _spelled(header: Header, name: str, key: str) -> list[str]:
    found = header.all([key, *(f"{key}_{suffix}" for suffix in names.UNIT_SUFFIXES[name])])
    # Bare capitals are a luminosity, a magnitude and the extinction law's ratio.
    return [column for column in found if column not in ("L", "B", "Rv") or _has_our_unit(header, column)]


def _has_our_unit(header: Header, column: str) -> bool:
    return header.units[column].lower().startswith(("deg", "rad", "km", "m/s"))


def find_parallax(header: Header, plan: Plan) -> dict[str, str]:
    if not (column := find(header, plan, "parallax")):
        return {}
    stem = names.key_of(column).removesuffix("_mas")
    errors = [found for form in names.ERRORS for found in _spelled(header, "parallax", form.format(stem))]
    if error := plan.chosen.get("parallax_error") or header.one("parallax_error", errors):
        return {"parallax": column, "parallax_error": error}
    if ratio := header.first([f"{stem}_over_error", f"r{stem}"]):  # VizieR's is RPlx
        return {"parallax": column, "parallax_over_error": ratio}
    if "parallax" in plan.chosen:
        return {"parallax": column}
    raise GannError(
        f"{header.path}: {column} has no error to judge it by; name one with --column parallax_error=COLUMN, "
        f"or invert every positive value with --column parallax={column}"
    )
