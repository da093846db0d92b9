"""One galaxy in every layout gives one store, and real files give what plain h5py finds in them."""

import gzip
import shutil

import h5py
import numpy as np
import pytest
import suite_fixtures as suites
from astropy.cosmology import FlatLambdaCDM
from auriga_fixture import HUBBLE, POSITION, R200, G
from numpy.testing import assert_allclose, assert_array_equal
from suite_fixtures import CENTRE, ELEMENTS, TNG_CENTRAL, TNG_GROUP

import gann_dist

RATIOS = ["fe_h", "alpha_fe", "c_fe", "n_fe", "o_fe", "ne_fe", "mg_fe", "si_fe"]
CHEMISTRY = {"hydrogen": 1e-6, "helium": 1e-6} | dict.fromkeys(RATIOS, 1e-5)
TOLERANCES = CHEMISTRY | {"age": 1e-4, "position": 2e-3, "radius": 2e-3, "height": 2e-3, "velocity": 0.01}
ATTRIBUTES = {"r200": 1e-3, "scale_factor": 1e-6, "spin_axis": 1e-5, "bulk_velocity": 0.01}
PLACE = {"centre": tuple(CENTRE), "r200": R200}
EAGLE_PLACE = PLACE | {"centre": tuple(CENTRE / 1000)}


class Store:
    def __init__(self, path, summary=""):
        stars = gann_dist.open_stars(path).compute()
        self.columns = {name: stars[name].values for name in stars.variables}
        self.path, self.summary, self.attrs = path, summary, stars.attrs

    def __getitem__(self, name):
        return self.columns[name]


@pytest.fixture
def ingest(client, tmp_path_factory):
    def ingest(source, **options):
        out = tmp_path_factory.mktemp("store") / "stars.zarr"
        return Store(out, str(gann_dist.ingest_stars(source, out, block_size=8192, **options)))

    return ingest


@pytest.fixture
def refusal(ingest):
    def refusal(source, **options):
        with pytest.raises(gann_dist.GannError) as error:
            ingest(source, **options)
        assert len(str(error.value).splitlines()) == 1
        return str(error.value)

    return refusal


@pytest.fixture(scope="module")
def galaxy(tmp_path_factory):
    return suites.read_galaxy(tmp_path_factory.mktemp("auriga"))


@pytest.fixture(scope="module")
def known(galaxy):
    """What the fixture knows of each row of the Auriga store."""
    return galaxy.stars[galaxy.stars.stored]


@pytest.fixture(scope="module")
def auriga(client, galaxy, known, tmp_path_factory):
    out = tmp_path_factory.mktemp("store") / "auriga.zarr"
    gann_dist.ingest_stars(galaxy.halo.folder, out, block_size=8192)
    store = Store(out)
    assert_array_equal(store["id"], known.id)
    return store


@pytest.fixture(scope="module")
def box(galaxy, tmp_path_factory):
    return suites.write_tng_box(tmp_path_factory.mktemp("box"), galaxy)


@pytest.fixture(scope="module")
def cutout(galaxy, tmp_path_factory):
    return suites.write_tng_cutout(tmp_path_factory.mktemp("cutout") / "cutout_2.hdf5", galaxy)


@pytest.fixture(scope="module")
def fire(galaxy, tmp_path_factory):
    return suites.write_fire(tmp_path_factory.mktemp("m12"), galaxy)


@pytest.fixture(scope="module")
def eagle(galaxy, tmp_path_factory):
    return suites.write_eagle(tmp_path_factory.mktemp("region") / "region.hdf5", galaxy)


def assert_same_stars(store, auriga, rows=slice(None)):
    for name, tolerance in TOLERANCES.items():
        assert_allclose(store[name], auriga[name][rows], rtol=0, atol=tolerance, err_msg=name)
    # Without unit attributes the mass unit is 1e10 Msun exactly; with them it is off in the fourth digit.
    assert_allclose(store["mass"], auriga["mass"][rows], rtol=5e-4)
    for name, tolerance in ATTRIBUTES.items():
        assert_allclose(store.attrs[name], auriga.attrs[name], rtol=0, atol=tolerance, err_msg=name)


def assert_same_orbits(store, auriga, rows=slice(None)):
    assert_allclose(store["energy"], auriga["energy"][rows], rtol=0, atol=2)
    # The potential in the plane is fitted to the stars, and layouts differ in a few of the outermost.
    close = np.isclose(store["circularity"], auriga["circularity"][rows], rtol=0, atol=0.01, equal_nan=True)
    assert close.mean() > 0.99


