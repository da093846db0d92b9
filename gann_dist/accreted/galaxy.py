"""The analysis of one simulated galaxy, as a graph from its store to its results."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gann_dist.accreted.calibration.plan import Population
from gann_dist.accreted.calibration.thinning import plan_thinning
from gann_dist.accreted.census import plan_results
from gann_dist.accreted.ensemble import Ensemble, plan_ensemble
from gann_dist.accreted.identity import Identity
from gann_dist.accreted.inputs import require
from gann_dist.accreted.regions import POOL_VARIABLES, Regions, pool_names
from gann_dist.accreted.samples import Pools, draw_block
from gann_dist.accreted.scores import Scores, plan_scores
from gann_dist.accreted.settings import BulgeSettings, DrawSettings, RegionSettings, RunSettings
from gann_dist.accreted.supervised import plan_limit
from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Block
from gann_dist.runtime.jobs import Job, Step, reduce_steps
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.store import Facts, Store
from gann_dist.stars import bulge
from gann_dist.stars.draws import Draw
from gann_dist.stars.schema import SCORE_STORE

_ADVICE = (
    "loosen --bulge-radius, --disc-radius or --disc-circularity",
    "the galaxy needs satellites, or halo stars beyond --halo-radius",
)


@dataclass(frozen=True)
class Galaxy:
    """A galaxy's part of the graph. `key` holds whatever decides its training samples."""

    name: str
    store: Store
    key: Facts
    regions: Step
    ensemble: Ensemble
    scores: Scores
    results: Job

    @property
    def has_truth(self) -> bool:
        return bool(self.store.facts["labelled"])

    @property
    def seals(self) -> list[Job]:
        return [plan.seal for plan in (self.scores.ensemble, *self.scores.seeds)]


def check_store(store: Store, settings: RunSettings) -> None:
    if "r200" not in store.facts["attrs"]:
        raise GannError(
            f"{store.label} came from a table, with no halo or satellites; use `gann accreted train`"
        )
    require(store, settings.features, "choose other --features")
    require(store, POOL_VARIABLES, "its stars have no velocities, so `predict` can score them but not `run`")
    if (aperture := store.facts["settings"]["aperture"]) < settings.disc_radius:
        raise GannError(
            f"{store.label} ends at {aperture:g} R200, inside the disc; ingest it with a larger --aperture"
        )


def plan_galaxy(run: Output, name: str, store: Store, settings: RunSettings) -> Galaxy:
    attrs, blocks, features = store.facts["attrs"], store.blocks(), settings.features
    inputs = {"input stars": store.digest, "r200": attrs["r200"]}
    profiles = [Step(partial(_profile, block)) for block in blocks if settings.bulge_radius is None]
    fitted = Job(
        partial(_fit_bulge, settings.bulge_radius),
        [profiles],
        output=run,
        name=f"bulge/{name}",
        key=inputs | settings.only(BulgeSettings),
        derived=True,
    )
    regions = Step(partial(_regions, settings, attrs), [fitted])

    identity, pools = Identity.of(store, features), Pools(pool_names(settings), *_ADVICE, are_tables=False)
    draws = [Step(partial(_draw, block, identity, settings, len(pools.names)), [regions]) for block in blocks]
    draw = reduce_steps(Draw.merge, draws)
    key = inputs | settings.only(RegionSettings) | settings.only(DrawSettings)
    where = Step(Regions.evaluation, [regions])
    disc = Population(store.digest, where, plan_thinning(store, [], features, settings.seed, where))
    ensemble = plan_ensemble(run, f"models/{name}/", settings, features, key, draw, pools, [store], disc)
    scores = plan_scores(
        store,
        ensemble,
        Output(run.path / "scores" / f"{name}.zarr", SCORE_STORE),
        lambda seed: Output(run.path / "seeds" / name / f"seed-{seed}.zarr", SCORE_STORE),
        regions,
        settings.only(RegionSettings),
    )
    about = Step(partial(_about, settings, store.facts["settings"]["aperture"]), [regions])
    wanted = settings.method == "calibrated" and store.facts["labelled"]
    limit = plan_limit(run, name, settings, key, disc.thinned, ensemble.sample) if wanted else None
    results = plan_results(run, f"results/{name}", name, store, ensemble, scores, about, limit)
    return Galaxy(name, store, key, regions, ensemble, scores, results)


def _profile(block: Block) -> np.ndarray:
    stars = block.read("radius", "height", "mass", "subhalo")
    return bulge.surface_profile(
        *(stars[name][stars["subhalo"] <= 0] for name in ("radius", "height", "mass"))
    )


def _fit_bulge(given: float | None, files: Files, profiles: list[np.ndarray]) -> Facts:
    return {"radius": bulge.effective_radius(np.sum(profiles, axis=0)) if given is None else given}


def _regions(settings: RunSettings, attrs: Facts, fitted: Receipt) -> Regions:
    return Regions(
        settings, attrs["r200"], fitted.facts["radius"], attrs["satellite_ranks"], attrs["satellite_masses"]
    )


def _draw(block: Block, identity: Identity, settings: RunSettings, pools: int, regions: Regions) -> Draw:
    return draw_block(block, identity, settings, pools, POOL_VARIABLES, regions.pools)


def _about(settings: RunSettings, aperture: float, regions: Regions) -> Facts:
    fitted, notes = settings.bulge_radius is None, []
    if fitted and regions.bulge_radius in bulge.RADIUS_BOUNDS:
        notes.append(
            f"The bulge's fit ended at its limit of {regions.bulge_radius} kpc; consider --bulge-radius."
        )
    if aperture < 1:
        notes.append(f"The store ends at {aperture:g} R200, so the environment is smaller than the paper's.")
    region = {
        "bulge_radius": regions.bulge_radius,
        "bulge_fitted": fitted,
        "outer_radius": settings.disc_radius * regions.r200,
        "height": settings.evaluation_height,
    }
    return {"region": region, "settings": settings.recorded(), "notes": notes}
