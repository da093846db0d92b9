"""The halo of `auriga_fixture`, written again as TNG, FIRE-2, EAGLE and the GANN author's tables.

Each layout is built from its description and shares no code with the package. The cosmology, the box's
axes and the order of the stars stay the same, so that stores can be compared row by row.
"""

from dataclasses import dataclass

import h5py
import numpy as np
import pandas as pd
from auriga_fixture import HUBBLE, OMEGA_M, POSITION, VELOCITY, write_halo

A, DARK, STARS = 0.8, 1, 4
ELEMENTS = ["Hydrogen", "Helium", "Carbon", "Nitrogen", "Oxygen", "Neon", "Magnesium", "Silicon", "Iron"]
KPC_IN_CM, MASS_IN_G = 3.085678e21, 1.989e43

# In comoving kpc/h. Single precision holds the centre exactly, and the disc crosses two faces of the box.
BOX, CENTRE = 67770.0, np.array([67767.0, 2.0, 35000.0])
TNG_GROUP, TNG_CENTRAL, TNG_SPARE_FILES = 2, 3, (0, 1, 4)
NOWHERE = 2**30


@dataclass(frozen=True)
class Galaxy:
    """Tables in the Auriga files' order: kpc from the centre in box axes, peculiar km/s and Msun."""

    halo: object
    stars: pd.DataFrame  # every PartType4 row, wind too
    dark: pd.DataFrame
    subhalos: pd.DataFrame


def _gather(paths, name):
    parts = []
    for path in sorted(paths):
        with h5py.File(path) as file:
            if name in file:
                parts.append(file[name][:])
    return np.concatenate(parts)


def read_galaxy(root):
    """Write the Auriga halo under `root` and read it back in physical units."""
    halo = write_halo(root, scale_factor=A)
    snapshot, catalogue = (list(halo.folder.glob(f"{name}_127/*.hdf5")) for name in ("snapdir", "groups"))
    places = _gather(catalogue, "Subhalo/SubhaloPos").astype(float)
    owner, lengths = (_gather(catalogue, f"Subhalo/Subhalo{name}") for name in ("GrNr", "LenType"))
    rank = np.arange(len(owner)) - _gather(catalogue, "Group/GroupFirstSub")[owner]

    def kpc(mpc):
        return ((mpc - places[0] + BOX / 2000) % (BOX / 1000) - BOX / 2000) * 1000 * A / HUBBLE

    def field(name, kind=STARS):
        return _gather(snapshot, f"PartType{kind}/{name}").astype(float)

    def particles(kind):
        phase = np.hstack([kpc(field("Coordinates", kind)), field("Velocities", kind) * np.sqrt(A)])
        labels = []
        for group, total in enumerate(_gather(catalogue, "Group/GroupLenType")[:, kind]):
            ranks = np.repeat(rank[owner == group], lengths[owner == group, kind])
            labels += [(group, k) for k in ranks] + [(group, -1)] * (total - len(ranks))
        labels += [(-1, -1)] * (len(phase) - len(labels))
        table = pd.DataFrame(phase, columns=POSITION + VELOCITY)
        table[["group", "subhalo"]] = np.array(labels, np.int64)
        return table.assign(id=field("ParticleIDs", kind).astype(np.int64))

    stars = particles(STARS).assign(
        mass=field("Masses") * 1e10 / HUBBLE,
        potential=field("Potential") / A,
        birth=field("GFM_StellarFormationTime"),
        **dict(zip(ELEMENTS, field("GFM_Metals").T, strict=True)),
    )
    stars["accreted"] = pd.Series(halo.accreted, halo.id).reindex(stars.id, fill_value=-1).to_numpy()
    stars["stored"] = stars.id.isin(halo.id[halo.in_store])
    with h5py.File(snapshot[0]) as file:
        dark = particles(DARK).assign(mass=file["Header"].attrs["MassTable"][DARK] * 1e10 / HUBBLE)
    motion = _gather(catalogue, "Subhalo/SubhaloVel")
    subhalos = pd.DataFrame(np.hstack([kpc(places), motion]), columns=POSITION + VELOCITY).assign(
        group=owner,
        subhalo=rank,
        r200=_gather(catalogue, "Group/Group_R_Crit200")[owner].astype(float) * 1000 * A / HUBBLE,
    )
    return Galaxy(halo, stars, dark, subhalos)


