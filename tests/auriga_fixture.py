"""A small halo in Auriga's public layout, with every answer known in closed form.

It is built from the format's description and shares no code with the package, so that a mistake in the
reader cannot cancel against the same mistake here.
"""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from astropy.cosmology import FlatLambdaCDM
from scipy.spatial.transform import Rotation

HUBBLE, OMEGA_M, BOX = 0.6777, 0.307, 67.77
MASS_UNIT = 1e10 / HUBBLE
UNITS = {"UnitLength_in_cm": 3.085678e24, "UnitMass_in_g": 1.989e43, "UnitVelocity_in_cm_per_s": 1e5}
TYPES, DARK, STARS = 7, 1, 4
DARK_MASS = 2e-5
FIRST_ID = 8_796_093_022_209

R200 = 210.0
G = 4.30091e-6  # kpc (km/s)^2 / Msun
DISC_GM, DISC_A, DISC_B = G * 6e10, 3.0, 0.4  # Miyamoto-Nagai
HALO_GM, HALO_A = G * 1.5e12, 30.0  # Hernquist
ZERO_POINT = 4.1e5  # deeper than the well, so every stored potential is positive

# Column in GFM_Metals, atomic mass, and solar abundance on the scale where hydrogen is 12.
IRON = (8, 56, 7.50)
ALPHAS = ((4, 16, 8.69), (6, 24, 7.60), (7, 28, 7.51))

# Tree row at peak: stellar mass. The last two have no star inside R200.
PEAK_MASSES = {11: 3e9, 14: 8e8, 17: 6e7, 20: 1.2e9, 23: 2e8, 26: 9e6, 29: 4e7, 32: 5e8, 35: 7e8}
MERGED, DISTANT, ABSENT = (11, 14, 17), 32, 35

# Birth intervals of the lists, as fractions of the snapshot's scale factor. Only accreted stars are born in
# the first and only in-situ stars in the last, so those two files each lack a group.
BIRTH_EDGES = (0.1, 0.25, 0.4, 0.55, 0.7, 1.0)

POSITION, VELOCITY = ["x", "y", "z"], ["vx", "vy", "vz"]


@dataclass(frozen=True)
class Halo:
    """The answers. Arrays have one entry per star (never wind), in order of id."""

    folder: Path
    r200: float
    spin_axis: np.ndarray  # in box axes
    peak_masses: dict[int, float]
    id: np.ndarray
    in_store: np.ndarray
    in_disc: np.ndarray
    position: np.ndarray  # spin along +z; the azimuth's origin is arbitrary
    velocity: np.ndarray
    radius: np.ndarray
    height: np.ndarray
    circularity: np.ndarray
    mass: np.ndarray
    age: np.ndarray
    hydrogen: np.ndarray
    fe_h: np.ndarray
    alpha_fe: np.ndarray
    subhalo: np.ndarray
    accreted: np.ndarray
    source: np.ndarray


@dataclass(frozen=True)
class _Segment:
    """A run of consecutive particles: one subhalo, a group's unbound part, or those in no group."""

    group: int
    rank: int
    centre: tuple[float, float, float]
    particles: pd.DataFrame
    dark: int


@dataclass(frozen=True)
class _Box:
    """Takes physical quantities in the galaxy's frame to the values that the files hold."""

    a: float
    rotation: Rotation
    centre: np.ndarray
    bulk_velocity: np.ndarray

    def length(self, kpc):
        return kpc * HUBBLE / (1000 * self.a)

    def coordinates(self, position):
        return (self.centre + self.length(self.rotation.apply(np.array(position, float)))) % BOX

    def peculiar(self, velocity):
        return self.bulk_velocity + self.rotation.apply(np.array(velocity, float))

    def header(self):
        return {
            "Time": self.a,
            "Redshift": 1 / self.a - 1,
            "BoxSize": BOX,
            "HubbleParam": HUBBLE,
            "Omega0": OMEGA_M,
            "OmegaLambda": 1 - OMEGA_M,
        }


def potential(cylindrical_radius, height):
    disc = DISC_GM / np.hypot(cylindrical_radius, DISC_A + np.hypot(height, DISC_B))
    return -disc - HALO_GM / (np.hypot(cylindrical_radius, height) + HALO_A)


