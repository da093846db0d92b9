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
from distributed import Nanny, Security, SpecCluster
from distributed.system import MEMORY_LIMIT

from gann_dist.errors import HaltError
from gann_dist.runtime.closed import ENVIRONMENT, TUNING, ClosedWorker, scheduler_spec
from gann_dist.runtime.progress import say

_WORKER_BYTES = 1.5e9  # TensorFlow and one block
_SILENT = logging.CRITICAL + 1


class _PromptNanny(Nanny):
    async def kill(self, *args: Any, **kwargs: Any) -> None:
        # A polite stop waits for the running task, and files are written whole or not at all anyway.
        if self.process and self.process.process:
            with suppress(ValueError):  # it has already ended
                await self.process.process.kill()
        await super().kill(*args, **kwargs)


def local_workers(asked: int | None) -> int:
    return asked or max(1, min(CPU_COUNT, int(MEMORY_LIMIT / _WORKER_BYTES)))


@contextmanager
def local_cluster(workers: int | None, dashboard: bool = False) -> Iterator[SpecCluster]:
    security = Security.temporary()
    worker = {"host": "127.0.0.1", "protocol": "tls://", "security": security, "worker_class": ClosedWorker}
    nanny = {
        "cls": _PromptNanny,
        "options": worker | {"nthreads": 1, "memory_limit": 0, "silence_logs": _SILENT},
    }
    nannies = dict.fromkeys(range(local_workers(workers)), nanny)
    with _spawning_apart(), closed_cluster(security, dashboard, {"host": "127.0.0.1"}, nannies) as cluster:
        yield cluster


@contextmanager
def closed_cluster(
    security: Security, dashboard: bool, listen: dict[str, Any], workers: dict[int, Any]
) -> Iterator[SpecCluster]:
    """A scheduler in this process, which listens where `listen` says."""
    if dashboard and not find_spec("bokeh"):
        raise HaltError("--dashboard needs bokeh; install it with `pip install bokeh`")
    with ExitStack() as cleanup:
        temporary = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gann-"))
        cleanup.enter_context(dask.config.set(TUNING | {"temporary-directory": temporary}))
        scheduler = scheduler_spec(security, dashboard, **listen)
        with interrupts_held():
            cluster = SpecCluster(
                scheduler=scheduler, workers=workers, security=security, silence_logs=_SILENT
            )
            cleanup.callback(_close, cluster)
        if dashboard:
            say(f"Dashboard: {cluster.dashboard_link}")
        yield cluster


def _close(cluster: SpecCluster) -> None:
    with interrupts_held():
        cluster.close()


@contextmanager
def _spawning_apart() -> Iterator[None]:
    """Workers do not rerun the caller's script, and their environment does not outlast them."""
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    before = {name: os.environ.get(name) for name in (*ENVIRONMENT, "PYTHONHASHSEED", "__DASK_PARENT_PID")}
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
def interrupts_held() -> Iterator[None]:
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
