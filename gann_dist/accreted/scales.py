"""Abundance scales: a simulation's networks on observed stars, and how much a zero point matters."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gann_dist.accreted.ensemble import Model
from gann_dist.accreted.even import plan_even_draw
from gann_dist.accreted.inputs import is_complete
from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Block, Columns
from gann_dist.runtime.jobs import Job, digest
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files
from gann_dist.runtime.store import Facts, Store
from gann_dist.runtime.views import view
from gann_dist.stars.conditions import Condition
from gann_dist.stars.draws import Draw
from gann_dist.stars.schema import DEX

_COMPARED_STARS, _FEWEST_COMPARED = 100_000, 200
# Scales agree if the medians are within this share of the disc's scatter, and the scatters within a factor.
_GREATEST_OFFSET, _GREATEST_STRETCH = 0.25, 1.5
_NEIGHBOUR, _FAMILIAR_QUANTILE = 5, 0.995


def crosses_scales(model: Facts, store: Store) -> bool:
    """Whether networks that have seen only simulated abundances meet observed ones."""
    simulated = all(stars["origin"] != "catalogue" for stars in model["stars"])
    observed = store.facts["attrs"]["origin"] == "catalogue"
    return simulated and observed and not set(model["features"]).isdisjoint(DEX)


def plan_comparison(output: Output, model: Model, store: Store, disc: list[Condition], *, match: bool) -> Job:
    """A job whose facts map each abundance onto the training disc's. Unless `match`, they must agree."""
    names = [name for name in model.description()["features"] if name in DEX]
    draw = plan_even_draw(store, names, disc, _COMPARED_STARS)
    key = {"stars": store.digest, "model": model.as_ensemble().digests, "match": match}
    key["disc"] = [each.text for each in disc]
    compare = partial(_compare, model, store.label, names, match)
    return Job(compare, [draw], output=output, name="scales", key=key, derived=True)


def on_training_scale(store: Store, scales: Facts) -> Store:
    moves = "; ".join(
        f"{name} from {each['median']:+.2f} ± {each['scatter']:.2f} "
        f"to {each['training_median']:+.2f} ± {each['training_scatter']:.2f}"
        for name, each in scales.items()
    )
    note = f"Abundances were moved onto the training disc's scale, and the figures show them there: {moves}."
    facts = {"digest": digest([store.digest, scales]), "notes": [*store.facts["notes"], note]}
    return view(store, partial(_rescale, scales), facts)


def is_unlike(stars: Columns, sample: Columns, features: Sequence[str]) -> np.ndarray:
    """Stars further from the training sample than nearly all of its own are from each other."""
    from scipy.spatial import KDTree

    known = np.column_stack([sample[name] for name in features])
    unit = np.maximum(known.std(axis=0), 1e-6)
    tree = KDTree(known / unit)
    reach = np.quantile(
        tree.query(tree.data[:: 1 + len(known) // 10_000], [_NEIGHBOUR + 1])[0], _FAMILIAR_QUANTILE
    )
    unlike = is_complete(stars, features)
    points = np.column_stack([stars[name][unlike] for name in features]) / unit
    unlike[unlike] = np.isinf(tree.query(points, [_NEIGHBOUR], distance_upper_bound=reach + 1e-9)[0][:, 0])
    return unlike


def _compare(model: Model, label: str, names: list[str], match: bool, files: Files, draw: Draw) -> Facts:
    if (count := len(draw.stars["pool"])) < _FEWEST_COMPARED:
        raise GannError(
            f"{label} has {count} disc stars, and it takes {_FEWEST_COMPARED} to compare their abundance "
            "scale with the networks'; score them together with the survey's disc, or add --scale same if "
            "you know that the scales agree"
        )
    sample, scales, gaps = model.sample(), {}, []
    for name in names:
        own, training = _spread(draw.stars[name]), _spread(sample[name][sample["pool"] == 0])
        scales[name] = own | {f"training_{what}": value for what, value in training.items()}
        apart = abs(own["median"] - training["median"]) > _GREATEST_OFFSET * training["scatter"]
        if apart or abs(np.log(own["scatter"] / training["scatter"])) > np.log(_GREATEST_STRETCH):
            said = ["{median:+.2f} ± {scatter:.2f}".format(**each) for each in (own, training)]
            gaps.append(f"{name} is {said[0]} against its disc's {said[1]}")
    if gaps and not match:
        raise GannError(
            f"{label} is not on the abundance scale of the simulation that trained these networks "
            f"({'; '.join(gaps)}), so scores would mislead; train on the survey itself, or add "
            "--scale match, with --disc-where if it is not mostly disc stars"
        )
    return scales


def _spread(values: np.ndarray) -> dict[str, float]:
    low, median, high = np.quantile(values, [0.16, 0.5, 0.84]).tolist()
    return {"median": median, "scatter": max((high - low) / 2, 1e-3)}


def _rescale(scales: Facts, block: Block, name: str) -> np.ndarray:
    values = block.read(name)[name]
    if not (scale := scales.get(name.removesuffix("_error"))):
        return values
    stretch = scale["training_scatter"] / scale["scatter"]
    return (
        (values - scale["median"]) * stretch + scale["training_median"]
        if name in scales
        else values * stretch
    )
