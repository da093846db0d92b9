"""An ensemble of networks on one sample: the jobs that train it, and the files that hold it.

A model is a folder of `model.json`, `sample.npz` and a `seed-N.npz` for each network.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from gann_dist.accreted.baselines import fit_baselines
from gann_dist.accreted.inputs import network_inputs
from gann_dist.accreted.samples import Pools, write_sample
from gann_dist.accreted.settings import DrawSettings, EnsembleSettings
from gann_dist.errors import GannError
from gann_dist.models import network
from gann_dist.models.descent import Weights
from gann_dist.models.settings import NetworkSettings
from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.files import public
from gann_dist.runtime.jobs import Job, Step, digest, given
from gann_dist.runtime.output import FORMAT_VERSION, Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.store import Facts, Store


@dataclass(frozen=True)
class Ensemble:
    """Steps that give receipts: for each network's file, and for the folder as a whole."""

    folder: str
    features: Sequence[str]
    networks: list[Step]
    model: Step
    digests: list[str]  # of each network


@dataclass(frozen=True)
class Model:
    """A model's folder, read through a receipt that covers it."""

    receipt: Receipt
    folder: str

    def description(self) -> Facts:
        return json.loads(self.receipt.read(f"{self.folder}model.json"))

    def sample(self) -> Columns:
        return self.receipt.arrays(f"{self.folder}sample.npz")

    def shown_sample(self) -> Columns:
        return {f"sample/{name}": values for name, values in self.sample().items() if name != "_marks"}

    def weights(self, seed: int) -> Weights:
        return self.receipt.arrays(f"{self.folder}seed-{seed}.npz")

    def as_ensemble(self) -> Ensemble:
        """A finished model, in the form of one that is still to be trained."""
        description = self.description()
        names = [f"{self.folder}seed-{fit['seed']}.npz" for fit in description["fits"]]
        files = {name: entry for name, entry in self.receipt.files.items() if name.startswith(self.folder)}
        step = given(Receipt(self.receipt.folder, files))
        digests = [self.receipt.files[name][1] for name in names]
        return Ensemble(self.folder, description["features"], [step] * len(names), step, digests)


def plan_ensemble(
    output: Output,
    folder: str,
    settings: EnsembleSettings,
    features: Sequence[str],
    key: Facts,
    draw: Step,
    pools: Pools,
    stores: list[Store],
) -> Ensemble:
    """`draw` gives the merged `Draw` of `stores`, and `key` holds whatever decided its pools."""
    key = key | settings.only(DrawSettings) | {"features": features}
    if (before := output.receipt(f"{folder}model")) and before.key["seeds"] > settings.seeds:
        raise GannError(
            f"{public(output.path)} holds {before.key['seeds']} seeds, and fewer would change its scores; "
            f"give --seeds {before.key['seeds']} or more, or add --overwrite to start again"
        )
    job = partial(Job, output=output)
    write = partial(write_sample, f"{folder}sample.npz", pools, features)
    sample = job(write, [draw], name=f"{folder}sample", key=key)
    key |= settings.only(NetworkSettings)
    networks = [
        job(
            partial(train_network, folder, features, settings, seed),
            [sample],
            name=f"{folder}seed-{seed}",
            key=key,
        )
        for seed in range(settings.seeds)
    ]
    about = {
        "format_version": FORMAT_VERSION,
        "method": settings.method,
        "features": features,
        "settings": settings.model_dump(mode="json") | {"features": features},
        "stars": [describe_store(store) for store in stores],
    }
    describe = partial(_describe, folder, about)
    model = job(
        describe, [sample, networks], name=f"{folder}model", key=key | {"seeds": settings.seeds}, derived=True
    )
    digests = [digest(key | {"network": seed}) for seed in range(settings.seeds)]
    return Ensemble(
        folder, features, list(networks), Step(_whole_folder, [[sample, model, *networks]]), digests
    )


def describe_store(store: Store) -> Facts:
    facts = store.facts
    told = {
        name: facts.get(name, {})
        for name in ("rows_read", "dropped", "blanked", "mapping", "settings", "notes")
    }
    scalars = {name: value for name, value in facts["attrs"].items() if not isinstance(value, list)}
    return {"path": store.label, "source": facts["source"], "rows": store.layout.rows} | scalars | told


def train_network(
    folder: str, features: Sequence[str], settings: EnsembleSettings, seed: int, files: Files, sample: Receipt
) -> Facts:
    stars = Model(sample, folder).sample()
    rng = np.random.default_rng([settings.seed, seed])
    fit = network.fit(network_inputs(stars, features), stars["pool"] > 0, settings, rng)
    files.write_arrays(f"{folder}seed-{seed}.npz", fit.weights)
    return {"seed": seed, "loss": fit.loss, "validation_loss": fit.validation_loss} | asdict(fit.schedule)


def _describe(
    folder: str, about: dict[str, Any], files: Files, sample: Receipt, networks: list[Receipt]
) -> None:
    baselines = fit_baselines(Model(sample, folder).sample(), about["features"])
    description = about | sample.facts | {"baselines": baselines, "fits": [each.facts for each in networks]}
    files.write(f"{folder}model.json", json.dumps(description, indent=1).encode())


def _whole_folder(parts: list[Receipt]) -> Receipt:
    return Receipt(parts[0].folder, {name: entry for part in parts for name, entry in part.files.items()})
