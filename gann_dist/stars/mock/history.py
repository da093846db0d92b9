"""What a mock galaxy is made of: its own populations, the dwarfs it destroyed and those that survive."""

from dataclasses import replace

import numpy as np

from gann_dist.stars.mock.populations import NO_GROUP, UNBOUND, Ages, Population, Shape, Source
from gann_dist.stars.mock.settings import MockSettings

BULGE_MASS = 8e9
DESTROYED = 26
SUNKEN_REACH_KPC = 20.0
# At least two in each of the bins that the paper trains on, whose edges are 1e6, 1e8 and 5e8 Msun.
SATELLITE_MASSES = (1.5e9, 7e8, 3.6e8, 2e8, 5e7, 1.2e7, 3e6, 6e5, 2e5)
FIELD_DWARF_MASS = 3e7


def in_situ(settings: MockSettings, bulge_radius_kpc: float, rng: np.random.Generator) -> list[Population]:
    length = rng.uniform(3.4, 4.4)
    warmth = 0.05 + 0.95 * settings.heating**0.5
    thin = Shape(length, heat=0.17 * warmth, alignment=80 / warmth**2, reach_kpc=45, settles=True)
    thick = Shape(0.7 * length, heat=0.33 * warmth, alignment=9 / warmth**2, reach_kpc=45)
    # Prugniel and Simien's deprojection of a Sersic profile of index 1.5.
    bulge = Shape(bulge_radius_kpc / 2.674**1.5, order=3.573, index=1.5, heat=0.55, alignment=0.8)
    halo = Shape(0.55, order=4.0, index=2.0, heat=0.68, alignment=1.0)
    return [
        Population("thin disc", 3.3e10, Ages(0.0, rng.uniform(8.8, 9.6), 1.35, 1.6), thin, "disc"),
        Population("thick disc", 7.5e9, Ages(5.5, 13.0, 1.7, 2.6), thick, "disc"),
        Population("bulge", BULGE_MASS, Ages(1.5, 13.6, 2.2, 2.0), bulge, "inner"),
        Population("heated halo", 1.6e9 * settings.heating, Ages(5.5, 13.7, 2.2, 1.8), halo, "inner"),
        Population("first stars", 8e6, Ages(13.4, 13.7), halo, "pristine"),
        Population("wind", 2e8, Ages(0.0, 0.1), Shape(3.0, alignment=2.0), "disc", wind=True),
    ]


def destroyed(
    settings: MockSettings, largest_mass: float, rng: np.random.Generator
) -> tuple[list[Source], list[Population]]:
    """The dwarfs that merged, most massive first. Only their masses and ages follow `largest_mass`."""
    # A sunken merger dwarfs the others, which then make the halo but little of the disc.
    second, third = (
        (0.16, 0.09) if settings.sunken_merger else (rng.uniform(0.4, 0.6), rng.uniform(0.15, 0.3))
    )
    tail = np.geomspace(0.45 * third * largest_mass, 1e5, DESTROYED - 3)
    tail[:-1] *= rng.uniform(0.8, 1.25, len(tail) - 1)
    masses = [largest_mass, second * largest_mass, third * largest_mass, *tail.tolist()]

    sources, populations = [], []
    for number, mass in enumerate(masses):
        # Larger dwarfs took longer to grow, and so fell in later.
        infall = float(np.clip(6.2 - 1.3 * np.log10(mass / 5e9) + rng.normal(0, 0.5), 3.5, 12.0))
        sources.append(_source(mass, infall, rng))
        ages = Ages(infall - 0.7, 13.7, 1.3, 2.0)
        for name, share, shape in _debris(number, settings.sunken_merger, rng):
            populations.append(Population(name, share * mass, ages, shape, "dwarf", number))
        if number < 3:
            # The dwarf's gas goes on forming stars inside the host, and these count as in situ:
            # first on the dwarf's own orbit, then diluted with the host's gas in the disc.
            stripped = Shape(0.45, 4.0, 2.0, heat=0.65, alignment=0.1)
            ages = Ages(infall - 1.0, infall + 4.0)
            populations.append(Population("stripped gas", 0.24 * mass, ages, stripped, "stripped", number))
            settled = Shape(rng.uniform(3.5, 5.0), heat=0.3, alignment=8.0, reach_kpc=45)
            ages = Ages(infall - 2.5, infall + 1.0)
            populations.append(Population("settled gas", 0.04 * mass, ages, settled, "mixed", number))

    strays = Population("unbound", 6e7, Ages(7.0, 13.5), Shape(45.0, 4.0), "dwarf", 3, UNBOUND)
    distant = replace(strays, name="distant", mass=2e7, shape=Shape(15.0, 26.0, reach_kpc=600), home=NO_GROUP)
    return sources, [*populations, strays, distant]


def _debris(number: int, sunken: bool, rng: np.random.Generator) -> list[tuple[str, float, Shape]]:
    """Where one dwarf's stars went. Dynamical friction drags the largest inwards and into the plane."""
    median_kpc = rng.uniform(12, 18) if number < 3 else rng.uniform(25, 70)
    halo = Shape(median_kpc / 3.67**2, 4.0, 2.0, heat=rng.uniform(0.55, 0.78), alignment=rng.normal(0.3, 0.8))
    disc = Shape(rng.uniform(3.2, 4.6), heat=rng.uniform(0.3, 0.42), alignment=rng.uniform(3.5, 8.0))
    if number >= 3:
        return [("accreted halo", 1.0, halo)]
    share = (0.4, 0.2, 0.1)[number]
    if sunken and number == 0:
        disc = replace(disc, reach_kpc=SUNKEN_REACH_KPC)
        halo = replace(halo, scale_kpc=0.5, reach_kpc=SUNKEN_REACH_KPC)
    return [("accreted disc", share, disc), ("accreted halo", 1 - share, halo)]


def surviving(r200_kpc: float, first: int, rng: np.random.Generator) -> tuple[list[Source], list[Population]]:
    """The satellites, and last a dwarf with a group of its own. Their numbers start at `first`."""
    sources, populations = [], []
    for number, typical in enumerate((*SATELLITE_MASSES, FIELD_DWARF_MASS), first):
        outside = typical == FIELD_DWARF_MASS
        mass = typical * rng.uniform(0.8, 1.25)
        distance = r200_kpc * (1.8 if outside else rng.uniform(0.3, 0.85))
        x, y, z = _direction(rng) * distance
        vx, vy, vz = _direction(rng) * rng.uniform(90, 190)
        # Small dwarfs are quenched early; the largest still form stars.
        quenched = float(np.clip(2.8 * np.log10(1.5e9 / mass) + rng.normal(0, 0.5), 0.0, 12.0))
        source = _source(mass * rng.uniform(1.05, 1.4), rng.uniform(1.5, 7.0), rng)
        sources.append(replace(source, position_kpc=(x, y, z), velocity_kms=(vx, vy, vz), group=int(outside)))
        scale = 0.55 * (mass / 1e9) ** 0.2
        shape = Shape(scale, 3.0, reach_kpc=12 * scale)
        stars = Population("satellite", mass, Ages(quenched, 13.7, 1.7, 1.8), shape, "dwarf", number, number)
        populations.append(stars)
        if number == first:
            populations.append(replace(stars, name="wind", mass=0.01 * mass, ages=Ages(0, 0.1), wind=True))
    return sources, populations


def _source(peak_mass: float, infall_age_gyr: float, rng: np.random.Generator) -> Source:
    return Source(peak_mass, infall_age_gyr, rng.normal(0, 0.04), rng.normal(0, 0.004))


def _direction(rng: np.random.Generator) -> np.ndarray:
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)
