"""The cluster that a command runs on: the user's scheduler, the caller's client, or our own."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gann_dist.errors import GannError
from gann_dist.runtime.files import public
from gann_dist.runtime.progress import say
from gann_dist.runtime.settings import ClusterSettings

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10
# Dask gives some children a level of their own, which their parent's does not override.
_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")
_enclosing: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


class Cluster:
    """Connects on first use, so that a finished run or a refused one starts no workers."""

    def __init__(self, settings: ClusterSettings, cleanup: ExitStack) -> None:
        self._settings = settings
        self._cleanup = cleanup

    @cached_property
    def client(self) -> "Client":
        settings = self._settings
        if not (settings.scheduler or settings.workers) and "distributed" in sys.modules:
            with suppress(ValueError):
                return sys.modules["distributed"].get_client()
        import distributed

        self._cleanup.enter_context(_quiet(*_LOGGERS))
        if settings.scheduler:
            return self._cleanup.enter_context(_connect(settings.scheduler))
        from gann_dist.runtime.local import local_cluster

        cluster = self._cleanup.enter_context(local_cluster(settings.workers, settings.dashboard))
        return self._cleanup.enter_context(distributed.Client(cluster, set_as_default=False))


@contextmanager
def open_cluster(settings: ClusterSettings) -> Iterator[Cluster]:
    """A workflow that calls others shares its cluster with them."""
    if enclosing := _enclosing.get():
        yield enclosing
        return
    with ExitStack() as cleanup:
        cluster = Cluster(settings, cleanup)
        cleanup.callback(_enclosing.reset, _enclosing.set(cluster))
        yield cluster


def _connect(scheduler: str) -> "Client":
    from distributed import Client

    address = scheduler
    if ":" not in scheduler or Path(scheduler).is_file():
        # Dask itself would wait for ever for a scheduler file.
        try:
            address = json.loads(Path(scheduler).read_bytes())["address"]
        except (OSError, ValueError, KeyError, TypeError):
            raise GannError(
                f"{scheduler} is not a Dask scheduler file; give one, or an address such as tls://host:8786"
            ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = public(str(error)).partition("\n")[0]
        raise GannError(
            f"cannot reach the scheduler at {public(address)} ({cause}); "
            "check that it is running and that Dask's configuration holds its TLS credentials"
        ) from None
    if not client.nthreads():
        say(f"The scheduler at {public(address)} has no workers yet; waiting for some")
    return client


@contextmanager
def _quiet(*names: str) -> Iterator[None]:
    """Failures reach the user through `scatter`, by name, so the libraries' own tracebacks are noise."""
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