def assert_tng_stars(store, auriga, known):
    rows = (known.group == 0).to_numpy()
    assert_array_equal(store["id"], auriga["id"][rows])
    assert_same_stars(store, auriga, rows)
    assert_same_orbits(store, auriga, rows)


def assert_tng_members(store, auriga, known):
    assert_array_equal(store["subhalo"], known.subhalo[known.group == 0])
    masses = [
        dict(zip(one.attrs["satellite_ranks"], one.attrs["satellite_masses"], strict=True))
        for one in (store, auriga)
    ]
    for rank in (1, 2, 4, 5):
        assert masses[0][rank] == pytest.approx(masses[1][rank], rel=1e-3)


def assert_tng_truth(store, known):
    """A satellite's stars are accreted whatever InSitu says, and it says nothing of unbound stars."""
    ours = known[known.group == 0]
    expected = np.select([ours.subhalo < 0, ours.subhalo > 0], [-1, 1], (ours.accreted == 1).astype(int))
    assert_array_equal(store["accreted"], expected)


def assert_tng(store, auriga, known):
    assert_tng_stars(store, auriga, known)
    assert_tng_members(store, auriga, known)
    assert_tng_truth(store, known)


@pytest.mark.parametrize("choice", [{"group": TNG_GROUP}, {"subhalo": TNG_CENTRAL}], ids=["group", "subhalo"])
def test_tng_box_gives_the_auriga_store(ingest, box, auriga, known, choice):
    assert_tng(ingest(box, **choice), auriga, known)


@pytest.mark.parametrize(
    "removed",
    [
        [f"output/snapdir_084/snap_084.{k}.hdf5" for k in suites.TNG_SPARE_FILES],
        ["postprocessing/offsets/offsets_084.hdf5"],
    ],
    ids=["other files", "offsets"],
)
def test_tng_box_needs_the_offsets_or_the_other_files_but_not_both(
    ingest, box, auriga, known, tmp_path, removed
):
    copy = shutil.copytree(box, tmp_path / "box")
    for name in removed:
        (copy / name).unlink()
    assert_tng(ingest(copy, group=TNG_GROUP), auriga, known)


def test_tng_box_refuses_to_lose_a_file_of_the_halo(refusal, box, tmp_path):
    copy = shutil.copytree(box, tmp_path / "box")
    (copy / "output" / "snapdir_084" / "snap_084.3.hdf5").unlink()
    assert "084" in refusal(copy, group=TNG_GROUP)


def test_tng_satellite_is_refused_as_the_galaxy(refusal, box):
    assert "satellite" in refusal(box, subhalo=TNG_CENTRAL + 1)


def test_tng_truth_can_be_left_out(ingest, box):
    assert set(ingest(box, group=TNG_GROUP, truth=False)["accreted"].tolist()) == {-1}


def test_two_groups_give_a_store_each(client, box, auriga, known, tmp_path):
    gann_dist.ingest_stars(box, tmp_path, group=[0, TNG_GROUP], block_size=8192)
    assert_tng(Store(tmp_path / f"group-{TNG_GROUP}.zarr"), auriga, known)
    twin, rows = Store(tmp_path / "group-0.zarr"), ((known.group == 0) & (known.subhalo <= 0)).to_numpy()
    assert_array_equal(twin["id"], auriga["id"][rows] + 10**6)
    assert_allclose(twin["mass"], 2 * auriga["mass"][rows], rtol=1e-5)
    assert_allclose(twin["radius"], auriga["radius"][rows], atol=2e-3)
    assert_array_equal(twin["accreted"], known.subhalo[rows])  # in situ, or unbound and so unknown


def test_cutout_takes_centre_r200_and_membership_from_a_catalogue(ingest, cutout, box, auriga, known):
    store = ingest(cutout, groups=box / "output" / "groups_084")
    assert_tng_stars(store, auriga, known)
    assert_tng_members(store, auriga, known)
    assert set(store["accreted"].tolist()) == {-1}


def test_cutout_takes_truth_from_the_file_for_the_whole_box(ingest, cutout, box, known):
    lists = box / "postprocessing" / "StellarAssembly" / "stars_084.hdf5"
    assert_tng_truth(ingest(cutout, groups=box / "output" / "groups_084", lists=lists), known)


def test_cutout_alone_works_from_a_given_centre_and_r200(ingest, cutout, auriga, known):
    store = ingest(cutout, find_satellites=False, **PLACE)
    assert_tng_stars(store, auriga, known)
    assert not store["subhalo"].any()


