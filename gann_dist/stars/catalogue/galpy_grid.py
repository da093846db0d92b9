"""Evaluate one of galpy's Milky Ways. Run as a script, to keep galpy out of the caller's process.

Importing galpy writes ~/.galpyrc, asks the network for a newer version and replaces
`warnings.showwarning`. Its settings are read once, so ours would also displace those of a user's notebook.
"""

import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

FAR = 1e12  # kpc


def import_galpy() -> Any:
    """`galpy.potential`. A .galpyrc in the working directory is the only way to configure the import."""
    with TemporaryDirectory() as folder, chdir(folder):
        Path(".galpyrc").write_text("[version-check]\ndo-check = False\n")
        return import_module("galpy.potential")


def evaluate(name: str, nodes: np.ndarray) -> np.ndarray:
    """km2/s2 at every pair of R and z among `nodes` (kpc), shape (R, z), with zero at infinity."""
    galpy = import_galpy()
    model = getattr(galpy.mwpotentials, name)
    scales = import_module("galpy.util.conversion").get_physical(model)  # its defaults are MWPotential2014's

    def level(from_axis: Any, height: Any) -> Any:
        natural = from_axis / scales["ro"], height / scales["ro"]
        return galpy.evaluatePotentials(model, *natural, use_physical=False) * scales["vo"] ** 2

    from_axis, height = np.meshgrid(np.maximum(nodes, 1e-6), nodes, indexing="ij")
    # Not every galpy model vanishes at infinity.
    return level(from_axis.ravel(), height.ravel()).reshape(height.shape) - level(FAR, 0.0)


if __name__ == "__main__":
    # galpy imports these if it can. They are slow to load, and some make folders in the user's home.
    # astropy must stay: without it galpy rounds G, which changes McMillan17.
    unused: dict[str, Any] = dict.fromkeys(("astroquery", "numba", "pynbody"))
    sys.modules.update(unused)
    np.save(sys.argv[2], evaluate(sys.argv[1], np.load(sys.argv[2])))
