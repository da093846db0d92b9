"""What a run keeps of each galaxy, so that later commands can use it without its store."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from gann_dist.accreted.ensemble import Model, whole_folder
from gann_dist.accreted.experiments.trials import Trained, draw_from
from gann_dist.accreted.galaxy import Galaxy
from gann_dist.accreted.regions import Regions
from gann_dist.accreted.settings import PAPER_FEATURES, RunSettings
from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.files import public
from gann_dist.runtime.jobs import Job, Step, digest, given
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.stars.draws import Draw
from gann_dist.stars.schema import SCORE_STORE


def keep_galaxy(run: Output, galaxy: Galaxy, settings: RunSettings) -> tuple[Trained, Job]:
    """The job writes the stars that networks are tested on."""
    inputs = dict.fromkeys([*settings.features, *PAPER_FEATURES])
    draw = draw_from(galaxy, partial(_evaluated, settings.experiment_stars), "accreted", *inputs)
    key = galaxy.key | {"features": settings.features, "experiment_stars": settings.experiment_stars}
    name = _test_stars(galaxy.name)
    job = Job(partial(_write, name), [draw], output=run, name=name, key=key, derived=True)
    keys = digest([galaxy.results.key, job.key])
    return Trained(galaxy.name, settings, galaxy.ensemble, Step(_read, [job]), galaxy.results, keys), job


def earlier_galaxies(run: Output, now: Collection[str]) -> list[Trained]:
    """Galaxies that earlier commands finished stay in the run's tables, experiments and report."""
    receipts, earlier = dict(run.receipts()), []
    for piece, results in receipts.items():
        folder, _, name = piece.partition("/")
        if folder != "results" or "/" in name or name in now:
            continue
        scores = Output(run.path / "scores" / f"{name}.zarr", SCORE_STORE)
        begun, stars = scores.receipt("layout"), receipts.get(_test_stars(name))
        if not (scores.read_seal() and begun and stars and results.key.items() <= begun.key.items()):
            raise GannError(
                f"{public(run.path)} holds {name} unfinished; repeat the command with its store too"
            )
        folder = f"models/{name}/"
        model = Model(whole_folder([receipts[each] for each in receipts if each.startswith(folder)]), folder)
        settings, ensemble = RunSettings.parse(model.description()["settings"]), model.as_ensemble()
        # Known by their keys, as they were when planned, so that nothing built on them is done again.
        paper = replace(ensemble.paper, digests=results.key["networks"][: settings.seeds])
        steps, keys = (Step(_read, [given(stars)]), given(results)), digest([results.key, stars.key])
        earlier.append(Trained(name, settings, replace(ensemble, paper=paper), *steps, keys))
    return earlier


def _test_stars(galaxy: str) -> str:
    return f"experiments/{galaxy}/test-stars"


def _evaluated(most: int, stars: Columns, regions: Regions) -> Draw:
    return Draw.of(stars, np.where(stars["evaluated"], 0, -1), most)


def _write(name: str, files: Files, draw: Draw) -> None:
    unwanted = ("score", "evaluated", "pool", "priority")
    files.write_arrays(
        f"{name}.npz", {name: values for name, values in draw.stars.items() if name not in unwanted}
    )


def _read(kept: Receipt) -> Columns:
    return kept.arrays(*kept.files)