@pytest.mark.parametrize("old", [False, True], ids=["snapdir", "one old file"])
def test_fire_gives_the_auriga_store(ingest, galaxy, auriga, tmp_path, old):
    store = ingest(suites.write_fire(tmp_path, galaxy, old=old), find_satellites=False, **PLACE)
    assert_same_stars(store, auriga)
    assert_same_orbits(store, auriga)
    assert_array_equal(store["accreted"], auriga["accreted"])
    assert "proxy" in store.summary


def test_fire_ids_are_unique_and_end_in_the_files_own(ingest, fire, galaxy):
    ids = ingest(fire, find_satellites=False, **PLACE)["id"]
    written = suites.fire_stars(galaxy).query("stored").id
    assert written.duplicated().any()
    assert len(np.unique(ids)) == len(ids)
    assert_array_equal(ids & 0xFFFFFFFF, written)


def test_fire_birth_distance_moves_the_proxy(ingest, fire, galaxy):
    store = ingest(fire, birth_distance=100, find_satellites=False, **PLACE)
    distance = suites.fire_stars(galaxy).query("stored").distance
    assert_array_equal(store["accreted"], np.where(distance.isna(), -1, distance > 100))


def test_fire_centre_is_the_first_hosts(ingest, fire, auriga):
    assert_same_stars(ingest(fire, r200=R200, find_satellites=False), auriga)


def test_fire_group_chooses_another_host(ingest, fire, galaxy):
    store = ingest(fire, group=1, r200=70, truth=False, find_satellites=False)
    host = galaxy.subhalos.query("group == 1 and subhalo == 0")[POSITION].to_numpy()
    radius = np.linalg.norm(suites.fire_stars(galaxy)[POSITION].to_numpy() - host, axis=1)
    assert_allclose(store["radius"], radius[radius < 70], atol=2e-3)


def test_satellites_are_found_without_a_catalogue(ingest, fire, known):
    found, true = ingest(fire, **PLACE)["subhalo"], known.subhalo.to_numpy()
    assert found.min() == 0
    assert np.mean(found[true == 0] == 0) > 0.98
    first, second = (np.bincount(found[true == rank]) for rank in (1, 2))
    assert len({0, first.argmax(), second.argmax()}) == 3
    assert min(first.max() / first.sum(), second.max() / second.sum()) > 0.8


def test_satellite_is_given_by_file_coordinates_and_a_physical_radius(ingest, fire, galaxy, known):
    # The sphere cuts through the satellite, so that a radius in other units selects other stars.
    satellite = galaxy.subhalos.query("group == 0 and subhalo == 1")
    sphere = (*suites.coordinates(satellite)[0].tolist(), 4.0)
    store = ingest(fire, satellite=[sphere], find_satellites=False, **PLACE)
    distance = np.linalg.norm(known[POSITION].to_numpy() - satellite[POSITION].to_numpy(), axis=1)
    clear = abs(distance - 4) > 0.01
    assert_array_equal(store["subhalo"][clear], distance[clear] < 4)


def eagle_rows(store, known):
    """The group's stars must all be there. Those within R200 but in no group may be."""
    rows = known.id.isin(store["id"]).to_numpy()
    assert rows[known.group == 0].all()
    assert_array_equal(store["id"], known.id[rows])
    return rows


@pytest.mark.parametrize("choice", [{}, {"group": 1}], ids=["lowest group", "numbered group"])
def test_eagle_gives_the_auriga_store(ingest, eagle, auriga, known, choice):
    store = ingest(eagle, **EAGLE_PLACE, **choice)
    rows = eagle_rows(store, known)
    assert_same_stars(store, auriga, rows)
    assert_array_equal(store["subhalo"], auriga["subhalo"][rows])
    assert set(store["accreted"].tolist()) == {-1}


def test_eagle_potential_is_that_of_the_spherical_mass_profile(ingest, eagle, galaxy):
    store = ingest(eagle, **EAGLE_PLACE)
    rows = np.flatnonzero(store["radius"] > 5)[::50]
    found = store["energy"][rows] - (store["velocity"][rows] ** 2).sum(axis=1) / 2
    expected = 0
    for table in (galaxy.stars.query("birth > 0"), galaxy.dark):
        shells = np.maximum.outer(store["radius"][rows], np.linalg.norm(table[POSITION], axis=1))
        expected -= G * (table.mass.to_numpy() / shells).sum(axis=1)
    assert np.ptp(found - expected) < 0.05 * np.ptp(expected)


