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
from gann_dist.runtime.shuffle import by_hash, read_partition, write_partitions
from gann_dist.stars.snapshot import LABEL, Snapshot, Truth

_STAR = np.dtype([("id", "i8"), ("row", "i8")])
_JOINED = np.dtype([("row", "i8"), ("source", "i4"), ("accreted", "i4")])
_PARTITION_ROWS = 2**20


def plan_join(
    job: Callable[..., Job], snapshot: Snapshot, truth: Truth, blocks: list[tuple[int, int]]
) -> list[Job]:
    """The jobs whose receipts `read_labels` takes. `job` makes a scratch job."""
    partitions = 1 + max(snapshot.rows, sum(rows for rows, _ in truth.segments)) // _PARTITION_ROWS
    stars = [job(partial(_split_ids, snapshot, *span, partitions), name=f"ids-{span[0]}") for span in blocks]
    batches: dict[int, list[Callable[[], np.ndarray]]] = {}
    listed = 0
    for rows, read in truth.segments:
        batches.setdefault(listed // _PARTITION_ROWS, []).append(read)
        listed += rows
    labels = [
        job(partial(_split_labels, f"labels-{index}", readers, partitions), name=f"labels-{index}")
        for index, readers in enumerate(batches.values())
    ]
    return [job(partial(_join, index), [stars, labels], name=f"join-{index}") for index in range(partitions)]


def read_labels(joins: list[Receipt], blocks: range, start: int, stop: int) -> dict[str, np.ndarray]:
    """`accreted` and `source` of the snapshot's rows from `start` to `stop`, which lie in `blocks`."""
    accreted, source = np.zeros(stop - start, np.int8), np.full(stop - start, -1, np.int32)
    for join in joins:
        for block in blocks:
            found = read_partition(join, block, _JOINED)
            first, last = np.searchsorted(found["row"], [start, stop])
            rows = found["row"][first:last] - start
            accreted[rows], source[rows] = found["accreted"][first:last], found["source"][first:last]
    return {"accreted": accreted, "source": source}


def _split_ids(snapshot: Snapshot, start: int, stop: int, partitions: int, files: Files) -> dict[str, Any]:
    stars = np.empty(stop - start, _STAR)
    stars["id"], stars["row"] = snapshot.read(start, stop, "id")["id"], np.arange(start, stop)
    return write_partitions(files, f"ids-{start}", by_hash(stars, "id", partitions))


def _split_labels(
    name: str, readers: list[Callable[[], np.ndarray]], partitions: int, files: Files
) -> dict[str, Any]:
    return write_partitions(
        files, name, by_hash(np.concatenate([read() for read in readers]), "id", partitions)
    )


def _join(partition: int, files: Files, stars: list[Receipt], lists: list[Receipt]) -> dict[str, Any]:
    import pandas as pd

    labels = np.concatenate([np.empty(0, LABEL), *(read_partition(each, partition, LABEL) for each in lists)])
    index = pd.Index(np.ascontiguousarray(labels["id"]))
    if not index.is_unique:
        # A star listed twice keeps its label, unless the lists contradict each other.
        table = pd.DataFrame(labels).drop_duplicates(["id", "accreted"]).drop_duplicates("id", keep=False)
        labels, index = labels[table.index], pd.Index(table["id"])
    # An id that is not found gets the index -1, which is this last record.
    accreted, source = np.append(labels["accreted"], -1), np.append(labels["source"], -1)

    def label(block: Receipt) -> np.ndarray:
        own = read_partition(block, partition, _STAR)
        found = index.get_indexer(np.ascontiguousarray(own["id"]))
        kept = np.flatnonzero(accreted[found])  # most stars are in situ, so that goes without saying
        joined = np.empty(len(kept), _JOINED)
        joined["row"], joined["accreted"], joined["source"] = (
            own["row"][kept],
            accreted[found[kept]],
            source[found[kept]],
        )
        return joined

    return write_partitions(files, f"join-{partition}", map(label, stars))
