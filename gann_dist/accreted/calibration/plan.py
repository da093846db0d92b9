"""The calibration as jobs: infer origins, then teach them to networks that see no orbit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from gann_dist.accreted.calibration.fraction import UnsupportedError, infer_origins
from gann_dist.accreted.calibration.thinning import inputs_of, lacking, plan_thinning
from gann_dist.accreted.inputs import network_inputs
from gann_dist.accreted.metrics import best_threshold
from gann_dist.accreted.networks import Examples, Networks, plan_networks, score_by_seed, together
from gann_dist.accreted.settings import EnsembleSettings
from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.jobs import Job, Step, given
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.store import Facts, Store

CALIBRATED = "calibrated-"


@dataclass(frozen=True)
class Population:
    """The stars whose prior is estimated: those of the store or table `stars` that pass `where`."""

    stars: str  # its digest
    where: Step  # gives selections as text
    thinned: Step  # gives the stars of `plan_thinning`, or the reason why there are none

    @classmethod
    def of(
        cls, stores: list[Store], stars: str, features: Sequence[str], seed: int, where: Step
    ) -> "Population":
        """The first store holds the population. Any other that has orbits adds to its halo."""
        if absent := lacking(stores[0]):
            what = "orbits" if absent[-1] not in ("fe_h", "age") else absent[0]
            return cls(stars, where, given(f"{stores[0].label} has no {what} (it lacks {', '.join(absent)})"))
        distinct = {store.label: store for store in stores[1:] if store.label != stores[0].label}
        usable = [stores[0], *(store for store in distinct.values() if not lacking(store))]
        return cls(stars, where, plan_thinning(usable, features, seed, where))


def plan_calibration(
    output: Output,
    folder: str,
    settings: EnsembleSettings,
    features: Sequence[str],
    key: Facts,
    population: Population,
) -> tuple[Job, Networks]:
    calibrate = partial(_calibrate, folder, population.stars, 2 * settings.class_size)
    job = Job(
        calibrate, [population.thinned, population.where], output=output, name=f"{folder}calibration", key=key
    )
    examples = Step(partial(_examples, folder), [job])
    return job, plan_networks(
        output, folder + CALIBRATED, features, settings, key | {"labels": "inferred"}, examples
    )


def describe_calibration(
    folder: str, features: Sequence[str], calibration: Receipt, fits: list[Receipt]
) -> Facts:
    if not (examples := _examples(folder, calibration)):
        return calibration.facts
    probability = together(score_by_seed(folder + CALIBRATED, fits, network_inputs(examples[0], features)))
    return calibration.facts | best_threshold(probability) | {"fits": [fit.facts for fit in fits]}


def _calibrate(
    folder: str, identity: str, most: int, files: Files, stars: Columns | str, where: list[str]
) -> Facts:
    if isinstance(stars, str):
        return {"reason": stars}
    try:
        origins = infer_origins({name: values for name, values in stars.items() if name != "accreted"})
    except UnsupportedError as reason:
        return {"reason": str(reason)}
    examples = inputs_of(stars, origins.rows[:most]) | {"_label": origins.accreted[:most]}
    files.write_arrays(f"{folder}calibration.npz", examples)
    return {"reason": None, "stars": identity, "where": where} | origins.facts


def _examples(folder: str, calibration: Receipt) -> Examples | None:
    if calibration.facts["reason"]:
        return None
    stars = calibration.arrays(f"{folder}calibration.npz")
    return stars, stars.pop("_label")
