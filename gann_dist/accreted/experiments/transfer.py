"""Experiments across galaxies: do one galaxy's networks, or everyone's, serve another?"""

import json
from functools import partial

import numpy as np

from gann_dist.accreted.ensemble import Model
from gann_dist.accreted.experiments.trials import Study, Table, Trained, gather, judge, measures, skipped
from gann_dist.accreted.networks import Examples, Networks, plan_networks
from gann_dist.accreted.settings import differences
from gann_dist.models.settings import NetworkSettings
from gann_dist.runtime.jobs import Step, digest
from gann_dist.runtime.receipts import Receipt

_ALONE = "This experiment needs two galaxies or more"
_ALIKE = {"features", "noise", "noise_from", *NetworkSettings.model_fields}


def cross(study: Study) -> dict[str, Step]:
    """Tables 5 and 6. A galaxy's own networks have already scored its whole disc."""
    everyone, tables = list(study.trained.values()), {}
    differing = differences([each.settings.recorded() for each in everyone])
    notes = [f"The galaxies' settings differ in {', '.join(differing)}."] if differing else []
    for galaxy in everyone:
        trials = (
            Step(partial(_own_metrics, galaxy.name), [galaxy.results])
            if other is galaxy
            else judge(other.ensemble.paper, galaxy.test_stars, trained_on=other.name)
            for other in everyone
        )
        tables[galaxy.name] = gather(trials, *notes) if everyone[1:] else skipped(f"{_ALONE}.")
    return tables


def pooled(study: Study) -> dict[str, Step]:
    """Table 7, and beside it networks that have seen every galaxy but the one that they are tested on."""
    groups: dict[str, list[Trained]] = {}
    for galaxy in study.trained.values():
        groups.setdefault(digest(galaxy.settings.model_dump(mode="json", include=_ALIKE)), []).append(galaxy)
    tables = {
        name: skipped(_ALONE + (", with the same settings." if len(groups) > 1 else "."))
        for name in study.trained
    }
    for index, alike in enumerate(group for group in groups.values() if group[1:]):
        everyone = _pool(study, f"pooled/all{f'-{index + 1}' if index else ''}/", alike)
        for galaxy in alike:
            others = [other for other in alike if other is not galaxy]
            rest = (
                _pool(study, f"pooled/without/{galaxy.name}/", others)
                if others[1:]
                else others[0].ensemble.paper
            )
            sets = {"this galaxy": galaxy.ensemble.paper, "all galaxies": everyone, "all others": rest}
            tables[galaxy.name] = gather(
                judge(each, galaxy.test_stars, trained_on=name) for name, each in sets.items()
            )
    return tables


def _own_metrics(name: str, results: Receipt) -> Table:
    rows = json.loads(results.read(f"results/{name}.json"))["metrics"]
    return Table(measures((row for row in rows if row["method"] == "paper"), trained_on=name))


def _pool(study: Study, stem: str, galaxies: list[Trained]) -> Networks:
    folders = [each.ensemble.folder for each in galaxies]
    settings = max((each.settings for each in galaxies), key=lambda each: each.seeds)
    features = settings.features
    union = Step(partial(_union, folders, features), [[each.ensemble.sample for each in galaxies]])
    key = {"samples": [each.ensemble.paper.digests[0] for each in galaxies], "seed": settings.seed}
    return plan_networks(study.run, stem, features, settings, key, union, derived=True)


def _union(folders: list[str], features: tuple[str, ...], receipts: list[Receipt]) -> Examples:
    samples = [Model(receipt, folder).sample() for receipt, folder in zip(receipts, folders, strict=True)]
    stars = {name: np.concatenate([sample[name] for sample in samples]) for name in (*features, "pool")}
    return stars, stars["pool"] > 0
