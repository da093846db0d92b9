"""Ingest as a careful user would script it, all in memory. Run as `python in_memory.py h5py|pynbody HALO`.

Each reads an Auriga halo, joins truth, aligns the disc, and finds circularity and the network's four inputs.
Neither writes anything, or imports gann_dist.
"""

import sys
from pathlib import Path

import h5py
import numpy as np

FIELDS = (
    "ParticleIDs",
    "Coordinates",
    "Velocities",
    "Masses",
    "Potential",
    "GFM_StellarFormationTime",
    "GFM_Metals",
)


def read(paths, group, names):
    """Straight into one array a field."""
    files = [file[group] for file in map(h5py.File, paths) if len(file.get(group, ()))]
    edges, found = np.cumsum([0, *(len(each[names[0]]) for each in files)]), []
    for name in names:
        values = np.empty((edges[-1], *files[0][name].shape[1:]), files[0][name].dtype)
        for each, start, stop in zip(files, edges, edges[1:], strict=False):
            if stop > start:
                each[name].read_direct(values[start:stop])
        found.append(values)
    return found


def numbered(halo, pattern):
    return sorted(halo.glob(pattern), key=lambda path: (len(path.name), path.name))


def with_h5py(halo, header, centre, r200):
    ids, position, velocity, mass, potential, born, metals = read(
        numbered(halo, "snapdir_*/*.hdf5"), "PartType4", FIELDS
    )
    a, h = np.float32(header["Time"]), np.float32(header["HubbleParam"])
    position -= centre
    position *= 1000 * a / h
    radius = np.sqrt(np.einsum("ij,ij->i", position, position))
    kept = np.flatnonzero((born > 0) & (radius < r200))
    ids, position, velocity, mass, potential, born, metals, radius = (
        values.take(kept, axis=0)
        for values in (ids, position, velocity, mass, potential, born, metals, radius)
    )
    inner = np.flatnonzero(radius < 0.1 * r200)
    weight = mass[inner].astype(np.float64)
    velocity -= (weight @ velocity.take(inner, axis=0) / weight.sum()).astype(np.float32)
    velocity *= np.sqrt(a)
    spin = weight @ np.cross(position.take(inner, axis=0), velocity.take(inner, axis=0))
    z = spin / np.linalg.norm(spin)
    x = np.cross(z, [1, 0, 0]) / np.linalg.norm(np.cross(z, [1, 0, 0]))
    axes = np.array([x, np.cross(z, x), z], np.float32)
    return ids, position @ axes.T, velocity @ axes.T, potential / a, born, metals


def with_pynbody(halo, header, centre, r200):
    import pynbody

    stars = pynbody.load(str(numbered(halo, "snapdir_*/*.hdf5")[0]).removesuffix(".0.hdf5")).s
    a, h = header["Time"], header["HubbleParam"]
    stars["pos"] -= centre
    stars = stars[(np.asarray(stars["aform"]) > 0) & (np.asarray(stars["r"]) * (1000 * a / h) < r200)]
    inner = stars[np.asarray(stars["r"]) * (1000 * a / h) < 0.1 * r200]
    stars["vel"] -= inner.mean_by_mass("vel")
    stars.ancestor.s.rotate(
        pynbody.analysis.angmom.calc_faceon_matrix(pynbody.analysis.angmom.ang_mom_vec(inner))
    )
    names = ("iord", "pos", "vel", "phi", "aform", "GFM_Metals")
    ids, position, velocity, potential, born, metals = (np.asarray(stars[name]) for name in names)
    return (
        ids,
        position * np.float32(1000 * a / h),
        velocity * np.float32(a**0.5),
        potential / np.float32(a),
        born,
        metals,
    )


def truth(halo, ids):
    """Sorting the stars' ids first makes the searches run through memory in order."""
    lists = sorted(halo.glob("lists/*/*/*.hdf5"))
    (in_situ,), (ex_situ, sources) = (
        read(lists, "Insitu", ["ParticleIDs"]),
        read(lists, "Exsitu", ["ParticleIDs", "PeakMassIndex"]),
    )
    in_situ.sort()
    by_id, order = np.argsort(ex_situ), np.argsort(ids)
    ex_situ, sources, ordered = ex_situ[by_id], sources[by_id], ids[order]
    place = np.searchsorted(ex_situ, ordered).clip(max=len(ex_situ) - 1)
    is_accreted = ex_situ[place] == ordered
    is_in_situ = in_situ[np.searchsorted(in_situ, ordered).clip(max=len(in_situ) - 1)] == ordered
    accreted, source = np.empty(len(ids), np.int8), np.empty(len(ids), np.int32)
    accreted[order] = is_accreted.view(np.int8) - (~is_accreted & ~is_in_situ)
    source[order] = np.where(is_accreted, sources[place], -1)
    return accreted, source


def circularity(position, velocity, potential):
    """Against the greatest Lz in each of 2,000 bins of energy, which needs no sort."""
    energy = np.einsum("ij,ij->i", velocity, velocity) / 2 + potential
    lz = position[:, 0] * velocity[:, 1] - position[:, 1] * velocity[:, 0]
    shell, greatest = (
        ((energy - energy.min()) * (1999 / np.ptp(energy))).astype(np.intp),
        np.zeros(2000, np.float32),
    )
    np.maximum.at(greatest, shell, np.abs(lz))
    return lz / np.maximum.accumulate(greatest)[shell]


def features(header, born, metals):
    def time(a):
        vacuum = np.float32(1 - header["Omega0"])
        scale = np.float32(2 * 9.778 / (3 * header["HubbleParam"] * vacuum**0.5))
        return scale * np.arcsinh(np.sqrt(vacuum / (1 - vacuum)) * a * np.sqrt(a))

    solar = np.float32([1, 16 * 10**-3.31, 24 * 10**-4.4, 28 * 10**-4.49, 56 * 10**-4.5])
    h, o, mg, si, fe = (metals[:, column] / unit for column, unit in zip((0, 4, 6, 7, 8), solar, strict=True))
    with np.errstate(all="ignore"):
        return h, fe / h, time(np.float32(header["Time"])) - time(born), (o + mg + si) / (3 * fe)


def main(library, halo):
    header = dict(h5py.File(numbered(halo, "snapdir_*/*.hdf5")[0])["Header"].attrs)
    catalogue = numbered(halo, "groups_*/*.hdf5")
    (centres,), (radii,) = (
        read(catalogue, "Subhalo", ["SubhaloPos"]),
        read(catalogue, "Group", ["Group_R_Crit200"]),
    )
    r200 = radii[0] * 1000 * header["Time"] / header["HubbleParam"]
    aligned = {"h5py": with_h5py, "pynbody": with_pynbody}[library](halo, header, centres[0], r200)
    ids, position, velocity, potential, born, metals = aligned
    found = circularity(position, velocity, potential), truth(halo, ids)[0], *features(header, born, metals)
    print(len(ids), *(f"{np.nanmean(values[::97]):.3f}" for values in found))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
