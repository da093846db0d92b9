"""The mock galaxy, read back with plain h5py and with none of the package's unit code."""

import pickle
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from astropy import constants, units
from astropy.cosmology import FlatLambdaCDM
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

from gann_dist.errors import GannError
from gann_dist.stars.mock.galaxy import plan_galaxy
from gann_dist.stars.mock.layout import files
from gann_dist.stars.mock.settings import MockSettings

G = constants.G.to_value(units.kpc * (units.km / units.s) ** 2 / units.Msun)
COSMOLOGY = FlatLambdaCDM(H0=67.77, Om0=0.307)
H = 0.6777


def write(directory, settings):
    for name, writer in files(settings).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        writer(directory / name)


def gather(paths, group):
    columns = {}
    for path in paths:
        with h5py.File(path) as file:
            for name, dataset in file.get(group, {}).items():
                columns.setdefault(name, []).append(dataset[:])
    return {name: np.concatenate(parts) for name, parts in columns.items()}


def build(directory, **values):
    """Write a mock, and read its stars in physical units about the catalogue's centre."""
    settings = MockSettings(**values)
    write(directory, settings)
    m = SimpleNamespace(plan=plan_galaxy(settings), directory=directory)
    m.snapshots = sorted(directory.glob("snapdir_127/snapshot_127.*.hdf5"))
    m.lists = sorted(directory.glob("lists/accretedstardata/halo_mock/halo_mockstarID_accreted_all_*.hdf5"))
    catalogue = sorted(directory.glob("groups_127/fof_subhalo_tab_127.*.hdf5"))
    with h5py.File(m.snapshots[0]) as file:
        m.header = dict(file["Header"].attrs)
    m.raw, m.exsitu = gather(m.snapshots, "PartType4"), gather(m.lists, "Exsitu")
    m.groups, m.subhalos = gather(catalogue, "Group"), gather(catalogue, "Subhalo")
    a = m.header["Time"]
    m.kpc = 1000 * a / H
    m.centre, m.r200 = m.subhalos["SubhaloPos"][0].astype(float), m.groups["Group_R_Crit200"][0] * m.kpc

    subhalo = np.full(len(m.raw["Masses"]), -1)
    group_starts = np.cumsum([0, *m.groups["GroupLenType"][:, 4]])
    for number, group in enumerate(m.subhalos["SubhaloGrNr"]):
        start = (
            group_starts[group]
            + m.subhalos["SubhaloLenType"][m.groups["GroupFirstSub"][group] : number, 4].sum()
        )
        subhalo[start : start + m.subhalos["SubhaloLenType"][number, 4]] = number
    star = m.raw["GFM_StellarFormationTime"] > 0
    m.subhalo, m.ids, m.birth = (
        subhalo[star],
        m.raw["ParticleIDs"][star],
        m.raw["GFM_StellarFormationTime"][star],
    )
    m.mass = m.raw["Masses"][star].astype(float) * 1e10 / H
    m.position = (m.raw["Coordinates"][star] - m.centre) * m.kpc
    m.radius = np.linalg.norm(m.position, axis=1)
    inner = m.radius < 0.1 * m.r200
    velocity = m.raw["Velocities"][star].astype(float) * a**0.5
    m.bulk = np.average(velocity[inner], axis=0, weights=m.mass[inner])
    m.velocity = velocity - m.bulk
    momentum = np.cross(m.position, m.velocity)
    m.spin = m.mass[inner] @ momentum[inner]
    m.spin /= np.linalg.norm(m.spin)
    m.height, m.potential = m.position @ m.spin, m.raw["Potential"][star] / a
    m.circularity = m.plan.circularity(m.potential + (m.velocity**2).sum(axis=1) / 2, momentum @ m.spin)
    m.accreted = np.isin(m.ids, m.exsitu["ParticleIDs"])

    grid = np.geomspace(0.01, a, 400)
    times = COSMOLOGY.age(1 / grid - 1).value
    m.age = times[-1] - np.interp(m.birth, grid, times)
    metals = m.raw["GFM_Metals"][star].astype(float)
    m.enriched = (metals > 0).all(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        solar = metals[:, [4, 6, 7, 8]] / [16, 24, 28, 56] / 10 ** (np.array([8.69, 7.6, 7.51, 7.5]) - 12)
        iron = solar[:, 3] / metals[:, 0]
        m.inputs = np.column_stack(
            [metals[:, 0], iron, m.age / 13.8, solar[:, :3].mean(axis=1) / solar[:, 3]]
        )
        m.fe_h = np.log10(iron)
    m.ring = m.enriched & (m.subhalo <= 0) & (m.radius > m.plan.bulge_radius_kpc) & (m.radius < 0.15 * m.r200)
    m.disc = m.ring & (np.abs(m.height) < 5)
    return m


def paper_method(m):
    """The paper's samples and metrics, with boosted trees standing in for its network."""
    rng = np.random.default_rng(0)
    disc = m.ring & (np.abs(m.height) < 10) & (m.circularity > 0.4)
    inside = m.enriched & (m.radius < m.r200)
    mass_bin = np.digitize(m.subhalos["SubhaloMassType"][m.subhalo, 4] * 1e10 / H, [1e6, 1e8, 5e8])
    pools = [inside & (m.subhalo <= 0) & (m.radius > 25) & ~disc]
    pools += [inside & (m.subhalo > 0) & (mass_bin == number) for number in range(4)]
    environment = []
    for done, pool in enumerate(sorted(pools, key=np.sum)):
        share = (40_000 - len(environment)) // (5 - done)
        environment.extend(rng.permutation(np.flatnonzero(pool))[:share])
    inputs = m.inputs[[*rng.choice(np.flatnonzero(disc), len(environment), replace=False), *environment]]
    labels = np.repeat([0, 1], len(environment))
    with threadpool_limits(1):
        model = HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=12, random_state=0).fit(
            inputs, labels
        )
        loss = log_loss(labels, model.predict_proba(inputs))
        score = model.predict_proba(m.inputs[m.disc])[:, 1]
    truth = m.accreted[m.disc]
    precision = np.array([truth[score > cut].mean() for cut in (0.5, 0.75, 0.9)])
    recall = np.array([(score[truth] > cut).mean() for cut in (0.5, 0.75, 0.9)])
    return SimpleNamespace(inputs=inputs, loss=loss, precision=precision, recall=recall)


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return build(tmp_path_factory.mktemp("today"))


