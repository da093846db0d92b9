"""The science of `gann_dist.stars`, called on arrays."""

import h5py
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from scipy.special import gammaincinv

from gann_dist import GannError
from gann_dist.stars import bulge
from gann_dist.stars.circularity import CircularOrbits, orbits
from gann_dist.stars.conditions import Condition
from gann_dist.stars.cosmology import Cosmology
from gann_dist.stars.frame import Frame, centred
from gann_dist.stars.schema import VARIABLES
from gann_dist.stars.snapshot import Box


@pytest.mark.reference
def test_the_spin_and_circularity_of_a_real_galaxy(reference_data):
    with h5py.File(reference_data / "snapshots" / "galaxychop" / "gal394242.h5") as file:
        stars = file["stars"][:]
    position, velocity = (np.column_stack([stars[prefix + axis] for axis in "xyz"]) for prefix in ("", "v"))
    frame = Frame.from_stars(position, velocity, stars["m"])
    published = np.array([-0.483, 0.842, -0.242])
    assert np.degrees(np.arccos(frame.spin_axis @ published / np.linalg.norm(published))) < 1

    position, velocity = frame.position(position), frame.velocity(velocity)
    energy, lz = orbits(position, velocity, stars["potential"])
    curve = CircularOrbits.from_particles(position, stars["potential"])
    # A cold disc has nearly circular orbits at every energy. Halving Lz keeps them clear of the clip at 1.
    circularity = 2 * curve.circularity(energy, lz / 2)
    for shell in np.array_split(np.argsort(energy), 10)[3:]:
        assert np.quantile(circularity[shell], 0.99) == pytest.approx(1, abs=0.04)


@given(st.floats(0.02, 1), st.floats(0.1, 0.5))
def test_cosmic_time_is_astropys(scale_factor, omega_matter):
    expected = FlatLambdaCDM(H0=70, Om0=omega_matter, Tcmb0=0).age(1 / scale_factor - 1).value
    assert Cosmology(0.7, omega_matter).time(scale_factor) == pytest.approx(expected, rel=1e-6)


@given(st.integers(0, 2**32))
def test_the_frame_undoes_any_tilt_drift_and_wrap(seed):
    rng = np.random.default_rng(seed)
    angle = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    tilt, drift, centre = Rotation.random(rng=rng), rng.normal(0, 300, 3), rng.uniform(0, 30, 3)
    position = centred((tilt.apply(8 * ring) + centre) % 30, centre, Box(30, 1, 1, Cosmology(0.7, 0.3)))[0]
    velocity = tilt.apply(200 * np.cross([0, 0, 1], ring)) + drift
    frame = Frame.from_stars(position, velocity, np.ones(24))
    assert_allclose(frame.bulk_velocity, drift, atol=1e-9)
    assert_allclose(
        np.cross(frame.position(position), frame.velocity(velocity)), [[0, 0, 1600]] * 24, atol=1e-8
    )


def test_circularity_about_a_point_mass_needs_no_circular_orbits():
    rng = np.random.default_rng(0)
    position = rng.normal(size=(50_000, 3)) * np.exp(rng.uniform(-1, 4, (50_000, 1)))
    curve = CircularOrbits.from_particles(position, 1e4 - 1e6 / np.linalg.norm(position, axis=1))
    axis, eccentricity = rng.uniform(2, 30, 500), rng.random(500)
    lz = np.sqrt(1e6 * axis * (1 - eccentricity**2))
    assert_allclose(curve.circularity(1e4 - 1e6 / (2 * axis), lz), np.sqrt(1 - eccentricity**2), atol=0.003)


@pytest.mark.parametrize(("effective", "index"), [(0.5, 1.0), (1.0, 1.5), (1.8, 0.8), (0.8, 2.0)])
def test_the_bulge_radius_of_a_sersic_bulge_in_an_exponential_disc(effective, index):
    rng = np.random.default_rng(1)
    sersic = effective * (rng.gamma(2 * index, size=100_000) / gammaincinv(2 * index, 0.5)) ** index
    radius = np.concatenate([sersic, rng.gamma(2, 4.0, 300_000)])
    profile = bulge.surface_profile(radius, np.zeros_like(radius), np.full_like(radius, 1e4))
    assert bulge.effective_radius(profile) == pytest.approx(effective, rel=0.15)


COLUMNS = {
    "height": np.array([-6, 1, 7, np.nan], np.float32),
    "id": np.array([2**60, 2**60 + 1, 3, 4]),
    "name": np.array(["a b", "LMC", "x and y", ""], object),
}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("abs(height) > 5", [0, 2]),
        ("height != 1", [0, 2]),
        ("height>=-6e0 and height<7", [0, 1]),
        (f"id == {2**60 + 1}", [1]),
        ("name = LMC or height > 0 and id < 4", [1, 2]),
        ("name == 'x and y'", [2]),
    ],
)
def test_selections(text, rows):
    assert np.flatnonzero(Condition.parse(text).holds(COLUMNS)).tolist() == rows


@pytest.mark.parametrize(
    "text", ["", "height", "height > 1 and", "1 < height < 2", "len(name) > 1", "name > a", "height > id"]
)
def test_a_selection_that_is_not_a_comparison_is_refused(text):
    with pytest.raises(GannError):
        Condition.parse(text).check(VARIABLES)
