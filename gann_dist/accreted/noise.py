"""A simulation's stars with a survey's measurement errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gann_dist.accreted.even import plan_even_draw
from gann_dist.accreted.settings import PAPER_FEATURES
from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Block, Columns
from gann_dist.runtime.jobs import Job, digest
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files
from gann_dist.runtime.store import Facts, Store
from gann_dist.runtime.views import view
from gann_dist.stars.draws import Draw, mix, priorities
from gann_dist.stars.schema import VARIABLES

_SURVEY_STARS, _NEIGHBOURS = 2048, 64


def survey_features(survey: Store) -> tuple[str, ...]:
    if not (features := tuple(name for name in PAPER_FEATURES if name in survey.layout.variables)):
        raise GannError(
            f"{survey.label} has none of {', '.join(PAPER_FEATURES)}; name the inputs with --features"
        )
    return features


def plan_survey_errors(
    output: Output, survey: Store, features: Sequence[str], stated: dict[str, float]
) -> Job:
    """A job whose facts are the errors of a draw of the survey's stars, in order of their first input."""
    for name in features:
        if name not in survey.layout.variables:
            raise GannError(
                f"{survey.label} has no {name}, so the networks could not score it; choose other --features"
            )
        if name not in stated and f"{name}_error" not in survey.layout.variables:
            raise GannError(
                f"{survey.label} has no errors of {name}; state their size, as --noise {name}=0.05"
            )
    names = [name for name in features if name not in stated]
    draw = plan_even_draw(survey, [*features, *(f"{name}_error" for name in names)], [], _SURVEY_STARS)
    key = {"input survey": survey.digest, "features": features, "errors from it": names}
    return Job(partial(_errors, survey.label, features, names), [draw], output=output, name="noise", key=key)


def with_noise(
    store: Store, measured: Facts, stated: dict[str, float], features: Sequence[str], seed: int
) -> Store:
    """A simulation as a survey would see it. A catalogue has noise enough of its own."""
    if store.facts["attrs"]["origin"] == "catalogue":
        return store
    errors = {name: np.array(values, np.float32) for name, values in measured.get("errors", {}).items()}
    noise = _Noise(measured.get("by"), np.array(measured.get("values", [])), errors, stated, seed)
    sizes = [
        f"{np.median(values):.0%} in age" if name == "age" else f"{np.median(values):.2g} dex in {name}"
        for name, values in errors.items()
    ]
    sizes += [
        f"{size:g} {VARIABLES[name].unit if name in VARIABLES else ''} in {name}".replace("  ", " ")
        for name, size in stated.items()
    ]
    source = f", as in {measured['survey']}" if errors else ""
    exact = [name for name in features if name not in errors and name not in stated]
    note = f"The inputs have noise added: typically {', '.join(sizes)}{source}"
    note += f", and none in {', '.join(exact)}." if exact else "."
    note += " Any accreted fraction comes from the exact ages and iron, which a survey would lack."
    facts = {
        "digest": digest(
            [store.digest, {name: measured.get(name) for name in ("values", "errors")}, stated, seed]
        ),
        "notes": [*store.facts["notes"], note],
    }
    return view(store, noise, facts, noisy=True)


def _errors(label: str, features: Sequence[str], names: list[str], files: Files, draw: Draw) -> Facts:
    by = "fe_h" if "fe_h" in features else features[0]
    if not len(order := np.argsort(draw.stars[by], kind="stable")):
        raise GannError(
            f"no star of {label} has all of {', '.join(features)} and their errors; choose other --features"
        )
    errors = {name: draw.stars[f"{name}_error"][order] for name in names}
    if "age" in errors:
        errors["age"] = np.minimum(errors["age"] / np.maximum(draw.stars["age"][order], 0.1), 1)
    listed = {name: values.tolist() for name, values in errors.items()}
    return {"survey": label, "by": by, "values": draw.stars[by][order].tolist(), "errors": listed}


@dataclass(frozen=True)
class _Noise:
    """A star takes the errors of a survey star of like iron. A survey's errors of age are relative."""

    by: str | None
    values: np.ndarray
    errors: Columns
    stated: dict[str, float]
    seed: int

    def __call__(self, block: Block, name: str) -> np.ndarray:
        from scipy.special import ndtri

        values = block.read(name)[name]
        if name not in self.errors and name not in self.stated:
            return values
        chance = priorities(block.read("id")["id"], self.seed + 3)
        sigmas = ndtri(((mix(chance, int(digest(name), 16)) >> np.uint64(12)) + 0.5) / 2**52).astype(
            np.float32
        )
        if name in self.stated:
            moved = values + self.stated[name] * sigmas
            return np.abs(moved) if name == "age" else moved
        assert self.by
        reach = min(_NEIGHBOURS, len(self.values))
        place = np.searchsorted(self.values, block.read(self.by)[self.by]) - reach // 2
        error = self.errors[name][place.clip(0, len(self.values) - reach) + (chance % reach).astype(np.intp)]
        return values * np.exp(error * sigmas) if name == "age" else values + error * sigmas
