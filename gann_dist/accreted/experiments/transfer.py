"""Experiments across galaxies: do one galaxy's networks, or everyone's, serve another?"""

import json
from functools import partial

import numpy as np

from gann_dist.accreted.ensemble import Model
from gann_dist.accreted.experiments.trials import Study, Table, Trained, gather, judge, measures, skipped
from gann_dist.accreted.networks import Examples, Networks, plan_networks
from gann_dist.runtime.jobs import Step
from gann_dist.runtime.receipts import Receipt

_ALONE = "This experiment needs two galaxies or more."


def cross(study: Study) -> dict[str, Step]:
    """Tables 5 and 6. A galaxy's own networks have already scored its whole disc."""
    everyone = study.trained.values()
    if len(everyone) < 2:
        return {galaxy.name: skipped(_ALONE) for galaxy in everyone}
    return {
        galaxy.name: gather(
            Step(partial(_own_metrics, galaxy.name), [galaxy.results])
            if other is galaxy
            else judge(other.ensemble.paper, galaxy.test_stars, trained_on=other.name)
            for other in everyone
        )
        for galaxy in everyone
    }


def pooled(study: Study) -> dict[str, Step]:
    """Table 7, and beside it networks that have seen every galaxy but the one that they are tested on."""
    alike = [
        each for each in study.trained.values() if tuple(each.ensemble.features) == study.settings.features
    ]
    tables = {
        name: skipped(
            _ALONE if len(study.trained) < 2 else "This experiment needs another galaxy with the same inputs."
        )
        for name in study.trained
    }
    if len(alike) < 2:
        return tables
    everyone = _pool(study, "pooled/all/", alike)
    for galaxy in alike:
        others = [other for other in alike if other is not galaxy]
        sets = {
            "this galaxy": galaxy.ensemble.paper,
            "all galaxies": everyone,
            "all others": _pool(study, f"pooled/without/{galaxy.name}/", others)
            if others[1:]
            else others[0].ensemble.paper,
        }
        tables[galaxy.name] = gather(
            judge(each, galaxy.test_stars, trained_on=name) for name, each in sets.items()
        )
    return tables


def _own_metrics(name: str, results: Receipt) -> Table:
    rows = json.loads(results.read(f"results/{name}.json"))["metrics"]
    return Table(measures((row for row in rows if row["method"] == "paper"), trained_on=name))


def _pool(study: Study, stem: str, galaxies: list[Trained]) -> Networks:
    folders, features = [each.ensemble.folder for each in galaxies], study.settings.features
    union = Step(partial(_union, folders, features), [[each.ensemble.sample for each in galaxies]])
    key = {"samples": [each.ensemble.paper.digests[0] for each in galaxies], "seed": study.settings.seed}
    return plan_networks(study.run, stem, features, study.settings, key, union, derived=True)


def _union(folders: list[str], features: tuple[str, ...], receipts: list[Receipt]) -> Examples:
    samples = [Model(receipt, folder).sample() for receipt, folder in zip(receipts, folders, strict=True)]
    stars = {name: np.concatenate([sample[name] for sample in samples]) for name in (*features, "pool")}
    return stars, stars["pool"] > 0
