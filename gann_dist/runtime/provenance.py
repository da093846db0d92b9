"""What wrote a result, and when. Only named fields are kept, so no credential can slip in."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import xxhash

from gann_dist.version import __version__

_LIBRARIES = (
    "dask",
    "zarr",
    "numpy",
    "keras",
    "tensorflow",
    "tensorflow-cpu",
    "scikit-learn",
    "astropy",
    "h5py",
)


def stamp() -> dict[str, str]:
    return {"gann_dist": __version__, "written": datetime.now(UTC).isoformat(timespec="seconds")}


def environment() -> dict[str, Any]:
    return stamp() | {"python": platform.python_version(), "machine": platform.machine()} | _versions()


@cache
def _versions() -> dict[str, str]:
    return {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}


@cache
def source_digest() -> str:
    """Tells two installations apart, though both are called by one version number."""
    digest = xxhash.xxh3_64()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
