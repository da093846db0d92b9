"""Ingesting a halo whose answers are known without the package."""

import numpy as np
import pytest
from auriga_fixture import write_halo
from numpy.testing import assert_allclose, assert_array_equal

import gann_dist


def ingest(halo, out):
    gann_dist.ingest_stars(halo.folder, out, block_size=4096)
    # A store promises no order, and the answers are in order of id.
    return gann_dist.open_stars(out).compute().sortby("id")


def expected(halo, name):
    return getattr(halo, name)[halo.in_store]


def assert_close(stars, halo, name, *, atol=0.0, rtol=0.0):
    assert_allclose(stars[name].values, expected(halo, name), atol=atol, rtol=rtol, err_msg=name)


def assert_places(stars, halo):
    # Single precision at the far edge of the box rounds each coordinate by about 5 pc.
    assert_close(stars, halo, "radius", atol=0.02)
    assert_close(stars, halo, "height", atol=0.03)


def assert_motions(stars, halo):
    found, true = stars["velocity"].values, expected(halo, "velocity")
    # The direction of the x axis is free, so only what a turn about z preserves is compared.
    assert_allclose(found[:, 2], true[:, 2], atol=0.1)
    assert_allclose(np.hypot(*found[:, :2].T), np.hypot(*true[:, :2].T), atol=0.1)


def assert_circularities(stars, halo):
    error = abs(stars["circularity"].values - expected(halo, "circularity"))[expected(halo, "in_disc")]
    assert np.mean(error < 0.02) >= 0.95


def assert_peak_masses(stars, halo):
    ids, masses = stars.attrs["source_ids"], stars.attrs["source_peak_masses"]
    present = sorted(set(expected(halo, "source").tolist()) - {-1})
    assert sorted(ids) == present
    assert_allclose(masses, [halo.peak_masses[source] for source in ids], rtol=1e-3)


@pytest.fixture(scope="module")
def halo(tmp_path_factory):
    return write_halo(tmp_path_factory.mktemp("auriga"))


@pytest.fixture(scope="module")
def stars(client, halo, tmp_path_factory):
    return ingest(halo, tmp_path_factory.mktemp("store") / "halo.zarr")


def test_store_holds_each_star_within_r200_once_and_no_wind(stars, halo):
    assert stars["id"].dtype == np.int64
    assert_array_equal(stars["id"].values, expected(halo, "id"))


def test_ages_count_back_from_the_snapshot(stars, halo):
    assert_close(stars, halo, "age", atol=0.01)


@pytest.mark.parametrize("name", ["fe_h", "alpha_fe"])
def test_abundances_are_on_the_solar_scale_and_nan_without_iron(stars, halo, name):
    assert np.isnan(expected(halo, name)).any()
    assert_close(stars, halo, name, atol=0.002)


def test_hydrogen_is_a_mass_fraction(stars, halo):
    assert_close(stars, halo, "hydrogen", atol=1e-5)


def test_masses_are_present_masses_in_solar_units(stars, halo):
    # Codes differ in the fourth digit of the Sun's mass in grams.
    assert_close(stars, halo, "mass", rtol=1e-3)


def test_radius_and_height_survive_the_tilt_and_the_box_edge(stars, halo):
    assert_places(stars, halo)


def test_velocities_are_peculiar_and_in_the_frame_of_the_galaxy(stars, halo):
    assert_motions(stars, halo)


def test_circularity_matches_the_exact_circular_orbits(stars, halo):
    assert_circularities(stars, halo)


@pytest.mark.parametrize(
    ("name", "cases"), [("subhalo", {-1, 0, 1, 2, 4, 5}), ("accreted", {-1, 0, 1}), ("source", {-1, 11, 20})]
)
def test_every_label_is_right(stars, halo, name, cases):
    assert cases <= set(expected(halo, name).tolist())
    assert_array_equal(stars[name].values, expected(halo, name))


def test_r200_is_in_physical_kpc(stars, halo):
    assert stars.attrs["r200"] == pytest.approx(halo.r200, rel=1e-5)


def test_spin_axis_is_in_box_axes(stars, halo):
    assert_allclose(stars.attrs["spin_axis"], halo.spin_axis, atol=1e-4)


def test_sources_in_the_store_have_their_peak_masses(stars, halo):
    assert_peak_masses(stars, halo)


def test_another_epoch_and_snapshot_number_in_twelve_files(client, tmp_path):
    # Beyond ten files, the order of their names is not the order of their numbers.
    halo = write_halo(
        tmp_path,
        scale_factor=0.55,
        snapshot=251,
        files=12,
        seed=1,
        rotation=(-2.4, 0.3, 1.1),
        centre=(0.001, 20.0, 67.765),
        bulk_velocity=(-320.0, 40.0, 180.0),
        units_in="Parameters",
    )
    stars = ingest(halo, tmp_path / "halo.zarr")

    for name in ("id", "subhalo", "accreted", "source"):
        assert_array_equal(stars[name].values, expected(halo, name), err_msg=name)
    assert_close(stars, halo, "age", atol=0.01)
    assert_close(stars, halo, "fe_h", atol=0.002)
    assert_close(stars, halo, "alpha_fe", atol=0.002)
    assert_close(stars, halo, "mass", rtol=1e-3)
    assert_places(stars, halo)
    assert_motions(stars, halo)
    assert_circularities(stars, halo)
    assert_peak_masses(stars, halo)
    assert stars.attrs["r200"] == pytest.approx(halo.r200, rel=1e-5)
    assert_allclose(stars.attrs["spin_axis"], halo.spin_axis, atol=1e-4)
