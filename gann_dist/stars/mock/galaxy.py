"""The plan of a mock galaxy: a few kilobytes that fix every file, and the exact answers for tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gann_dist.stars.mock import history
from gann_dist.stars.mock.cosmology import BOX, critical_density
from gann_dist.stars.mock.orbits import draw_directions, draw_radii
from gann_dist.stars.mock.populations import CENTRAL, NO_GROUP, UNBOUND, Population, Source
from gann_dist.stars.mock.potential import Potential
from gann_dist.stars.mock.settings import MockSettings

# Independent random streams under one seed.
HOST, MERGERS, SATELLITES, PILOT, STARS, DARK = range(6)

_PROFILE_POINTS = 256
_FEWEST_DARK = 50_000  # enough to follow the rotation curve into the bulge


def stream(settings: MockSettings, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=key))


@dataclass(frozen=True, eq=False)
class Galaxy:
    """Lengths are physical kpc, speeds km/s and masses Msun, except `centre`, which is as in the files."""

    settings: MockSettings
    centre: np.ndarray  # comoving Mpc/h
    bulk_velocity_kms: np.ndarray
    axes: np.ndarray  # rows are the disc's x, y and z in the box
    r200_kpc: float
    bulge_radius_kpc: float
    potential: Potential
    potential_zero: float  # what the files add to it
    sources: tuple[Source, ...]
    populations: tuple[Population, ...]  # in the snapshot's order of homes
    counts: np.ndarray
    dark_mass_profile: np.ndarray  # enclosed within `profile_radii(r200_kpc)`

    @property
    def spin_axis(self) -> np.ndarray:
        return self.axes[2]

    def circularity(self, energy: np.ndarray, lz: np.ndarray) -> np.ndarray:
        """Exact circularity. `energy` is v^2/2 plus the files' potential over a, zero point included."""
        return lz / self.potential.circular_momentum(energy - self.potential_zero)

    @cached_property
    def starts(self) -> np.ndarray:
        """The serial number of each population's youngest particle, and last the number of particles."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    @cached_property
    def homes(self) -> dict[int, range]:
        """Each home's rows in the snapshot, which are also its serial numbers in another order."""
        rows: dict[int, range] = {}
        for number, population in enumerate(self.populations):
            start = rows[population.home].start if population.home in rows else self.starts[number]
            rows[population.home] = range(start, self.starts[number + 1])
        return rows

    @property
    def dark_count(self) -> int:
        return max(self.settings.stars // 2, _FEWEST_DARK)

    @property
    def dark_particle_mass(self) -> float:
        return float(self.dark_mass_profile[-1]) / self.dark_count


def profile_radii(r200_kpc: float) -> np.ndarray:
    return np.concatenate([[0.0], np.geomspace(0.02, 2.5 * r200_kpc, _PROFILE_POINTS - 1)])


def plan_galaxy(settings: MockSettings) -> Galaxy:
    """Everything but `counts` is independent of `stars`: more stars resolve the same galaxy better."""
    rng = stream(settings, HOST)
    bulge_radius = rng.uniform(0.5, 2.0)
    own = history.in_situ(settings, bulge_radius, rng)
    bulge, halo = (2 * history.BULGE_MASS, bulge_radius / 1.815), (rng.uniform(1.6e12, 2.1e12), 40.0)
    # Heavier than the stars in every shell, so that the dark matter left over is never negative.
    potential = Potential((bulge, (7.5e10 / (1 - settings.accreted_fraction), 5.0), halo))
    r200 = potential.radius_at_density(200 * critical_density(settings.scale_factor))

    largest = _largest_merger(settings, own, bulge_radius, r200)
    merged, debris = history.destroyed(settings, largest, stream(settings, MERGERS))
    survivors, satellites = history.surviving(r200, len(merged), stream(settings, SATELLITES))
    sources = (*merged, *survivors)
    populations = sorted(
        (each for each in (*own, *debris, *satellites) if each.mass > 0),
        key=lambda each: _snapshot_order(each.home, sources),
    )

    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.choice([-1, 1], (3, 1))
    axes[2] = np.cross(axes[0], axes[1])
    radii = profile_radii(r200)
    dark = potential.enclosed_mass(radii) - _stellar_profile(settings, populations, sources, radii)
    return Galaxy(
        settings=settings,
        centre=BOX * rng.uniform(0.4, 0.6, 3),
        bulk_velocity_kms=rng.normal(0, 150, 3),
        axes=axes,
        r200_kpc=r200,
        bulge_radius_kpc=bulge_radius,
        potential=potential,
        potential_zero=rng.uniform(5e4, 2e5),
        sources=sources,
        populations=tuple(populations),
        counts=_counts(settings.stars, populations),
        dark_mass_profile=np.maximum.accumulate(dark),
    )


def _snapshot_order(home: int, sources: tuple[Source, ...]) -> tuple[float, float]:
    """By group; inside one, the central, then its satellites, then what no subhalo binds."""
    special = {CENTRAL: (0, -1), UNBOUND: (0, np.inf), NO_GROUP: (np.inf, 0)}
    return special[home] if home in special else (sources[home].group, home)


def _pilot(population: Population, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Radii and heights of a trial sample, larger for the populations that matter more."""
    size = int(np.clip(population.mass / 1e6, 500, 40_000))
    age = population.ages.quantile((np.arange(size) + 0.5) / size)
    radius = draw_radii(population.shape, age, rng)
    return radius, radius * draw_directions(population.shape, age, rng)[0][:, 2]


def _largest_merger(settings: MockSettings, own: list[Population], bulge_kpc: float, r200: float) -> float:
    """The mass that gives the paper's evaluation region the accreted fraction asked for."""
    rng = stream(settings, PILOT)

    def share_in_disc(population: Population) -> float:
        if population.wind or population.home != CENTRAL:
            return 0.0
        radius, height = _pilot(population, rng)
        return float(np.mean((radius > bulge_kpc) & (radius < 0.15 * r200) & (np.abs(height) < 5)))

    def debris(largest: float) -> list[Population]:
        return history.destroyed(settings, largest, stream(settings, MERGERS))[1]

    # Shapes do not follow the mass, so one pilot serves every step. The masses are nearly linear in it.
    largest = 1e10
    shares = np.array([share_in_disc(each) for each in (*own, *debris(largest))])
    wanted = settings.accreted_fraction / (1 - settings.accreted_fraction)
    for _ in range(8):
        populations = (*own, *debris(largest))
        masses = shares * [each.mass for each in populations]
        accreted = masses[[each.accreted for each in populations]].sum()
        largest *= wanted * (masses.sum() - accreted) / accreted
    return largest


def _stellar_profile(
    settings: MockSettings, populations: list[Population], sources: tuple[Source, ...], radii: np.ndarray
) -> np.ndarray:
    rng = stream(settings, PILOT)
    enclosed = np.zeros(len(radii))
    for population in populations:
        if population.home >= 0:
            sample = np.linalg.norm(np.array([sources[population.home].position_kpc]), axis=1)
        else:
            sample = np.sort(_pilot(population, rng)[0])
        enclosed += population.mass * np.searchsorted(sample, radii) / len(sample)
    return enclosed


def _counts(stars: int, populations: list[Population]) -> np.ndarray:
    """Particles in each population. Where equal masses would leave one empty, its particles are lighter."""
    masses = np.array([each.mass for each in populations])
    is_star = np.array([not each.wind for each in populations])
    fewest = np.array([12 if each.home >= 0 else 2 for each in populations])
    counts = np.maximum(np.rint(stars * masses / masses[is_star].sum()).astype(np.int64), fewest)
    counts[masses.argmax()] += stars - counts[is_star].sum()
    return counts