def circular_speed(radius):
    disc = DISC_GM * radius**2 / np.hypot(radius, DISC_A + DISC_B) ** 3
    return np.sqrt(disc + HALO_GM * radius / (radius + HALO_A) ** 2)


def circular_momentum(energy):
    """Lz of the in-plane circular orbit of each energy, or NaN where no orbit is bound."""
    low, high = np.full(len(energy), 1e-6), np.full(len(energy), 1e9)
    for _ in range(45):
        radius = np.sqrt(low * high)
        inside = potential(radius, 0) + circular_speed(radius) ** 2 / 2 < energy
        low, high = np.where(inside, radius, low), np.where(inside, high, radius)
    return np.where(energy < 0, radius * circular_speed(radius), np.nan)


def write_halo(
    root: Path,
    *,
    scale_factor=0.8,
    files=3,
    snapshot=127,
    seed=0,
    rotation=(0.9, -1.7, 0.4),
    centre=(BOX - 0.003, 0.002, 35.0),
    bulk_velocity=(140.0, -210.0, 95.0),
    units_in="Header",
) -> Halo:
    """Write the snapshot, catalogue, lists and tree under `root`, and return the answers.

    `rotation` is a rotation vector in radians, `centre` is in comoving Mpc/h and `bulk_velocity` in km/s.
    `units_in` names the group that holds the unit attributes; None leaves them out, as old runs do.
    """
    rng = np.random.default_rng(seed)
    # The catalogue is single precision, so only such a centre can be recovered exactly.
    centre = np.array(centre, np.float32).astype(float)
    box = _Box(scale_factor, Rotation.from_rotvec(rotation), centre, np.array(bulk_velocity, float))
    segments = _segments(rng)
    particles = _particles(rng, segments)
    metals, chemistry = _chemistry(rng, len(particles))

    folder = root / "halo_6"
    fields = _star_fields(rng, box, particles, metals)
    dark = _dark_fields(rng, box, segments)
    _write_snapshot(rng, folder / f"snapdir_{snapshot:03d}", snapshot, box, fields, dark, files, units_in)
    # The decoy has the higher number, so it wins wherever the last folder of a loose glob is taken.
    decoy = {name: values[:50] for name, values in fields.items()}
    later = snapshot + 2000
    _write_snapshot(rng, folder / f"snapdir_highfreqstars_{later}", later, box, decoy, {}, 1, units_in)
    _write_catalogue(folder / f"groups_{snapshot:03d}", snapshot, box, segments, max(files, 3))
    _write_lists(rng, root / "lists" / "accretedstardata" / "halo_6", snapshot, box, particles)
    _write_tree(root / "mergertrees" / "halo_6", snapshot, box)
    return _answers(folder, box, particles.assign(**chemistry))