@pytest.fixture(scope="module")
def early(tmp_path_factory):
    return build(tmp_path_factory.mktemp("early"), stars=30_000, seed=3, scale_factor=0.8)


@pytest.fixture(scope="module")
def smallest(tmp_path_factory):
    return build(tmp_path_factory.mktemp("smallest"), stars=5_000, seed=5)


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    return build(tmp_path_factory.mktemp("ordinary"), stars=30_000)


@pytest.fixture(scope="module")
def trained(today):
    return paper_method(today)


@pytest.fixture(params=["today", "early", "smallest"])
def mock(request):
    return request.getfixturevalue(request.param)


def test_counts_and_ids(mock):
    assert len(mock.ids) == mock.plan.settings.stars < len(mock.raw["Masses"])
    assert mock.header["NumPart_Total"][4] == len(np.unique(mock.raw["ParticleIDs"]))
    assert mock.header["NumFilesPerSnapshot"] == len(mock.snapshots) > 1
    assert mock.header["MockSeed"] == mock.plan.settings.seed
    assert mock.ids.dtype == np.uint64
    assert mock.ids.astype(float) == pytest.approx(8.8e12, rel=1e-3)
    assert 0 < (~mock.enriched).sum() < 1e-3 * len(mock.ids)
    assert mock.raw["GFM_Metals"][:, :2].sum(axis=1) + mock.raw["GFM_Metallicity"] == pytest.approx(
        1, abs=1e-5
    )


def test_catalogue_offsets_find_each_satellite(mock):
    masses = mock.subhalos["SubhaloMassType"][:, 4] * 1e10 / H
    places = (mock.subhalos["SubhaloPos"] - mock.centre) * mock.kpc
    for number in range(1, len(masses)):
        members = mock.subhalo == number
        assert np.linalg.norm(mock.position[members] - places[number], axis=1).max() < 10
        assert mock.mass[members].sum() == pytest.approx(masses[number], rel=0.1)
    satellites = masses[1:][np.linalg.norm(places[1:], axis=1) < mock.r200]
    assert set(np.digitize(satellites, [1e6, 1e8, 5e8])) == {0, 1, 2, 3}
    assert mock.groups["GroupLenType"][:, 4].sum() < len(mock.raw["Masses"])
    assert (mock.radius[mock.subhalo < 0] < mock.r200).any()
    assert (mock.radius[mock.subhalo < 0] > mock.r200).any()


