"""Whole commands on large mocks, timed from outside on all the cores."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from benchmarks.harness import show

SCRIPT = Path(__file__).with_name("in_memory.py")


# A child starts with its parent's peak as its own, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""


def timed(*command) -> tuple[float, float]:
    """Seconds, and the peak memory in GB of its largest process."""
    os.sync()  # or it would pay for writing back the last command's files
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, sys.executable, *map(str, command)])
    seconds, memory = map(float, printed.split())
    return seconds, memory


def gann(*arguments) -> tuple[float, float]:
    return timed("-m", "gann_dist", *arguments)


def _ingest(halo: Path) -> tuple[float, float]:
    shutil.rmtree(halo.with_suffix(".zarr"), ignore_errors=True)
    return gann("stars", "ingest", halo, "--out", halo.with_suffix(".zarr"))


def ingest(folder: Path, stars: int, seeds: int, seed: int) -> None:
    print(f"Ingesting a mock of {20 * stars:,} stars: the median of 3 turns each")
    for name, size in (("tiny", 5000), ("halo", 20 * stars)):
        gann("stars", "mock", folder / name, "--stars", size, "--seed", seed)
    rivals = {
        "gann stars ingest": lambda: _ingest(folder / "halo"),
        "its start-up": lambda: _ingest(folder / "tiny"),
    }
    for library in filter(find_spec, ("h5py", "pynbody")):
        rivals[f"a script with {library}"] = lambda library=library: timed(SCRIPT, library, folder / "halo")
    _ingest(folder / "tiny")  # numba compiles once for an installation
    turns = [[run() for run in rivals.values()] for _ in range(3)]
    found = [[median(values) for values in zip(*each, strict=True)] for each in zip(*turns, strict=True)]
    for name, (seconds, memory) in zip(rivals, found, strict=True):
        ratio, judged = seconds / found[0][0], name.endswith("h5py")
        figure = f"{seconds:.1f} s, {memory:.2f} GB" + f", {ratio:.1f}x" * name.startswith("a script")
        show(name, figure, "2x", ratio >= 2 if judged else None)


def scale(folder: Path, stars: int, seeds: int, seed: int) -> None:
    print(f"From snapshot to report, {seeds} seeds")
    totals = []
    for size in (10 * stars, 100 * stars):
        gann("stars", "mock", folder / "halo", "--stars", size, "--seed", seed)
        steps = {"ingest": _ingest(folder / "halo")}
        shutil.rmtree(folder / "halo")
        steps["run"] = gann(
            "accreted", "run", folder / "halo.zarr", "--out", folder / f"run-{size}", "--seeds", seeds
        )
        for name, (seconds, memory) in steps.items():
            show(f"{name}, {size:,} stars", f"{seconds:.0f} s, {memory:.2f} GB", "1.5 GB", memory <= 1.5)
        totals.append(sum(seconds for seconds, _ in steps.values()))
    files = sum(path.is_file() for path in (folder / "halo.zarr").rglob("*"))
    show(
        "ten times the stars take",
        f"{totals[1] / totals[0]:.1f}x the time",
        "12x",
        totals[1] <= 12 * totals[0],
    )
    show("files in the larger store", f"{files:,}", "2,000", files < 2000)