def test_eagle_smoothed_abundances_are_read_on_request(ingest, eagle, auriga, known):
    store = ingest(eagle, abundances="smoothed", **EAGLE_PLACE)
    rows = eagle_rows(store, known)
    assert_allclose(store["hydrogen"], 0.98 * auriga["hydrogen"][rows], atol=1e-6)
    for name, factor in {"fe_h": 2 / 0.98, "mg_fe": 3 / 2, "o_fe": 1 / 2}.items():
        assert_allclose(store[name], auriga[name][rows] + np.log10(factor), atol=1e-5, err_msg=name)


@pytest.mark.parametrize("name", ["Au6.TRAINING", "Au6.tot_dat", "TOT_DAT"])
def test_authors_tables_give_the_auriga_store(ingest, galaxy, auriga, tmp_path, name):
    # The folder has twelve parts, so the order of their names is not the order of their numbers.
    table = suites.author_table(galaxy)
    store = ingest(suites.write_table(tmp_path / name, table))
    assert_array_equal(store["id"], np.arange(len(table)))
    copied = {"mass": "M", "radius": "R", "height": "z", "circularity": "epsJ", "age": "tform"}
    for variable, column in copied.items():
        assert_allclose(store[variable], table[column], rtol=1e-6, err_msg=variable)
    for variable, tolerance in (CHEMISTRY | {"accreted": 0, "source": 0}).items():
        assert_allclose(store[variable], auriga[variable], rtol=0, atol=tolerance, err_msg=variable)


def test_two_sources_give_a_store_each(client, galaxy, tmp_path):
    table = suites.author_table(galaxy)
    parts = {"inner": table[:300], "outer": table[-200:]}
    sources = [suites.write_table(tmp_path / name, rows, parts=2) for name, rows in parts.items()]
    gann_dist.ingest_stars(sources, tmp_path / "stores")
    for name, rows in parts.items():
        assert_allclose(Store(tmp_path / "stores" / f"{name}.zarr")["radius"], rows.R, rtol=1e-6)


@pytest.mark.parametrize(
    ("source", "wrong"), [("fire", "tng"), ("eagle", "fire"), ("cutout", "eagle"), ("cutout", "gann")]
)
def test_wrong_format_is_refused_in_one_line(refusal, request, source, wrong):
    assert refusal(request.getfixturevalue(source), format=wrong)


@pytest.fixture
def real(reference_data):
    return reference_data / "snapshots"


def read(paths, name):
    parts = []
    for path in paths:
        with h5py.File(path) as file:
            parts.append(file[name][:].astype(float))
    return np.concatenate(parts)


def header(path):
    with h5py.File(path) as file:
        return dict(file["Header"].attrs)


def assert_ages(store, path, birth):
    values = header(path)
    cosmology = FlatLambdaCDM(H0=100 * values["HubbleParam"], Om0=values["Omega0"], Tcmb0=0)
    age = cosmology.age(1 / values["Time"] - 1) - cosmology.age(1 / birth - 1)
    assert_allclose(store["age"], age.to_value("Gyr"), atol=0.01)


def assert_chemistry(store, fractions):
    """`fractions` has a column for each of `ELEMENTS`."""
    # Whole-number atomic masses, and the Sun of Asplund et al. (2009).
    weights = np.array([1, 4, 12, 14, 16, 20, 24, 28, 56])
    sun = 10 ** np.array([12, 10.93, 8.43, 7.83, 8.69, 7.93, 7.60, 7.51, 7.50])
    h, _, c, n, o, ne, mg, si, fe = (np.where(fractions > 0, fractions, np.nan) / weights / sun).T
    ratios = [fe / h, (o + mg + si) / 3 / fe, *(element / fe for element in (c, n, o, ne, mg, si))]
    for name, ratio in zip(RATIOS, ratios, strict=True):
        assert_allclose(store[name], np.log10(ratio), atol=1e-3, err_msg=name)
    assert_allclose(store["hydrogen"], fractions[:, 0], atol=1e-6)
    assert_allclose(store["helium"], fractions[:, 1], atol=1e-6)


@pytest.mark.reference
@pytest.mark.parametrize(("kind", "prefix"), [("raw", ""), ("smoothed", "Smoothed")])
def test_real_eagle_stars(ingest, real, kind, prefix):
    paths = [real / "eagle" / "eagle_snap28_group92_sub9.hdf5"]
    store = ingest(paths[0], abundances=kind)
    assert_array_equal(store["id"], read(paths, "PartType4/ParticleIDs").astype(np.int64))
    assert_allclose(store["mass"], read(paths, "PartType4/Mass") * 1e10 / HUBBLE, rtol=1e-3)
    assert_ages(store, paths[0], read(paths, "PartType4/StellarFormationTime"))
    columns = [read(paths, f"PartType4/{prefix}ElementAbundance/{name}") for name in ELEMENTS]
    assert_chemistry(store, np.column_stack(columns))


