"""Stars of a toy Galaxy as Gaia would list them, by astropy, and estimates for them."""

import numpy as np
import pandas as pd
from astropy import coordinates, units


def sky(count=6000, seed=0):
    """The catalogue, and the estimates. The first tenth are on radial orbits, and have less alpha."""
    rng = np.random.default_rng(seed)
    place = rng.normal([-8, 0, 0], [2, 2, 1.5], (count, 3))
    radius, radial = np.hypot(*place.T[:2]), np.arange(count) < count // 10
    outward = place * [1, 1, 0] / radius[:, None]
    velocity = np.where(radial[:, None], 250 * outward, 230 * np.cross(outward, [0, 0, 1]))
    motion = coordinates.CartesianDifferential(
        (velocity + rng.normal(0, 1, place.shape)).T * units.km / units.s
    )
    points = coordinates.CartesianRepresentation(place.T * units.kpc, differentials=motion)
    with coordinates.galactocentric_frame_defaults.set("v4.0"):
        seen = coordinates.Galactocentric(points).transform_to(coordinates.ICRS())
    ids, parallax = 2**61 + 1 + 2 * rng.choice(2**50, count, replace=False), 1 / seen.distance.kpc
    catalogue = {
        "source_id": ids,
        "ra": seen.ra.deg,
        "dec": seen.dec.deg,
        "parallax": parallax,
        "parallax_error": parallax * rng.uniform(0.01, 0.25, count),
        "pmra": seen.pm_ra_cosdec.value,
        "pmdec": seen.pm_dec.value,
        "radial_velocity": seen.radial_velocity.value,
        "phot_g_mean_mag": rng.uniform(-3, 3, count) + seen.distance.distmod.value,
        "bp_rp": rng.uniform(0.4, 2.2, count),
        "bp_n_transits": rng.integers(3, 40, count),
        "rp_n_transits": rng.integers(3, 40, count),
        "true_R": radius,
        "true_z": place[:, 2],
        "kind": np.where(radial, "radial", "disc"),
    }
    fe_h = rng.uniform(-1.5, 0.3, count)
    labels = {
        "teff": rng.uniform(4000, 6000, count),
        "logg": rng.uniform(1, 4, count),
        "fe_h": fe_h,
        "alpha_fe": 0.1 - 0.1 * fe_h - 0.15 * radial + rng.normal(0, 0.02, count),
    }
    labels |= {f"{name}_error": np.full(count, 0.05) for name in labels}
    flag = rng.choice([0, 1, 2, 4], count, p=[0.85, 0.02, 0.03, 0.1]).astype("i2")
    estimates = {name: np.where(flag == 1, np.nan, values).astype("f4") for name, values in labels.items()}
    return pd.DataFrame(catalogue), pd.DataFrame({"source_id": ids} | estimates | {"flag": flag})