def _directions(rng, n):
    vectors = rng.normal(size=(n, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _population(rng, position, velocity, source, *, disc=False, wind=False):
    """A table of particles; a `source` of -1 means born in situ."""
    n = len(position)
    source = np.broadcast_to(source, n)
    accreted = source >= 0
    table = pd.DataFrame(np.hstack([position, velocity]), columns=POSITION + VELOCITY).assign(
        mass=rng.uniform(2.5e4, 5e4, n),
        birth=np.where(accreted, rng.uniform(0.1, 0.7, n), rng.uniform(0.25, 1.0, n)),
        accreted=accreted.astype(int),
        source=source,
        disc=disc,
        wind=wind,
    )
    # Rounding must not move a star across R200, nor split its images across the edge of the inner region.
    radius = np.linalg.norm(position, axis=1)
    return table[(abs(radius - R200) > 0.1) & (abs(radius - 0.1 * R200) > 0.1)]


def _with_images(table):
    """Add a half-turn and a reflection, which cancel all momentum and all spin off the z axis."""
    for columns in (["x", "y", "vx", "vy"], ["z", "vz"]):
        table = pd.concat([table, table.assign(**{name: -table[name] for name in columns})])
    return table


def _disc(rng, n):
    radius, azimuth = rng.gamma(2, 3.0, n), rng.uniform(0, 2 * np.pi, n)
    source = np.where(rng.random(n) < 0.1, rng.choice(MERGED, n), -1)
    # Cold, warm and hot orbits, so that circularity spans a range and 1 everywhere is a wrong answer.
    heat = rng.choice([0.3, 1.0, 2.5], n, p=[0.3, 0.5, 0.2])
    speed = circular_speed(radius)
    outward, forward, upward = rng.normal(size=(3, n)) * heat * speed * [[0.14], [0.1], [0.07]]
    forward += speed
    cos, sin = np.cos(azimuth), np.sin(azimuth)
    position = np.column_stack([radius * cos, radius * sin, rng.normal(0, 0.3 * heat)])
    velocity = np.column_stack([outward * cos - forward * sin, outward * sin + forward * cos, upward])
    return _with_images(_population(rng, position, velocity, source, disc=True))


def _spheroid(rng, n, inner, outer):
    radius = np.exp(rng.uniform(np.log(inner), np.log(outer), n))
    speed = circular_speed(radius) * rng.uniform(0.2, 1.2, n)
    position, velocity = (_directions(rng, n) * size[:, None] for size in (radius, speed))
    source = np.where(rng.random(n) < 0.8, rng.choice(MERGED, n), -1)
    return _with_images(_population(rng, position, velocity, source))


def _clump(rng, n, centre, size, motion, source, *, wind=False):
    position = centre + _directions(rng, n) * rng.uniform(0, size, (n, 1))
    return _population(rng, position, rng.normal(motion, 15, (n, 3)), source, wind=wind)


def _segments(rng):
    def subhalo(group, rank, centre, n, source, dark):
        motion = rng.normal(0, 70, 3)
        stars = _clump(rng, n, centre, 6, motion, source)
        wind = _clump(rng, n // 20, centre, 6, motion, -1, wind=True)
        return _Segment(group, rank, centre, pd.concat([stars, wind]), dark)

    origin, neighbour = (0, 0, 0), (500, -300, 400)
    # A lopsided outflow: it drags the bulk velocity and the spin if it is taken for stars.
    outflow = _clump(rng, 400, (5, 2, 3), 4, (200, -100, 600), -1, wind=True)
    central = pd.concat([_disc(rng, 5000), _spheroid(rng, 1400, 0.5, 280), outflow])
    loose_wind = _clump(rng, 15, (60, 0, 60), 20, (300, 0, 300), -1, wind=True)
    return [
        _Segment(0, 0, origin, central, 900),
        subhalo(0, 1, (45, 20, 25), 1500, 20, 500),
        subhalo(0, 2, (-70, 60, -40), 600, 23, 400),
        subhalo(0, 3, (20, -90, 10), 0, -1, 700),  # starless, but it still takes a rank
        subhalo(0, 4, (0, 126, -168), 300, 29, 150),  # cut in two by R200
        subhalo(0, 5, (30, -110, 90), 120, 26, 100),
        subhalo(0, 6, (-250, 0, 120), 80, DISTANT, 60),
        _Segment(0, -1, origin, pd.concat([_spheroid(rng, 100, 10, 260), loose_wind]), 80),
        subhalo(1, 0, neighbour, 700, DISTANT, 300),
        subhalo(1, 1, (530, -280, 390), 150, DISTANT, 60),
        _Segment(1, -1, neighbour, _clump(rng, 60, neighbour, 50, (0, 0, 0), DISTANT), 30),
        _Segment(-1, -1, origin, _spheroid(rng, 40, 150, 400), 50),  # a group need not fill R200
    ]


def _particles(rng, segments):
    """Every PartType4 row in file order."""
    tables = [part.particles.assign(segment=k, subhalo=part.rank) for k, part in enumerate(segments)]
    table = pd.concat(tables, ignore_index=True)
    table["potential"] = potential(np.hypot(table.x, table.y), table.z)
    table["energy"] = table.potential + (table[VELOCITY] ** 2).sum(axis=1) / 2
    table = table.sort_values(["segment", "energy"], ignore_index=True)
    n = len(table)
    # Multiples of three leave room between them for ids that only the lists have.
    table["id"] = FIRST_ID + 3 * rng.permutation(n)
    table.loc[rng.random(n) < 0.01, "source"] = -1
    table.loc[table.wind | (rng.random(n) < 0.002), ["accreted", "source"]] = -1
    return table


def _chemistry(rng, n):
    """Mass fractions made from chosen ratios, the reverse of the reader's calculation."""
    hydrogen, fe_h = rng.uniform(0.70, 0.76, n), rng.uniform(-3.0, 0.4, n)
    # The three ratios differ enough that the mean of their logarithms is a wrong answer.
    ratios = 10 ** rng.normal([0.3, -0.25, 0.1], 0.08, (n, 3))
    metals = np.zeros((n, 9))
    metals[:, [2, 3, 5]] = np.outer(10**fe_h, [2.4e-3, 7e-4, 1.3e-3])
    for (column, weight, solar), ratio in zip((IRON, *ALPHAS), (1, *ratios.T), strict=True):
        metals[:, column] = hydrogen * weight * 10 ** (solar - 12 + fe_h) * ratio
    pristine = rng.random(n) < 0.001
    metals[pristine, IRON[0]] = 0
    metals[:, 0] = hydrogen
    metals[:, 1] = 1 - metals.sum(axis=1)
    return metals, {
        "hydrogen": hydrogen,
        "fe_h": np.where(pristine, np.nan, fe_h),
        "alpha_fe": np.where(pristine, np.nan, np.log10(ratios.mean(axis=1))),
    }


def _star_fields(rng, box, particles, metals):
    birth = particles.birth.to_numpy() * box.a
    wind_time = rng.choice([-1.0, 0.0], len(birth), p=[0.8, 0.2]) * birth
    floats = {
        "Coordinates": box.coordinates(particles[POSITION]),
        "Velocities": box.peculiar(particles[VELOCITY]) / np.sqrt(box.a),
        "Masses": particles.mass / MASS_UNIT,
        "GFM_InitialMass": 1.6 * particles.mass / MASS_UNIT,
        "Potential": (particles.potential + ZERO_POINT) * box.a,
        "GFM_StellarFormationTime": np.where(particles.wind, wind_time, birth),
        "GFM_Metals": metals,
        "GFM_Metallicity": metals[:, 2:].sum(axis=1),
        "AccretedFlag": rng.integers(-1, 2, len(birth)),  # not the truth, whatever its name suggests
    }
    fields = {name: np.asarray(values, np.float32) for name, values in floats.items()}
    return fields | {"ParticleIDs": particles.id.to_numpy(np.uint64)}


def _dark_fields(rng, box, segments):
    position = np.vstack([rng.normal(part.centre, 10, (part.dark, 3)) for part in segments])
    velocity = rng.normal(0, 100, position.shape)
    return {
        "Coordinates": box.coordinates(position).astype(np.float32),
        "Velocities": (box.peculiar(velocity) / np.sqrt(box.a)).astype(np.float32),
        "ParticleIDs": np.arange(1, len(position) + 1, dtype=np.uint64),
    }


def _create(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return h5py.File(path, "w")


def _write_group(file, name, fields, rows=slice(None)):
    group = file.create_group(name)
    for field, values in fields.items():
        if len(values[rows]):
            group[field] = values[rows]


def _boxed(header, names):
    return header | {name: np.array([header[name]]) for name in names}


def _write_snapshot(rng, folder, snapshot, box, stars, dark, files, units_in):
    totals = np.zeros(TYPES, np.uint32)
    totals[[DARK, STARS]] = len(dark.get("ParticleIDs", ())), len(stars["ParticleIDs"])
    edges = np.zeros((files + 1, TYPES), np.int32)
    edges[:, DARK] = np.linspace(0, totals[DARK], files + 1)
    edges[-1, STARS] = totals[STARS]
    # The first of several files has no stars, since that is where a careless reader looks for them.
    if files > 2:
        edges[2:-1, STARS] = np.sort(rng.choice(np.arange(1, totals[STARS]), files - 2, replace=False))
    for k in range(files):
        counts = edges[k + 1] - edges[k]
        header = box.header() | {
            "NumPart_ThisFile": counts,
            "NumPart_Total": totals,
            "NumPart_Total_HighWord": np.zeros(TYPES, np.uint32),
            "MassTable": DARK_MASS * (np.arange(TYPES) == DARK),
            "NumFilesPerSnapshot": np.int32(files),
        }
        if k % 2 == 0:
            header = _boxed(header, ["Time", "BoxSize", "HubbleParam", "NumFilesPerSnapshot"])
        with _create(folder / f"snapshot_{snapshot:03d}.{k}.hdf5") as file:
            file.create_group("Header").attrs.update(header)
            if units_in:
                file.require_group(units_in).attrs.update(UNITS)
            for kind, fields in ((DARK, dark), (STARS, stars)):
                if counts[kind]:
                    _write_group(file, f"PartType{kind}", fields, slice(*edges[k : k + 2, kind]))


def _write_catalogue(folder, snapshot, box, segments, files):
    lengths, masses = np.zeros((len(segments), TYPES), np.int32), np.zeros((len(segments), TYPES), np.float32)
    for k, part in enumerate(segments):
        # Wind counts towards a subhalo's length but not towards its stellar mass.
        lengths[k, [DARK, STARS]] = part.dark, len(part.particles)
        stellar_mass = (part.particles.mass * ~part.particles.wind).sum()
        masses[k, [DARK, STARS]] = part.dark * DARK_MASS, stellar_mass / MASS_UNIT
    group, rank = np.array([(part.group, part.rank) for part in segments], np.int32).T
    position = box.coordinates([part.centre for part in segments]).astype(np.float32)
    motion = [part.particles[VELOCITY].mean().fillna(0) for part in segments]
    velocity = box.peculiar([np.zeros(3), *motion[1:]]).astype(np.float32)
    bound, central = rank >= 0, rank == 0
    groups = {
        "GroupPos": position[central],
        "GroupVel": velocity[central] * np.float32(box.a),
        "Group_R_Crit200": box.length(np.array([R200, 70.0])).astype(np.float32),
        "Group_M_Crit200": (np.array([1.2e12, 4e10]) / MASS_UNIT).astype(np.float32),
        "GroupLenType": np.array([lengths[group == k].sum(axis=0) for k in (0, 1)], np.int32),
        "GroupNsubs": np.bincount(group[bound]).astype(np.int32),
        "GroupFirstSub": np.flatnonzero(central[bound]).astype(np.int32),
    }
    subhalos = {
        "SubhaloPos": position[bound],
        "SubhaloVel": velocity[bound],
        "SubhaloLenType": lengths[bound],
        "SubhaloMassType": masses[bound],
        "SubhaloGrNr": group[bound],
        "SubhaloHalfmassRadType": (box.length(4.0) * (lengths[bound] > 0)).astype(np.float32),
    }

    def edges(total):
        # Repeating an edge leaves file 1 empty.
        cuts = np.ceil(np.linspace(0, total, files)).astype(np.int32)
        return np.insert(cuts, 1, cuts[1])

    tables = (
        ("Group", "Ngroups", groups, edges(central.sum())),
        ("Subhalo", "Nsubgroups", subhalos, edges(bound.sum())),
    )
    for k in range(files):
        header = box.header() | {"NumFiles": np.int32(files)}
        with _create(folder / f"fof_subhalo_tab_{snapshot:03d}.{k}.hdf5") as file:
            for name, count, fields, cuts in tables:
                header |= {f"{count}_ThisFile": cuts[k + 1] - cuts[k], f"{count}_Total": cuts[-1]}
                _write_group(file, name, fields, slice(cuts[k], cuts[k + 1]))
            if k % 2 == 0:
                header = _boxed(header, ["NumFiles", "Ngroups_ThisFile", "Nsubgroups_Total"])
            file.create_group("Header").attrs.update(header)


def _write_lists(rng, folder, snapshot, box, particles):
    listed = particles[particles.accreted >= 0]
    # Ids absent from the snapshot flank real ones, listed or not, so a join must test for equality.
    beside = np.concatenate([particles.id[particles.accreted < 0], rng.choice(listed.id, 200, replace=False)])
    strangers = listed.sample(2 * len(beside), random_state=rng)
    strangers = strangers.assign(
        id=np.concatenate([beside - 1, beside + 1]), source=np.where(strangers.accreted, ABSENT, -1)
    )
    listed = pd.concat([listed, strangers]).sample(frac=1, random_state=rng)
    intervals = len(BIRTH_EDGES) - 1
    for k, rows in listed.groupby(np.digitize(listed.birth, BIRTH_EDGES[1:-1])):
        inside, outside = rows[rows.accreted == 0], rows[rows.accreted == 1]
        source = outside.source.to_numpy(np.int32)
        groups = {
            "Insitu": {"ParticleIDs": inside.id.to_numpy(np.uint64)},
            "Exsitu": {
                "ParticleIDs": outside.id.to_numpy(np.uint64),
                "AccretedFlag": (outside.subhalo > 0).to_numpy(np.int32),
                "PeakMassIndex": source,
                "RootIndex": np.where(source < 0, -1, source + 1),
                "BoundFirstTime": np.full(len(source), 0.9 * box.a),
                "PeakMassInfalltime": np.full(len(source), 0.8 * box.a),
                "BirthFofIndex": np.full(len(source), 3),
                "BirthSubhaloindex": np.full(len(source), 12),
            },
        }
        counts = {"n_ins": len(inside), "n_acc": len(outside)}
        number = snapshot - 10 * (intervals - 1 - k)
        with _create(folder / f"halo_6starID_accreted_all_newmtree_{number:03d}.hdf5") as file:
            header = file.create_group("Header")
            (header if k % 2 else header.attrs).update(counts)
            for name, fields in groups.items():
                if not len(fields["ParticleIDs"]):
                    continue
                if k == 2:
                    fields = {field.lower(): values.astype(np.float64) for field, values in fields.items()}
                _write_group(file, name, fields)


def _write_tree(folder, snapshot, box):
    """Ten rows of the main branch, then three for each source: after its peak, at it, and before it."""
    rows = max(PEAK_MASSES) + 2
    masses = np.full((rows, TYPES), 0.37, np.float32)
    masses[:10, STARS] = np.linspace(6e10, 1e10, 10) / MASS_UNIT
    number = snapshot - np.arange(rows, dtype=np.int32)
    first, descendant = np.arange(1, rows + 1, dtype=np.int32), np.arange(-1, rows - 1, dtype=np.int32)
    sibling = np.full(rows, -1, np.int32)
    first[9], previous = -1, 1
    for row, peak in PEAK_MASSES.items():
        masses[row - 1 : row + 2, STARS] = np.array([0.5, 1.0, 0.1]) * peak / MASS_UNIT
        number[row - 1 : row + 2] = snapshot - np.arange(1, 4)
        first[row + 1], descendant[row - 1], sibling[previous] = -1, 0, row - 1
        previous = row - 1
    tree = {
        "SnapNum": number,
        "SubhaloNumber": np.maximum(np.arange(rows, dtype=np.int32) - 7, 0) // 3,
        "SubhaloGrNr": np.zeros(rows, np.int32),
        "FirstProgenitor": first,
        "NextProgenitor": sibling,
        "Descendant": descendant,
        "SubhaloMassType": masses,
        "SubhaloPos": np.tile(box.centre, (rows, 1)).astype(np.float32),
        "Group_R_Crit200": np.full(rows, box.length(R200), np.float32),
    }
    header = {
        "Redshifts": 1 / np.linspace(0.02, box.a, snapshot + 1) - 1,
        "TreeNHalos": np.array([rows, rows], np.int32),
    }
    with _create(folder / f"trees_sf1_{snapshot:03d}.0.hdf5") as file:
        _write_group(file, "Header", header)
        _write_group(file, "Tree0", tree)
        _write_group(file, "Tree1", tree | {"SubhaloMassType": masses / 50})


def _answers(folder, box, particles):
    stars = particles[~particles.wind].sort_values("id")
    position, velocity = stars[POSITION].to_numpy(), stars[VELOCITY].to_numpy()
    radius = np.linalg.norm(position, axis=1)
    cosmology = FlatLambdaCDM(H0=100 * HUBBLE, Om0=OMEGA_M, Tcmb0=0)
    age = cosmology.age(1 / box.a - 1) - cosmology.age(1 / (stars.birth.to_numpy() * box.a) - 1)
    copied = ("id", "mass", "hydrogen", "fe_h", "alpha_fe", "subhalo", "accreted", "source")
    return Halo(
        folder=folder,
        r200=R200,
        spin_axis=box.rotation.apply([0.0, 0.0, 1.0]),
        peak_masses=dict(PEAK_MASSES),
        in_store=radius < R200,
        in_disc=stars.disc.to_numpy(),
        position=position,
        velocity=velocity,
        radius=radius,
        height=position[:, 2],
        circularity=np.cross(position, velocity)[:, 2] / circular_momentum(stars.energy.to_numpy()),
        age=age.to_value("Gyr"),
        **{name: stars[name].to_numpy() for name in copied},
    )
