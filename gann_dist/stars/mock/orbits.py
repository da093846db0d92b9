"""Positions and velocities in the disc's frame, whose z axis is the spin. Physical kpc and km/s."""

import numpy as np

from gann_dist.stars.mock.populations import Shape, Source
from gann_dist.stars.mock.potential import Potential

_HOTTEST = 0.8  # any hotter, and the radial motions alone would hold up more than the stars weigh


def draw_radii(shape: Shape, age: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    scale = shape.scale_kpc * (1.2 - 0.04 * age) if shape.settles else np.full(len(age), shape.scale_kpc)
    radius = np.empty(len(age))
    pending = np.arange(len(age))
    while len(pending):
        radius[pending] = scale[pending] * rng.standard_gamma(shape.order, len(pending)) ** shape.index
        pending = pending[radius[pending] > shape.reach_kpc]
    return radius


def draw_directions(shape: Shape, age: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors (n, 3) outwards and along the orbit.

    In a spherical potential an orbit keeps its plane. Drawing the plane, and then a uniform phase in it,
    gives a disc whose thickness agrees with its vertical motions.
    """
    concentration = max(abs(shape.alignment), 1e-3) / _warmth(shape, age) ** 2
    share = 1 - rng.random(len(age))
    cosine = 1 + np.log(share + (1 - share) * np.exp(-2 * concentration)) / concentration
    cosine = np.clip(cosine, -1, 1).astype(np.float32) * (-1 if shape.alignment < 0 else 1)
    sine = np.sqrt(1 - cosine**2)
    node, phase = 2 * np.pi * rng.random((2, len(age)), np.float32)
    east, north = np.cos(node), np.sin(node)
    ascending = np.stack([east, north, np.zeros_like(east)])
    highest = np.stack([-north * cosine, east * cosine, sine])
    along, across = np.cos(phase), np.sin(phase)
    return (along * ascending + across * highest).T, (along * highest - across * ascending).T


def draw_orbits(
    shape: Shape, age: np.ndarray, potential: Potential, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, velocities and guiding radii of stars that orbit the host."""
    radius = draw_radii(shape, age, rng)
    outwards, forwards = draw_directions(shape, age, rng)
    heat = np.minimum(shape.heat * _warmth(shape, age), _HOTTEST)
    radial = heat * rng.standard_normal(len(age))
    # Hot populations lag, roughly as the Jeans equation asks of a density falling as r^-3.
    tangential = np.abs(np.sqrt(1 - 1.5 * heat**2) + 0.7 * heat * rng.standard_normal(len(age)))
    bound = 0.95 * np.sqrt(-2 * potential.value(radius) / (radial**2 + tangential**2))
    unit = np.minimum(potential.circular_speed(radius), bound)
    velocity = (unit * radial)[:, None] * outwards + (unit * tangential)[:, None] * forwards
    return radius[:, None] * outwards, velocity, radius * tangential


def draw_satellite(
    shape: Shape, age: np.ndarray, source: Source, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    offset = draw_radii(shape, age, rng)[:, None] * draw_directions(shape, age, rng)[0]
    dispersion = 35 * (source.peak_mass / 1e9) ** 0.22
    motion = dispersion * rng.standard_normal((len(age), 3))
    return offset + np.array(source.position_kpc), motion + np.array(source.velocity_kms)


def _warmth(shape: Shape, age: np.ndarray) -> np.ndarray | float:
    """The age-dispersion relation, which is 1 at 5 Gyr."""
    return np.sqrt(0.25 + 0.15 * age) if shape.settles else 1.0