def coordinates(table):
    """Comoving kpc/h, inside the box."""
    return (CENTRE + table[POSITION].to_numpy() * HUBBLE / A) % BOX


def _single(values):
    return np.asarray(values, np.float32)


def _mass(table):
    return _single(table.mass * HUBBLE / 1e10)


def _by_type(dark, stars):
    return np.array([0, dark, 0, 0, stars, 0])


def _common(table):
    return {
        "Coordinates": coordinates(table),
        "Velocities": _single(table[VELOCITY] / np.sqrt(A)),
        "ParticleIDs": table.id.to_numpy(np.uint64),
    }


def _header(dark, stars, files=1, dark_mass=0.0):
    return {
        "Time": A,
        "Redshift": 1 / A - 1,
        "BoxSize": BOX,
        "HubbleParam": HUBBLE,
        "Omega0": OMEGA_M,
        "OmegaLambda": 1 - OMEGA_M,
        "MassTable": _by_type(dark_mass * HUBBLE / 1e10, 0.0),
        "NumFilesPerSnapshot": np.int32(files),
        "NumPart_ThisFile": _by_type(len(dark), len(stars)).astype(np.int32),
        "NumPart_Total": _by_type(len(dark), len(stars)).astype(np.uint32),
        "NumPart_Total_HighWord": np.zeros(6, np.uint32),
    }


def _units(length):
    return {"UnitLength_in_cm": length, "UnitMass_in_g": MASS_IN_G, "UnitVelocity_in_cm_per_s": 1e5}


def _write(path, datasets, **attributes):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update({name: values for name, values in datasets.items() if len(values)})
        for name, values in attributes.items():
            file.require_group(name).attrs.update(values)
    return path


def _write_particles(path, header, dark, stars, cuts=None, scalings=None, **attributes):
    """One snapshot file. `cuts` holds its first and last rows by type, `scalings` attributes by field."""
    first, last = (0 * header["NumPart_Total"], header["NumPart_Total"]) if cuts is None else cuts
    datasets = {
        f"PartType{kind}/{name}": values[first[kind] : last[kind]]
        for kind, fields in ((DARK, dark), (STARS, stars))
        for name, values in fields.items()
    }
    _write(path, datasets, Header=header | {"NumPart_ThisFile": np.int32(last - first)}, **attributes)
    with h5py.File(path, "r+") as file:
        for name in datasets:
            if scalings and name in file:
                file[name].attrs.update(scalings(name.split("/")[-1]))
    return path


def _tng_scalings(name):
    known = {
        "Coordinates": (1.0, -1.0, KPC_IN_CM),
        "Velocities": (0.5, 0.0, 1e5),
        "Masses": (0.0, -1.0, MASS_IN_G),
        "Potential": (-1.0, 0.0, 1e10),
    }
    return dict(zip(("a_scaling", "h_scaling", "to_cgs"), known[name], strict=True)) if name in known else {}


def _tng_stars(stars):
    return _common(stars) | {
        "Masses": _mass(stars),
        "GFM_InitialMass": 1.6 * _mass(stars),
        "Potential": _single(stars.potential * A),
        "GFM_StellarFormationTime": _single(stars.birth),
        "GFM_Metals": _single(stars[ELEMENTS].assign(remainder=1e-10)),
        "GFM_Metallicity": _single(stars[ELEMENTS[2:]].sum(axis=1)),
    }


