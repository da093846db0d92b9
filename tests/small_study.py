"""Both analyses in one small study, and the means to tell that two runs of it agree."""

import io
from contextlib import ExitStack, contextmanager

from commands import started, wait_for
from made_up_spectra import library

import gann_dist
from gann_dist.runtime.files import locate
from gann_dist.runtime.storage import objects_under

STUDY = """
[inputs]
library = "library.fits"

[stage.halo]
command = "stars mock"
stars = 30000

[stage.stars]
command = "stars ingest"
source = "@halo"
block_size = 8192

[stage.gann]
command = "accreted run"
stores = "@stars"
seeds = 2
epochs = 2

[stage.spectra]
command = "spectra ingest"
files = "@library"

[stage.cv]
command = "spectra cv"
store = "@spectra"
trees = 30
folds = 3

[stage.model]
command = "spectra train"
store = "@spectra"
model = "network"
networks = 2
epochs = 2
folds = 2

[stage.estimates]
command = "spectra predict"
model = "@model"
store = "@spectra"
"""


def write_study(folder, cluster=""):
    folder, table = locate(folder), io.BytesIO()
    library(600, 30).write(table, format="fits")
    (folder / "library.fits").write_bytes(table.getvalue())
    (folder / "study.toml").write_text(f'out = "study"\n{STUDY}\n[cluster]\n{cluster}')
    return folder / "study.toml"


def files_of(folder):
    folder = locate(folder)
    return {name.removeprefix(f"{folder.path}/"): name for name in objects_under(folder)}


def contents(folder):
    """Every file's bytes, but for the ledger's and the two kinds that say when they were written.

    Paths within them count from the folder. Drafts, scratch files and locks are kept, so as to be noticed.
    """
    folder = locate(folder)
    found = {}
    for name, path in files_of(folder).items():
        in_ledger = "_gann/" in name and not ("/scratch/" in name or name.endswith("-partial"))
        dated = in_ledger or name.endswith((".html", "settings.json"))
        found[name] = None if dated else folder.fs.cat_file(path).replace(str(folder).encode(), b"")
    return found


def differences(ours, theirs):
    return sorted(name for name in ours | theirs if ours.get(name, 0) != theirs.get(name, 0))


def receipts(folder):
    """A receipt holds the time and duration of its piece, so one that was redone has other bytes."""
    found = {}
    for name, path in files_of(folder).items():
        if "_gann/pieces/" in name and name.endswith(".json"):
            try:
                found[name] = locate(folder).fs.cat_file(path)
            except FileNotFoundError:  # scratch that has just been tidied away
                continue
    return found


@contextmanager
def own_cluster(folder, workers=2):
    """As the docs start one, on loopback. Gives the scheduler's file and the two processes.

    DASK_CONFIG must already name `folder/dask.yaml`.
    """
    file = folder / "scheduler.json"
    file.unlink(missing_ok=True)
    if not (folder / "dask.yaml").exists():
        gann_dist.write_credentials(folder / "dask.yaml")
    shared = ["--scheduler-file", file, "--protocol=tls", "--host=127.0.0.1", "--no-dashboard"]
    with ExitStack() as stack:

        def start(*arguments):
            return stack.enter_context(started(*arguments, *shared, program=["-m", "dask"], temporary=folder))

        scheduler = start("scheduler", "--port=0", "--dashboard-address=127.0.0.1:0")
        closed = "--worker-class=gann_dist.runtime.closed.ClosedWorker"
        nannies = start("worker", f"--nworkers={workers}", "--nthreads=1", "--memory-limit=0", closed)
        wait_for(lambda: file.exists() and file.stat().st_size, scheduler)
        yield file, scheduler, nannies
