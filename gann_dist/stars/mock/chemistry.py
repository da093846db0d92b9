"""Abundances from a star's age and the gas that it formed from, tuned to Auriga 14."""

import numpy as np

from gann_dist.stars.mock.populations import Population, Source
from gann_dist.stars.mock.settings import MockSettings

# The host's gas at the pivot radius, in dex. Iron from type Ia supernovae lowers alpha as time passes.
_AGE_GYR = (0.0, 2.0, 4.0, 6.5, 8.5, 10.5, 12.5, 13.5, 13.8)
_FE_H = (0.29, 0.27, 0.23, 0.17, -0.04, -0.25, -0.66, -1.7, -2.1)
_FE_H_SCATTER = (0.17, 0.17, 0.16, 0.15, 0.15, 0.17, 0.22, 0.3, 0.35)
_ALPHA_FE = (0.07, 0.075, 0.085, 0.102, 0.129, 0.161, 0.2, 0.24, 0.255)
PIVOT_KPC = 7.0
_FLAT_BEYOND_KPC = 25.0

_HOST_MASS = 5e10
_MASS_SLOPE = 0.36  # dex of iron per dex of stellar mass, at a given age

# Mass per unit mass of hydrogen in the Sun (Asplund et al. 2009) for C, N, O, Ne, Mg, Si and Fe.
_SOLAR = np.array([12, 14, 16, 20, 24, 28, 56]) * 10 ** (
    np.array([8.43, 7.83, 8.69, 7.93, 7.6, 7.51, 7.5]) - 12
)
# Auriga's yields make little magnesium. The ratios of O, Mg and Si average to 1, as alpha/Fe requires.
_ALPHA_PATTERN = np.array([1.35, 1.2, 0.45, 1.2])
_UNTRACKED = 1.04  # all metals over the seven that are stored
_PRIMORDIAL_HYDROGEN = 0.76
_HELIUM_PER_METAL = 1.1


def draw_abundances(
    population: Population,
    source: Source | None,
    age: np.ndarray,
    guiding_kpc: np.ndarray,
    settings: MockSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """[Fe/H] and [alpha/Fe] in dex."""
    size = len(age)
    if population.gas == "pristine":
        return np.full(size, -np.inf), np.zeros(size)

    # Heated stars have forgotten their birthplace; the others have only migrated from it.
    if population.gas == "inner":
        birth_kpc = 2.0 * rng.standard_gamma(2.0, size)
    else:
        birth_kpc = np.abs(guiding_kpc + np.sqrt(age) * rng.standard_normal(size))
    excess = -settings.gradient * (np.minimum(birth_kpc, _FLAT_BEYOND_KPC) - PIVOT_KPC)
    alpha_fe = np.interp(age, _AGE_GYR, _ALPHA_FE)

    if source is not None:
        dwarf_share = rng.uniform(0.3, 1.0, size) if population.gas == "mixed" else 1.0
        deficit = _MASS_SLOPE * np.log10(_HOST_MASS / source.peak_mass) - source.fe_h_offset
        # A dwarf's metal-rich core is stripped last, which leaves its debris a weak gradient.
        excess = excess * (1 - 0.7 * dwarf_share) - settings.chemistry * dwarf_share * deficit
        alpha_fe += settings.chemistry * dwarf_share * (source.alpha_offset - 0.02 * deficit)

    # Fresh, unenriched gas gives the scatter a tail on the metal-poor side.
    noise = 0.8 * rng.standard_normal(size) - 0.6 * (rng.standard_exponential(size) - 0.85)
    excess += settings.scatter * np.interp(age, _AGE_GYR, _FE_H_SCATTER) * noise
    alpha_fe += settings.scatter * 0.018 * rng.standard_normal(size) - 0.04 * excess
    fe_h = np.interp(age, _AGE_GYR, _FE_H) + excess
    # Yields limit enrichment, however large the scatter is set.
    return np.where(fe_h > 0.4, 0.4 + 0.4 * np.tanh((fe_h - 0.4) / 0.4), fe_h), alpha_fe


def mass_fractions(
    fe_h: np.ndarray, alpha_fe: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Mass fractions (n, 9) of H, He, C, N, O, Ne, Mg, Si and Fe, and the total metallicity."""
    iron, alpha = 10**fe_h, 10 ** (fe_h + alpha_fe)
    fractions = np.empty((9, len(iron)), np.float32)
    metals = fractions[2:]
    metals[0] = 0.7 * iron
    metals[1] = iron * (0.4 + 0.3 * np.sqrt(iron))  # nitrogen is partly a secondary element
    metals[2:6] = _ALPHA_PATTERN[:, None] * alpha
    metals[6] = iron
    metals *= _SOLAR[:, None].astype(np.float32)
    per_hydrogen = _UNTRACKED * metals.sum(axis=0)
    helium_yield = _HELIUM_PER_METAL * (1 + 0.08 * rng.standard_normal(len(iron), np.float32))
    fractions[0] = _PRIMORDIAL_HYDROGEN / (1 + (1 + helium_yield) * per_hydrogen)
    metals *= fractions[0]
    metallicity = per_hydrogen * fractions[0]
    fractions[1] = 1 - fractions[0] - metallicity
    return fractions.T, metallicity
