"""What the benchmarks share."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager


@contextmanager
def one_core():
    """Processes started inside share one core with this one. Linux only."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def apart(function, *arguments):
    """Call a function in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def seconds(function, *arguments, **options) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def show(name: str, figure: str, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else f"  [{target}: {'met' if met else 'MISSED'}]"
    print(f"  {name:<46}{figure}{verdict}", flush=True)
