"""`gann credentials`."""

from pathlib import Path

from gann_dist.errors import GannError
from gann_dist.runtime.files import PathLike, is_local, locate
from gann_dist.workflows.outcome import Outcome


def write_credentials(file: PathLike) -> Outcome:
    """Write a private Dask configuration with new TLS keys, for a cluster that you start yourself.

    Give it to the scheduler, the workers and gann, as `DASK_CONFIG=FILE`.
    """
    from distributed import Security

    from gann_dist.runtime.closed import write_configuration

    path = locate(file)
    # Dask passes over a file of any other name in a folder of configuration.
    if not is_local(path) or path.suffix not in (".yaml", ".yml"):
        raise GannError(f"{path}: give a local file that ends in .yaml")
    try:
        write_configuration(Path(path.path), Security.temporary())
    except FileExistsError:
        raise GannError(f"{path} exists, and a cluster may be using it; remove it, or name another") from None
    return Outcome(path, [f"{path}: keep it private, and give each process DASK_CONFIG={path}"])