@pytest.mark.reference
def test_real_eagle_satellite_is_a_galaxy_with_no_environment(ingest, real, tmp_path):
    store = ingest(real / "eagle" / "eagle_snap28_group92_sub9.hdf5")
    assert len(store["id"]) == 7524
    assert store["mass"].sum() == pytest.approx(1.0e10, rel=0.05)
    assert np.median(store["radius"]) == pytest.approx(2.8, abs=0.1)
    assert np.isnan(store["fe_h"]).sum() == 11
    with pytest.raises(gann_dist.GannError, match="environment is empty"):
        gann_dist.run_accreted(store.path, tmp_path / "run")


@pytest.mark.reference
def test_real_camels_stars_have_no_motions(ingest, real):
    snapshot, catalogue = ([real / "camels" / f"camels_{name}.hdf5"] for name in ("snap", "subhalo"))
    store = ingest(snapshot[0], groups=catalogue[0], r200=200, aperture=100)
    values = header(snapshot[0])
    offset = read(snapshot, "PartType4/Coordinates") - read(catalogue, "Subhalo/SubhaloPos")[0]
    radius = np.linalg.norm(offset, axis=1) * values["Time"] / values["HubbleParam"]
    lengths = read(catalogue, "Subhalo/SubhaloLenType")[:, 4].astype(int)
    kept = radius < 100 * 200
    assert 0 < (~kept).sum() < 10  # one small subhalo is across the edge of a box of unknown size

    assert not {"position", "velocity", "height", "energy", "circularity"} & set(store.columns)
    assert_array_equal(store["id"], np.flatnonzero(kept))
    assert_array_equal(store["subhalo"], np.repeat(np.arange(len(lengths)), lengths)[kept])
    assert set(store["accreted"].tolist()) == {-1}
    assert_allclose(store["radius"], radius[kept], rtol=1e-5, atol=2e-3)
    mass = read(snapshot, "PartType4/Masses") * 1e10 / values["HubbleParam"]
    assert_allclose(store["mass"], mass[kept], rtol=1e-3)
    assert_ages(store, snapshot[0], read(snapshot, "PartType4/GFM_StellarFormationTime")[kept])
    assert_chemistry(store, read(snapshot, "PartType4/GFM_Metals")[kept, :9])


@pytest.mark.reference
def test_real_fire_elements_and_ages(ingest, real):
    paths = sorted((real / "fire2" / "snapdir_600").glob("*.hdf5"))
    centre = tuple(np.median(read(paths, "PartType4/Coordinates"), axis=0))
    options = {"r200": 4000, "aperture": 5, "frame_radius": 1, "find_satellites": False}
    store = ingest(real / "fire2", centre=centre, **options)
    assert len(store["id"]) == 40
    assert_array_equal(store["id"] & 0xFFFFFFFF, read(paths, "PartType4/ParticleIDs"))
    assert_ages(store, paths[0], read(paths, "PartType4/StellarFormationTime"))
    metals = read(paths, "PartType4/Metallicity")
    assert_chemistry(store, np.column_stack([1 - metals[:, 0] - metals[:, 1], metals[:, 1:8], metals[:, 10]]))


@pytest.mark.reference
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("tng/tng100_snap78_subhalo9_sample.hdf5", "GFM_Metals"),
        ("colibre/colibre_sample.hdf5", "SWIFT"),
        ("galaxychop/gal394242.h5", ""),
    ],
)
def test_real_files_that_cannot_be_used_are_refused_in_one_line(refusal, real, name, words):
    assert words in refusal(real / name)


def test_an_authors_table_may_be_packed_and_have_trailing_commas_and_empty_rows(client, tmp_path):
    row = "1,2,3,35000,{},.73,.25,.002,7e-4,.006,.001,6e-4,7e-4,.001,0.8,5.5,3,10,-1000,800,7,1,\r\n"
    path = tmp_path / "Au14.TRAINING.gz"
    path.write_bytes(gzip.compress((row.format(4) + "," * 22 + "\r\n" + row.format(9)).encode()))
    stars = gann_dist.open_stars(gann_dist.ingest_stars(path, tmp_path / "out.zarr"))
    assert (stars.radius.values.tolist(), stars.source.values.tolist()) == ([4, 9], [7, 7])
