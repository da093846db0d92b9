"""Join truth labels to stars by id, a hash partition at a time.

Stars and labels are each split by a hash of the id. A partition is joined in memory, and its results are
split again by the block of rows that each star came from.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gann_dist.runtime.jobs import Job
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.shuffle import read_partition, write_partitions
from gann_dist.stars.snapshot import IN_SITU, LABEL, Stars, Truth

PARTITION_ROWS, BATCH_ROWS = 2**20, 2**21


def plan_join(
    job: Callable[..., Job], stars: Stars, truth: Truth, blocks: list[tuple[int, int]]
) -> list[Job]:
    """The jobs whose receipts `read_labels` takes. `job` makes a scratch job."""
    partitions = 1 + max(stars.rows, sum(rows for rows, _ in truth.by_id)) // PARTITION_ROWS
    ids = [job(partial(_split_ids, stars, *span, partitions), name=f"ids-{span[0]}") for span in blocks]
    batches: dict[int, list[Callable[[], np.ndarray]]] = {}
    listed = 0
    for rows, read in truth.by_id:
        batches.setdefault(listed // BATCH_ROWS, []).append(read)
        listed += rows
    labels = [
        job(partial(_split_labels, f"labels-{index}", readers, partitions), name=f"labels-{index}")
        for index, readers in enumerate(batches.values())
    ]
    return [job(partial(_join, index), [ids, labels], name=f"join-{index}") for index in range(partitions)]


def read_labels(joins: list[Receipt], block: int, rows: int) -> np.ndarray:
    """The label of each row of one of the blocks that were joined."""
    labels = np.full(rows, IN_SITU, np.int32)
    for join in joins:
        found = read_partition(join, block, np.dtype(np.int32))
        labels[found[::2]] = found[1::2]
    return labels


def _split(files: Files, name: str, ids: np.ndarray, values: np.ndarray, partitions: int) -> dict[str, Any]:
    from gann_dist.stars.kernels import by_partition

    records = np.empty(len(ids), LABEL)
    ends = by_partition(ids, values, records, partitions)
    return write_partitions(files, name, np.split(records, ends[:-1]))


def _split_ids(stars: Stars, start: int, stop: int, partitions: int, files: Files) -> dict[str, Any]:
    ids = stars.read(start, stop, "id")["id"]
    return _split(files, f"ids-{start}", ids, np.arange(stop - start, dtype=np.int32), partitions)


def _split_labels(
    name: str, readers: list[Callable[[], np.ndarray]], partitions: int, files: Files
) -> dict[str, Any]:
    segments = [read() for read in readers]
    ids, values = (np.concatenate([segment[field] for segment in segments]) for field in ("id", "value"))
    return _split(files, name, ids, values, partitions)


def _join(partition: int, files: Files, blocks: list[Receipt], lists: list[Receipt]) -> dict[str, Any]:
    from gann_dist.stars.kernels import enter, look_up

    listed = [read_partition(each, partition, LABEL) for each in lists]
    table = np.zeros(2 ** (3 * sum(map(len, listed)) // 2).bit_length(), LABEL)
    for labels in listed:
        enter(table, labels)
    found = (look_up(table, read_partition(block, partition, LABEL)).reshape(-1) for block in blocks)
    return write_partitions(files, f"join-{partition}", found)
