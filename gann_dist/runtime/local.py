"""A local cluster of processes that is closed by default: TLS, loopback, and no HTTP."""

import logging
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from multiprocessing import resource_tracker
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Nanny, Scheduler, Security, SpecCluster, Worker
from distributed.system import MEMORY_LIMIT

from gann_dist.errors import GannError
from gann_dist.runtime.progress import say

_WORKER_BYTES = 1.5e9  # TensorFlow and one block
_SILENT = logging.CRITICAL + 1
_ENVIRONMENT = {
    # Dask's default hands memory back so eagerly that a fit takes twice as long.
    "MALLOC_TRIM_THRESHOLD_": 2**28,
    "MALLOC_MMAP_THRESHOLD_": 2**25,
    "OMP_NUM_THREADS": 1,
    "MKL_NUM_THREADS": 1,
    "OPENBLAS_NUM_THREADS": 1,
}


class _NoHttp:
    # Dask opens an HTTP port even with its dashboard off, and TLS does not cover it.
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


class _ClosedScheduler(_NoHttp, Scheduler):
    pass


class _ClosedWorker(_NoHttp, Worker):
    pass


class _PromptNanny(Nanny):
    async def kill(self, *args: Any, **kwargs: Any) -> None:
        # A polite stop waits for the running task, and files are written whole or not at all anyway.
        if self.process and self.process.process:
            with suppress(ValueError):  # it has already ended
                await self.process.process.kill()
        await super().kill(*args, **kwargs)


@contextmanager
def local_cluster(workers: int | None, dashboard: bool = False) -> Iterator[SpecCluster]:
    if dashboard and not find_spec("bokeh"):
        raise GannError("--dashboard needs bokeh; install it with `pip install bokeh`")
    workers = workers or max(1, min(CPU_COUNT, int(MEMORY_LIMIT / _WORKER_BYTES)))
    security = Security.temporary()
    address = {"host": "127.0.0.1", "protocol": "tls://", "security": security}
    with ExitStack() as cleanup:
        config = {
            "temporary-directory": cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gann-")),
            "distributed.nanny.pre-spawn-environ": _ENVIRONMENT,
            "distributed.worker.profile.enabled": False,
            "distributed.admin.system-monitor.gil.enabled": False,
        }
        cleanup.enter_context(dask.config.set(config))
        cleanup.enter_context(_spawning_apart())
        scheduler = address | {"port": 0, "dashboard": dashboard, "dashboard_address": "127.0.0.1:0"}
        worker = address | {"nthreads": 1, "memory_limit": 0, "silence_logs": _SILENT}
        nanny = {"cls": _PromptNanny, "options": worker | {"worker_class": _ClosedWorker}}
        with _interrupts_held():
            cluster = SpecCluster(
                scheduler={"cls": Scheduler if dashboard else _ClosedScheduler, "options": scheduler},
                workers=dict.fromkeys(range(workers), nanny),
                security=security,
                silence_logs=_SILENT,
            )
            cleanup.callback(_close, cluster)
        if dashboard:
            say(f"Dashboard: {cluster.dashboard_link}")
        yield cluster


def _close(cluster: SpecCluster) -> None:
    with _interrupts_held():
        cluster.close()


@contextmanager
def _spawning_apart() -> Iterator[None]:
    """Workers do not rerun the caller's script, and their environment does not outlast them."""
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    before = {name: os.environ.get(name) for name in (*_ENVIRONMENT, "PYTHONHASHSEED", "__DASK_PARENT_PID")}
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put off Ctrl-C, since a cluster that is half started or half closed cannot be stopped cleanly.

    Workers inherit the blocked signal, so Ctrl-C reaches the command alone, which stops them.
    """
    resource_tracker.ensure_running()  # starting it later would lift the block
    held: list[int] = []
    try:
        with ExitStack() as restore:
            # Blocking is not enough: any other thread may take the signal, and the handler still runs here.
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    handler = signal.signal(number, lambda caught, _: held.append(caught))
                    restore.callback(signal.signal, number, handler or signal.SIG_DFL)
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        if held:
            signal.raise_signal(held[0])