def _tng_order(table):
    """Group 0 is a distant twin without satellites, 1 the neighbour, and 2 our halo."""
    ours = table[table.group == 0]
    twin = ours[ours.subhalo <= 0].assign(x=lambda rows: rows.x + 20_000 * A / HUBBLE)
    if "id" in twin:
        twin = twin.assign(id=twin.id + 10**6)
    if "accreted" in twin:
        twin = twin.assign(mass=2 * twin.mass, accreted=0)
    parts = [twin, table[table.group == 1], ours.assign(group=TNG_GROUP), table[table.group < 0]]
    return pd.concat(parts, ignore_index=True)


def write_tng_box(root, galaxy):
    stars, dark, subhalos = (_tng_order(table) for table in (galaxy.stars, galaxy.dark, galaxy.subhalos))

    def count(query):
        return _by_type(len(dark.query(query)), len(stars.query(query)))

    pairs = zip(subhalos.group, subhalos.subhalo, strict=True)
    lengths = np.array([count(f"group == {group} and subhalo == {rank}") for group, rank in pairs])
    group_lengths = np.array([count(f"group == {group}") for group in range(3)])
    starts = np.cumsum(group_lengths, axis=0) - group_lengths
    owner, centrals = subhalos.group.to_numpy(), np.flatnonzero(subhalos.subhalo == 0)
    before = np.cumsum(lengths, axis=0) - lengths

    # Our halo begins inside file 2 and ends inside file 3.
    start, size, margin = starts[TNG_GROUP], group_lengths[TNG_GROUP], _by_type(7, 7)
    total = _by_type(len(dark), len(stars))
    cuts = np.array([0 * start, start // 2, start - margin, start + size // 3, start + size + margin, total])
    header = _header(dark, stars, 5, dark.mass[0]) | _units(KPC_IN_CM)
    for k in range(5):
        path = root / "output" / "snapdir_084" / f"snap_084.{k}.hdf5"
        _write_particles(path, header, _common(dark), _tng_stars(stars), cuts[k : k + 2], _tng_scalings)

    real = stars[stars.birth > 0].groupby(["group", "subhalo"]).mass.sum()
    stellar = real.reindex(pd.MultiIndex.from_frame(subhalos[["group", "subhalo"]]), fill_value=0)
    masses = np.outer(stellar, _by_type(0, 1)) + lengths * _by_type(dark.mass[0], 0)
    groups = {
        "GroupPos": _single(coordinates(subhalos))[centrals],
        "GroupVel": _single(subhalos[VELOCITY] * A)[centrals],
        "Group_R_Crit200": _single(subhalos.r200 * HUBBLE / A)[centrals],
        "Group_M_Crit200": _single([160.0, 2.7, 81.0]),
        "GroupLenType": np.int32(group_lengths),
        "GroupNsubs": np.int32(np.bincount(owner)),
        "GroupFirstSub": np.int32(centrals),
    }
    members = {
        "SubhaloPos": _single(coordinates(subhalos)),
        "SubhaloVel": _single(subhalos[VELOCITY]),
        "SubhaloLenType": np.int32(lengths),
        "SubhaloMassType": _single(masses * HUBBLE / 1e10),
        "SubhaloGrNr": np.int32(owner),
        "SubhaloFlag": np.ones(len(owner), bool),
    }
    # Our subhalos straddle two files, and the last two files are empty.
    group_cuts, member_cuts = [0, 1, 3, 3, 3, 3], [0, 2, 5, *[len(owner)] * 3]
    tables = (("Group", "Ngroups", groups, group_cuts), ("Subhalo", "Nsubgroups", members, member_cuts))
    for k in range(5):
        datasets, counts = {}, {name: header[name] for name in list(header)[:6]} | {"NumFiles": 5}
        for table, label, fields, edges in tables:
            datasets |= {f"{table}/{name}": rows[edges[k] : edges[k + 1]] for name, rows in fields.items()}
            counts |= {f"{label}_ThisFile": edges[k + 1] - edges[k], f"{label}_Total": edges[-1]}
        path = root / "output" / "groups_084" / f"fof_subhalo_tab_084.{k}.hdf5"
        _write(path, datasets, Header=counts, Group={}, Subhalo={})

    offsets = {
        "Group/SnapByType": starts,
        "Subhalo/SnapByType": starts[owner] + before - before[centrals[owner]],
        "FileOffsets/SnapByType": cuts[:-1],
        "FileOffsets/Group": np.array(group_cuts[:-1]),
        "FileOffsets/Subhalo": np.array(member_cuts[:-1]),
    }
    _write(root / "postprocessing" / "offsets" / "offsets_084.hdf5", offsets)
    # A star is in situ if born in the subhalo that holds it now, as every satellite's stars are here.
    loose, native = (stars.subhalo < 0) | (stars.birth <= 0), (stars.subhalo > 0) | (stars.accreted != 1)
    assembly = {
        "ParticleID": stars.id.to_numpy(np.uint64),
        "InSitu": np.int8(np.where(loose, -1, native)),
        "SubfindID": np.int32(np.where(stars.subhalo < 0, -1, centrals[stars.group] + stars.subhalo)),
    }
    _write(root / "postprocessing" / "StellarAssembly" / "stars_084.hdf5", assembly)
    return root


def write_tng_cutout(path, galaxy):
    stars, dark = (table[table.group == 0] for table in (galaxy.stars, galaxy.dark))
    header = _header(dark, stars, 1, dark.mass[0]) | _units(KPC_IN_CM)
    del header["NumPart_Total_HighWord"]
    header |= {"CutoutID": TNG_GROUP, "CutoutType": "halo", "SimulationName": "L68TNG", "SnapshotNumber": 84}
    return _write_particles(path, header, _common(dark), _tng_stars(stars), scalings=_tng_scalings)


def fire_stars(galaxy):
    """The stars, with ids that come in threes and a birth distance that agrees with the truth at 30 kpc."""
    stars = galaxy.stars[galaxy.stars.birth > 0]
    rng, row = np.random.default_rng(1), np.arange(len(stars))
    near, far = rng.uniform(1, 29, len(row)), rng.uniform(31, 200, len(row))
    return stars.assign(
        id=3_000_000_000 + rng.permutation(len(row))[row // 3],  # too large for a signed 32-bit integer
        child=row % 3 == 2,
        generation=row % 3 > 0,
        distance=np.select([stars.accreted == 0, stars.accreted == 1], [near, far], np.nan),
    )


def write_fire(root, galaxy, *, old=False):
    """Three files in a snapdir, or with `old` one file that has the earlier names for the densities."""
    stars, dark, files = fire_stars(galaxy), galaxy.dark, 1 if old else 3
    header = _header(dark, stars, files) | {"Flag_Metals": np.int32(17)}
    if not old:
        header["Omega_Matter"], header["Omega_Lambda"] = header.pop("Omega0"), header.pop("OmegaLambda")
    total, tracers = stars[ELEMENTS[2:]].sum(axis=1), np.full((len(stars), 6), 3e-7)
    metals = [total, stars[ELEMENTS[1:-1]], 0.03 * total, 0.004 * total, stars.Iron, tracers]
    fields = _common(stars) | {
        "ParticleIDs": stars.id.to_numpy(np.uint32),
        "ParticleChildIDsNumber": stars.child.to_numpy(np.uint32),
        "ParticleIDGenerationNumber": stars.generation.to_numpy(np.uint32),
        "Masses": _mass(stars),
        "Potential": _single(stars.potential * A),
        "StellarFormationTime": _single(stars.birth),
        "Metallicity": _single(np.column_stack(metals)),
    }
    dark_fields = _common(dark) | {"Masses": _mass(dark), "ParticleIDs": dark.id.to_numpy(np.uint32)}
    cuts = np.outer(np.arange(files + 1), _by_type(len(dark), len(stars))) // files
    for k in range(files):
        name = "snapshot_600.hdf5" if old else f"snapdir_600/snapshot_600.{k}.hdf5"
        _write_particles(root / "output" / name, header, dark_fields, fields, cuts[k : k + 2])

    hosts = galaxy.subhalos[galaxy.subhalos.subhalo == 0]
    drift = np.arange(600, -1, -1)[:, None, None] * [-3.0, 2.0, 1.0]
    direction = np.random.default_rng(2).normal(size=(len(stars), 3))
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    track = {
        "host.position": coordinates(hosts) / HUBBLE + drift,  # comoving kpc, without h
        "host.velocity": hosts[VELOCITY].to_numpy() + drift / 10,
        "star.id": fields["ParticleIDs"],
        "star.form.host.distance": _single(direction * stars.distance.to_numpy()[:, None]),
    }
    _write(root / "track" / "host_coordinates.hdf5", track)
    return root


def _eagle_scalings(name):
    known = {"Coordinates": (1, -1, 1000 * KPC_IN_CM), "Velocity": (0.5, 0, 1e5), "Mass": (0, -1, MASS_IN_G)}
    a, h, cgs = known.get(name, (0, 0, 1.0))
    return {"aexp-scale-exponent": _single(a), "h-scale-exponent": _single(h), "CGSConversionFactor": cgs}


def write_eagle(path, galaxy):
    """One file. Smoothing doubles iron, triples magnesium and takes 2% from hydrogen."""
    stars, dark = galaxy.stars[galaxy.stars.birth > 0], galaxy.dark

    def common(table):
        fields = _common(table)
        fields["Velocity"] = fields.pop("Velocities")
        return fields | {
            "Coordinates": fields["Coordinates"] / 1000,
            "GroupNumber": np.int32(np.where(table.group < 0, NOWHERE, table.group + 1)),
            "SubGroupNumber": np.int32(np.where(table.subhalo < 0, NOWHERE, table.subhalo)),
        }

    fields = common(stars) | {"Mass": _mass(stars), "StellarFormationTime": _single(stars.birth)}
    for name in ELEMENTS:
        factor = {"Iron": 2, "Magnesium": 3, "Hydrogen": 0.98}.get(name, 1)
        fields[f"ElementAbundance/{name}"] = _single(stars[name])
        fields[f"SmoothedElementAbundance/{name}"] = _single(factor * stars[name])
    header = _header(dark, stars, 1, dark.mass[0]) | {"BoxSize": BOX / 1000, "ExpansionFactor": A}
    units = _units(1000 * KPC_IN_CM)
    return _write_particles(path, header, common(dark), fields, scalings=_eagle_scalings, Units=units)


def author_table(galaxy):
    """The 22 columns for the stars within R200. X, Y and Z keep the box's axes, so Z is not the height."""
    stars, halo = galaxy.stars[galaxy.stars.stored].reset_index(drop=True), galaxy.halo
    rows = np.searchsorted(halo.id, stars.id)
    position, velocity = halo.position[rows], halo.velocity[rows]
    table = stars[[*POSITION, "mass"]].set_axis(["X", "Y", "Z", "M"], axis=1)
    return table.assign(
        R=halo.radius[rows],
        **stars[ELEMENTS],
        epsJ=np.where(table.index % 500 == 7, np.nan, halo.circularity[rows]),
        tform=halo.age[rows],
        z=halo.height[rows],
        Vr=(position * velocity).sum(axis=1) / halo.radius[rows],
        BE=stars.potential + (velocity**2).sum(axis=1) / 2,
        Lz=np.cross(position, velocity)[:, 2],
        pkmassid=halo.source[rows].astype(float),
        acc_label=np.where(stars.accreted < 0, np.nan, stars.accreted),
    )


def write_table(path, table, parts=12):
    """A `.TRAINING` or `.tot_dat` file, or for any other name a folder of numbered parts."""
    if path.suffix in (".TRAINING", ".tot_dat"):
        np.savetxt(path, table, fmt="%.9g", delimiter="," if path.suffix == ".TRAINING" else " ")
        return path
    path.mkdir()
    for k, rows in enumerate(np.array_split(table.to_numpy(), parts)):
        write_table(path / f"{k}.tot_dat", rows)
    return path
