"""Workers as SLURM jobs, submitted through dask-jobqueue as the work grows, and ended as it shrinks."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import dask
import psutil
from dask.utils import parse_bytes
from distributed import Security, SpecCluster

from gann_dist.errors import HaltError
from gann_dist.runtime.closed import FORGIVING, ClosedWorker, write_configuration
from gann_dist.runtime.local import closed_cluster, interrupts_held
from gann_dist.runtime.progress import say
from gann_dist.runtime.settings import SLURM_WALLTIME, SLURM_WORKER_GB, SLURM_WORKERS, ClusterSettings

IDLE_SECONDS = 60  # long enough to keep a worker from one step of a command to the next
_QUICKEST_POLL, _SLOWEST_POLL, _LONGEST_PAUSE = 2, 30, 300
_STILLBORN_JOBS = 3
_SUBMITTED_AT_ONCE = 50


@dataclass
class _Request:
    job: Any
    arrived: bool = False
    busy_at: float = field(default_factory=time.monotonic)


class Queue:
    """Keeps as many jobs as there are pieces to occupy, and replaces those that end."""

    def __init__(self, cluster: SpecCluster, most_jobs: int, options: dict[str, Any], logs: Path) -> None:
        self.cluster, self.most_jobs, self.options, self.logs = cluster, most_jobs, options, logs
        self.scheduler: Any = cluster.scheduler
        self.requests: dict[str, _Request] = {}
        self.state = ""  # why jobs are waiting
        self._names, self._stillborn = count(), 0
        self._accepted, self._refused_at, self._pause = False, 0.0, _QUICKEST_POLL
        self._polled = self._changed = time.monotonic()

    def tend(self) -> None:
        pieces, workers = self.cluster.sync(self._load)
        wanted, now = min(-(-pieces // self.options["cores"]), self.most_jobs), time.monotonic()
        for name, request in self.requests.items():
            if name in workers and not request.arrived:
                request.arrived, request.busy_at, self._stillborn = True, now, 0
            if any(workers.get(name, {}).values()) or wanted >= len(self.requests):
                request.busy_at = now
        # Seldom, once nothing is changing: many users share the controller.
        pause = min(max((now - self._changed) / 10, _QUICKEST_POLL), _SLOWEST_POLL)
        if (absent := self.requests.keys() - workers.keys()) and now - self._polled > pause:
            self._forget_ended(absent)
        idle = [name for name, request in self.requests.items() if now - request.busy_at > IDLE_SECONDS]
        for name in sorted(idle, key=workers.__contains__)[: max(len(self.requests) - max(wanted, 1), 0)]:
            self.cluster.sync(self._retire, list(workers.get(name, ())))
            self._cancel(name)
        for _ in range(min(wanted - len(self.requests), _SUBMITTED_AT_ONCE)):
            if time.monotonic() - self._refused_at > self._pause:
                self._submit()

    def close(self) -> None:
        with interrupts_held():
            for name in list(self.requests):
                self._cancel(name)

    async def _load(self) -> tuple[int, dict[str, dict[str, int]]]:
        """The pieces that are ready or running, and by job the number at each worker."""
        scheduler, workers = self.scheduler, dict[str, dict[str, int]]()
        for address, worker in scheduler.workers.items():
            workers.setdefault(str(worker.name).split("-")[0], {})[address] = len(worker.processing)
        running = sum(sum(own.values()) for own in workers.values())
        return len(scheduler.queued) + len(scheduler.unrunnable) + running, workers

    async def _retire(self, addresses: list[str]) -> None:
        if addresses:
            await self.scheduler.retire_workers(addresses)

    def _submit(self) -> None:
        from dask_jobqueue.slurm import SLURMJob

        async def start(name: str) -> Any:
            address = self.scheduler.contact_address or self.cluster.scheduler_address
            return await SLURMJob(address, name, **self.options)

        name, self._changed = f"gann{next(self._names)}", time.monotonic()
        try:
            with interrupts_held():  # or a job would be left that nobody knows of
                self.requests[name] = _Request(self.cluster.sync(start, name))
        except RuntimeError as error:
            cause = " ".join(str(error).rpartition("stderr:")[2].replace("sbatch: error:", "").split())
            if not self._accepted:
                raise HaltError(
                    f"SLURM refused the workers' job ({cause}); check --queue, --account, --walltime, "
                    "--cores and --memory"
                ) from None
            # The same job was accepted before, so this is a limit on jobs, or a controller in trouble.
            self.state, self._pause = f"SLURM refuses jobs: {cause}", min(2 * self._pause, _LONGEST_PAUSE)
            if not self._refused_at:
                say(f"SLURM refused a further job ({cause}); it will be asked again")
            self._refused_at = time.monotonic()
        else:
            self._accepted, self._pause = True, _QUICKEST_POLL

    def _cancel(self, name: str) -> None:
        self.cluster.sync(self.requests.pop(name).job.close)

    def _forget_ended(self, absent: set[str]) -> None:
        self._polled = time.monotonic()
        asked = ["squeue", "--noheader", "--all", f"--user={os.getuid()}", "--format=%i %T %r"]
        listing = subprocess.run(asked, capture_output=True, text=True, check=False)
        if listing.returncode:
            return  # a controller that is busy or restarting has lost no job
        queued = dict(line.split(" ", 1) for line in listing.stdout.splitlines())
        for name in absent:
            request = self.requests[name]
            if state := queued.get(request.job.job_id):
                self.state = (
                    f"job {request.job.job_id} is {state.removesuffix(' None').replace(' ', ': ', 1)}"
                )
                continue
            del self.requests[name]
            self._stillborn += not request.arrived
            if request.arrived:
                say(f"SLURM job {request.job.job_id} has ended; its pieces go to other workers")
        if self._stillborn >= _STILLBORN_JOBS and not any(each.arrived for each in self.requests.values()):
            raise HaltError(
                f"{self._stillborn} SLURM jobs ended before their workers arrived ({self._last_words()}); "
                f"check that the nodes see this Python and {self.logs}, and try --interface"
            )

    def _last_words(self) -> str:
        logs = sorted(self.logs.glob("gann-worker-*"), key=lambda path: path.stat().st_mtime)
        lines = [line for path in logs[-2:] for line in path.read_text(errors="replace").splitlines() if line]
        return f"a log ends: {lines[-1][-200:]}" if lines else "they left no log"


@contextmanager
def slurm_cluster(settings: ClusterSettings) -> Iterator[Queue]:
    """The scheduler is in this process. What `settings` leave open comes from Dask's `jobqueue.slurm`."""
    try:
        import dask_jobqueue  # noqa: F401 - it brings the profile's defaults
    except ImportError:
        raise HaltError("--slurm needs dask-jobqueue; install it with `pip install dask-jobqueue`") from None
    if not shutil.which("sbatch"):
        raise HaltError("there is no sbatch here; run --slurm on a login node, or give --workers alone")
    profile, security = dask.config.get("jobqueue.slurm"), Security.temporary()
    most = settings.workers or SLURM_WORKERS
    cores = min(settings.cores or profile["cores"] or 1, most)
    memory = (settings.memory or SLURM_WORKER_GB) * 1e9
    if profile["memory"] and not settings.memory:
        memory = parse_bytes(profile["memory"]) / (profile["cores"] or 1)
    interface = settings.interface or profile["interface"]
    if interface and interface not in (known := psutil.net_if_addrs()):
        raise HaltError(f"this machine has no interface {interface}; choose from {', '.join(known)}")
    listen = dict(profile["scheduler-options"])
    listen |= {} if listen.keys() & {"host", "interface"} else {"interface": interface}
    with ExitStack() as cleanup:
        private = cleanup.enter_context(_private_folder(profile["shared-temp-directory"]))
        write_configuration(private / "dask.yaml", security)
        logs = _expanded(profile["log-directory"]) if profile["log-directory"] else private
        logs.mkdir(parents=True, exist_ok=True)
        options = {name: getattr(settings, name) for name in ("queue", "account")} | {
            "walltime": settings.walltime or _walltime(profile["walltime"]),
            "cores": cores,
            "processes": cores,
            "memory": f"{cores * memory:.0f}B",
            "interface": interface,
            "protocol": "tls://",
            "job_name": "gann-worker",
            "python": profile["python"] or shlex.quote(sys.executable),
            "log_directory": str(logs),
            "job_directives_skip": ["#SBATCH -e ", "#SBATCH -o ", *profile["job-directives-skip"]],
            "job_extra_directives": [
                f'--output="{logs}/gann-worker-%j.log"',
                *profile["job-extra-directives"],
            ],
            "job_script_prologue": [
                *profile["job-script-prologue"],
                f"export DASK_CONFIG={shlex.quote(str(private / 'dask.yaml'))}",
            ],
            "worker_extra_args": [
                *profile["worker-extra-args"],
                f"--worker-class={ClosedWorker.__module__}.{ClosedWorker.__name__}",
            ],
        }
        cleanup.enter_context(dask.config.set(FORGIVING))
        cluster = cleanup.enter_context(closed_cluster(security, settings.dashboard, listen, {}))
        queue = Queue(cluster, most // cores, options, logs)
        cleanup.callback(queue.close)
        yield queue


def _walltime(configured: str) -> str:
    """dask-jobqueue's own half hour would send a long run back to the queue again and again."""
    chosen = dask.config.get("jobqueue.slurm.walltime", None, config=dask.config.collect())
    return configured if chosen or configured != "00:30:00" else SLURM_WALLTIME


def _expanded(text: str) -> Path:
    return Path(os.path.expandvars(text)).expanduser().absolute()


@contextmanager
def _private_folder(chosen: str | None) -> Iterator[Path]:
    """For the keys, where the nodes can read them. Those of a command that was killed are removed now."""
    parent, ours = _expanded(chosen or "~/.cache/gann-dist"), f"gann-{os.getuid()}-{socket.gethostname()}+"
    parent.mkdir(parents=True, exist_ok=True)
    for old in parent.glob(f"{ours}*+*"):
        if not psutil.pid_exists(int(old.name.split("+")[1])):
            shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory("", f"{ours}{os.getpid()}+", parent, ignore_cleanup_errors=True) as name:
        yield Path(name)