def test_each_star_is_listed_once_under_its_birth_interval(mock):
    with h5py.File(mock.directory / "mergertrees/halo_mock/trees_sf1_127.0.hdf5") as file:
        edges = 1 / (1 + file["Header/Redshifts"][:])
    order, listed = np.argsort(mock.ids), []
    for path in mock.lists:
        ids = np.concatenate(
            [gather([path], name).get("ParticleIDs", mock.ids[:0]) for name in ("Insitu", "Exsitu")]
        )
        birth = mock.birth[order[np.searchsorted(mock.ids, ids, sorter=order)]]
        snapshot = int(path.stem[-3:])
        assert edges[snapshot - 1] - 1e-6 < birth.min() < birth.max() < edges[snapshot] + 1e-6
        listed.append(ids)
    assert np.array_equal(np.sort(np.concatenate(listed)), mock.ids[order])
    in_satellites = mock.exsitu["ParticleIDs"][mock.exsitu["AccretedFlag"] == 1]
    assert np.array_equal(np.sort(in_satellites), np.sort(mock.ids[mock.subhalo > 0]))


def test_sources_follow_a_mass_metallicity_relation(today):
    tree = gather([today.directory / "mergertrees/halo_mock/trees_sf1_127.0.hdf5"], "Tree0")
    index = today.exsitu["PeakMassIndex"]
    rows = np.unique(index[index >= 0])
    peak = tree["SubhaloMassType"][rows, 4] * 1e10 / H
    assert 24 < len(rows) < 60
    assert peak.min() < 2e5
    assert 3e9 < peak.max() < 1e10
    members = [np.isin(today.ids, today.exsitu["ParticleIDs"][index == row]) for row in rows]
    assert today.mass[members[peak.argmax()]].sum() == pytest.approx(peak.max(), rel=0.02)
    assert np.corrcoef(np.log10(peak), [np.median(today.fe_h[each]) for each in members])[0, 1] > 0.9
    assert (tree["SnapNum"][tree["Descendant"]] > tree["SnapNum"])[tree["Descendant"] >= 0].all()


@pytest.mark.parametrize("name", ["today", "early"])
def test_frame_and_mass_profile_agree_with_the_potential(name, request):
    m = request.getfixturevalue(name)
    assert np.degrees(np.arccos(m.spin @ m.plan.spin_axis)) < 1 < np.degrees(np.arccos(abs(m.spin).max()))
    assert np.linalg.norm(m.bulk - m.subhalos["SubhaloVel"][0]) < 4
    assert np.linalg.norm(m.bulk) > 50

    dark = np.linalg.norm((gather(m.snapshots, "PartType1")["Coordinates"] - m.centre) * m.kpc, axis=1)
    dark_mass = m.header["MassTable"][1] * 1e10 / H
    radii = np.array([2, 4, 8, 16, 32, 100, m.r200, 1.5 * m.r200])
    enclosed = np.array([m.mass[m.radius < r].sum() + dark_mass * (dark < r).sum() for r in radii])
    assert np.sqrt(G * enclosed / radii) == pytest.approx(m.plan.potential.circular_speed(radii), rel=0.01)
    critical = COSMOLOGY.critical_density(m.header["Redshift"]).to_value(units.Msun / units.kpc**3)
    assert enclosed[-2] / (4 / 3 * np.pi * m.r200**3) == pytest.approx(200 * critical, rel=0.01)

    # The stored potential rises by the work done against the particles' own gravity.
    order = np.argsort(m.radius)
    grid = np.geomspace(2, 100, 200)
    inside = np.interp(grid, m.radius[order], np.cumsum(m.mass[order])) + dark_mass * np.searchsorted(
        np.sort(dark), grid
    )
    rise = np.diff(np.interp([2, 100], m.radius[order], m.potential[order]))[0]
    assert rise == pytest.approx(np.trapezoid(G * inside / grid**2, grid), rel=0.01)


def test_circularity_is_one_at_the_largest_momentum_for_an_energy(early):
    plan, radii = early.plan, np.geomspace(0.01, 1000, 200_000)
    for energy in plan.potential.value(np.array([1.0, 10.0, 100.0])):
        largest = (radii * np.sqrt(2 * np.maximum(energy - plan.potential.value(radii), 0))).max()
        assert plan.circularity(energy + plan.potential_zero, largest) == pytest.approx(1, abs=1e-5)
    assert 0.99 < early.circularity[early.disc].max() < 1.03
    assert np.median(early.circularity[early.disc & (early.age < 2)]) > 0.85
    assert 0.3 < np.median(early.circularity[early.disc & early.accreted]) < 0.7


