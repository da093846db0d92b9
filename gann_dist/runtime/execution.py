"""Run a Dask graph to its end, with an eye on the cluster."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from gann_dist.errors import HaltError
from gann_dist.runtime.attendance import LOST
from gann_dist.runtime.cluster import Cluster
from gann_dist.runtime.storage import storage_error

_WATCH_SECONDS = 1


def run_graph(
    cluster: Cluster, graph: dict[Any, Any], wanted: list[Any], finished: Callable[[Any, Any], None]
) -> dict[Any, BaseException]:
    """Hand each wanted result to `finished` as it comes, and return the errors by key.

    A fault of the cluster or the storage would fail every task in turn, so it is raised at once.
    """
    from distributed import as_completed

    # Results are fetched many at a time, and let go once they are here.
    waiting = dict(zip(wanted, cluster.client.get(graph, wanted, sync=False), strict=True))
    stream = as_completed(waiting.values(), cluster.client.loop, with_results=True, raise_errors=False)
    errors, watched = {}, time.monotonic() - _WATCH_SECONDS + 0.2
    try:
        while waiting:
            with stream.thread_condition:
                stream.thread_condition.wait_for(stream.has_ready, 0.2)
            for future, result in stream.next_batch(block=False):
                if isinstance(result, CancelledError):
                    raise HaltError(LOST)
                if isinstance(result, tuple):
                    errors[future.key] = result[1].with_traceback(result[2])
                    if halt := result[1] if isinstance(result[1], HaltError) else storage_error(result[1]):
                        raise halt from None
                else:
                    finished(future.key, result)
                del waiting[future.key]
            if waiting and time.monotonic() - watched > _WATCH_SECONDS:
                cluster.watch()
                watched = time.monotonic()
    except BaseException as error:
        if cluster.client.status == "running" and error.args != (LOST,):
            with suppress(OSError):
                cluster.client.cancel(list(waiting.values()))  # it may be the caller's, and outlive us
        raise
    return errors
