"""Ingesting a bulk file of continuous XP spectra on one core."""

import gzip
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from distributed import Client
from isal import isal_zlib

from benchmarks.harness import apart, one_core, seconds, show
from gann_dist.runtime.local import local_cluster
from gann_dist.spectra.instrument import BANDS, band_sizes, solution_releases
from gann_dist.workflows.spectra_ingest import ingest_spectra

POOL_ROWS = 512
ROWS = 65_536  # the archive's average file
PEER_ROWS = 4096
FIELDS = {
    "basis_function_id": "int16",
    "degrees_of_freedom": "int16",
    "n_parameters": "int16",
    "n_measurements": "int16",
    "n_rejected_measurements": "int16",
    "standard_deviation": "float32",
    "chi_squared": "float32",
    "coefficients": "string, subtype: 'float64[null]'",
    "coefficient_errors": "string, subtype: 'float32[null]'",
    "coefficient_correlations": "string, subtype: 'float32[null]'",
    "n_relevant_bases": "int16",
    "relative_shrinking": "float32",
}


def bulk(folder: Path, **_: int) -> None:
    header, pool = _made_up(np.random.default_rng(0))
    few, quarter, whole = (_write(folder, header, pool, rows) for rows in (PEER_ROWS, ROWS // 4, ROWS))
    print(
        f"Ingesting a made-up bulk file: {ROWS:,} rows, {whole.stat().st_size / 1e9:.2f} GB packed, one core"
    )
    with one_core():
        with local_cluster(1) as cluster, Client(cluster) as client:
            ingest_spectra(few, folder / "warm.zarr")
            (worker,) = client.run(_process_id).values()
            small = _ingest(quarter, folder / "quarter.zarr", worker)[1]
            # By turns, so that a change in the machine's load falls on both.
            turns = [
                (*_ingest(whole, folder / f"whole-{turn}.zarr", worker), seconds(_inflate, whole))
                for turn in range(2)
            ]
        theirs = PEER_ROWS / apart(_gaiaxpy_seconds, few)
    times, peaks, inflations = zip(*turns, strict=True)
    ours, limit, large = ROWS / min(times), ROWS / min(inflations), max(peaks)
    show("gann: the whole ingest, on a warm worker", f"{ours:,.0f} rows/s")
    show("isal's inflation alone", f"{limit:,.0f} rows/s, {ours / limit:.0%}", "70%", ours >= 0.7 * limit)
    figure = f"{theirs:,.0f} rows/s, {ours / theirs:.1f}x"
    show(f"GaiaXPy's reader, on {PEER_ROWS:,} rows", figure, "10x", ours >= 10 * theirs)
    figure = f"{small / 1e6:,.0f} MB, {large / 1e6:,.0f} MB"
    show(f"worker's peak at {ROWS // 4:,} and {ROWS:,} rows", figure, "within 25%", large <= 1.25 * small)
    for path in (few, quarter, whole):
        path.unlink()


def _made_up(rng: np.random.Generator) -> tuple[bytes, bytes]:
    """A packed header, and packed rows that have as many digits as the archive's."""
    columns = {"source_id": "int64", "solution_id": "int64"}
    columns |= {f"{band}_{name}": kind for band in BANDS for name, kind in FIELDS.items()}
    lines = ["# %ECSV 1.0", "# ---", "# delimiter: ','", "# datatype:"]
    lines += [f"# - {{name: {name}, datatype: {kind}}}" for name, kind in columns.items()]
    header = "\n".join([*lines, ",".join(columns), ""])
    solution = next(each for each, release in solution_releases().items() if release == "DR3")
    rows = []
    for star in np.sort(rng.integers(2**25, 2**47, POOL_ROWS)) * 128:
        cells = [star, solution]
        for basis, size in zip((56, 57), band_sizes()["DR3"], strict=True):
            brightness, samples = 10 ** rng.uniform(2, 4), rng.integers(900, 4000)
            errors = np.sqrt(brightness) / 20 * rng.uniform(0.3, 1, size)
            coefficients = rng.normal(0, errors) + brightness * (-0.3) ** np.arange(size)
            correlations = np.clip(rng.laplace(0, 0.08, size * (size - 1) // 2), -0.9, 0.9)
            cells += [basis, samples - size, size, samples, rng.integers(20)]
            cells += [np.float32(rng.uniform(1, 1.2)), np.float32(samples * rng.uniform(1, 1.2))]
            cells += [_array(coefficients), _array(np.float32(errors)), _array(np.float32(correlations))]
            cells += [rng.integers(2, size), np.float32(rng.uniform(0.9, 1))]
        rows.append(",".join(map(str, cells)) + "\n")
    return gzip.compress(header.encode()), gzip.compress("".join(rows).encode(), 6)


def _array(values: np.ndarray) -> str:
    return f'"[{",".join(map(str, values))}]"'


def _write(folder: Path, header: bytes, pool: bytes, rows: int) -> Path:
    """Gzip looks back 32 kB, less than a row, so repeating rows makes none easier to unpack."""
    path = folder / f"XpContinuousMeanSpectrum_{rows}.csv.gz"
    with path.open("wb") as file:
        file.writelines([header, *[pool] * (rows // POOL_ROWS)])
    return path


def _process_id() -> int:
    return psutil.Process().pid


def _ingest(path: Path, out: Path, worker: int) -> tuple[float, int]:
    """The seconds that it takes, and the most memory that the worker holds meanwhile."""
    process, done, held = psutil.Process(worker), threading.Event(), []

    def watch() -> None:
        while not done.wait(0.05):
            held.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        taken = seconds(ingest_spectra, path, out)
    finally:
        done.set()
        watcher.join()
    return taken, max(held)


def _inflate(path: Path) -> None:
    """The quickest way that we know: straight into one buffer, which `igzip.open` cannot do."""
    buffer = bytearray(1 << 20)
    with path.open("rb") as file:
        reader = isal_zlib._GzipReader(file, 1 << 17)
        while reader.readinto(buffer):
            pass


def _gaiaxpy_seconds(path: Path) -> float:
    """The reading with which its `calibrate` begins, without the calibration."""
    from gaiaxpy import calibrate
    from gaiaxpy.input_reader.input_reader import InputReader

    start = time.perf_counter()
    InputReader(path, calibrate, truncation=False, input_correction=True, disable_info=True).read()
    return time.perf_counter() - start