def test_training_inputs_match_au14(trained):
    deviation = np.array([0.024, 0.79, 0.23, 0.14])
    assert (np.abs(trained.inputs.mean(axis=0) - [0.730, 0.853, 0.506, 1.349]) < 0.15 * deviation).all()
    assert trained.inputs.std(axis=0) == pytest.approx(deviation, rel=0.12)
    assert trained.loss == pytest.approx(0.22, abs=0.06)  # the mock is somewhat harder than Au14


@pytest.mark.parametrize(
    ("age", "median"), [(2, 0.22), (6.5, 0.08), (8.5, -0.19), (10.5, -0.46), (12.5, -0.95), (13.5, -1.73)]
)
def test_age_metallicity_relation_matches_au14(today, age, median):
    fe_h = today.fe_h[today.enriched & (today.subhalo == 0) & (np.abs(today.age - age) < 0.3)]
    assert np.median(fe_h) == pytest.approx(median, abs=0.12)
    assert 0.18 < fe_h.std() < 0.47


def test_the_papers_method_finds_it_as_hard_as_auriga(trained):
    assert trained.precision == pytest.approx([0.53, 0.61, 0.71], abs=0.1)
    assert trained.recall == pytest.approx([0.77, 0.60, 0.33], abs=0.12)
    assert (2 / (1 / trained.precision + 1 / trained.recall) < 0.8).all()


@pytest.mark.parametrize(
    "values",
    [
        {"accreted_fraction": 0.02},
        {"accreted_fraction": 0.36, "seed": 1, "heating": 3},
        {"accreted_fraction": 0.22, "seed": 2, "sunken_merger": True, "scale_factor": 0.5},
    ],
)
def test_accreted_fraction_is_the_one_asked_for(tmp_path, values):
    m = build(tmp_path, stars=50_000, **values)
    assert m.accreted[m.disc].mean() == pytest.approx(values["accreted_fraction"], rel=0.07)


def test_sunken_merger_stays_out_of_the_halo(tmp_path, ordinary):
    def largest_source(m):
        index = m.exsitu["PeakMassIndex"]
        return np.isin(m.ids, m.exsitu["ParticleIDs"][index == np.bincount(index[index >= 0]).argmax()])

    sunken = build(tmp_path, stars=30_000, sunken_merger=True)
    members = largest_source(sunken)
    assert sunken.radius[members].max() < 20.1 < 50 < ordinary.radius[largest_source(ordinary)].max()
    assert members[sunken.disc & sunken.accreted].mean() > 0.75


def gradient(m):
    young = m.disc & (m.age < 3) & (m.radius > 5) & (m.radius < 20)
    return -np.polyfit(m.radius[young], m.fe_h[young], 1)[0]


def scatter(m):
    return m.fe_h[m.disc & (m.age < 3)].std()


def heating(m):
    return np.median(np.abs(m.velocity @ m.spin)[m.disc & (m.age < 3)])


def chemistry(m):
    coeval = m.disc & (np.abs(m.age - 8) < 1)
    return roc_auc_score(m.accreted[coeval], -m.fe_h[coeval]) - 0.5


@pytest.mark.parametrize("measure", [gradient, scatter, heating, chemistry])
def test_a_setting_at_zero_removes_its_effect(tmp_path, ordinary, measure):
    without = build(tmp_path, stars=30_000, **{measure.__name__: 0})
    assert abs(measure(without)) < 0.6 * measure(ordinary)


def test_a_file_is_the_same_when_written_alone_from_a_pickle(tmp_path, smallest):
    for name, writer in reversed(files(smallest.plan.settings).items()):
        message = pickle.dumps(writer)
        assert len(message) < 50_000
        pickle.loads(message)(tmp_path / "alone")
        assert (tmp_path / "alone").read_bytes() == (smallest.directory / name).read_bytes()


def test_one_file_of_a_huge_mock_takes_little_memory(tmp_path):
    writers = files(MockSettings(stars=100_000_000))
    tracemalloc.start()
    try:
        writers["snapdir_127/snapshot_127.49.hdf5"](tmp_path / "last")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    size = (tmp_path / "last").stat().st_size
    (tmp_path / "last").unlink()
    assert peak < 100e6 < size


def test_settings_are_checked_without_numpy():
    with pytest.raises(GannError, match="stars = 10"):
        MockSettings.parse({"stars": 10})
    code = "import sys, gann_dist.stars.mock.settings; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
