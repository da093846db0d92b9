"""What passes through the join of estimates and positions."""

from collections.abc import Iterable, Iterator

import numpy as np

from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.receipts import Receipt
from gann_dist.runtime.shuffle import read_partition
from gann_dist.stars.draws import mix

_ID = [("source_id", "i8")]
ESTIMATE = np.dtype(
    _ID + [(name, "f4") for name in ("logg", "fe_h", "alpha_fe", "flag", "fe_h_label", "alpha_fe_label")]
)
# `magnitude` is the absolute G, not dereddened, and `significance` the parallax over its error.
POSITION = np.dtype(
    _ID
    + [(name, "f4") for name in ("R", "z", "colour", "magnitude", "significance", "transits")]
    + [("selected", "?"), ("orbit", "?")]
)


def as_records(columns: Columns, dtype: np.dtype) -> np.ndarray:
    """What `columns` lacks is NaN, or false."""
    records = np.zeros(len(columns["source_id"]), dtype)
    for name in dtype.names or ():
        records[name] = columns.get(name, np.nan if dtype[name].kind == "f" else 0)
    return records


def as_columns(records: np.ndarray) -> Columns:
    return {name: np.ascontiguousarray(records[name]) for name in records.dtype.names or ()}


def partitioned(batches: Iterable[np.ndarray], partitions: int) -> Iterator[np.ndarray]:
    """Each batch's records for each partition in turn, in their order."""
    for records in batches:
        home = (mix(records["source_id"], 2) % np.uint64(partitions)).astype(np.uint16)
        ends = np.cumsum(np.bincount(home, minlength=partitions))
        yield from np.split(records[np.argsort(home, kind="stable")], ends[:-1])


def pieces(receipts: list[Receipt], partition: int, partitions: int, dtype: np.dtype) -> Iterator[np.ndarray]:
    """One partition's records, a batch at a time, in the order of the input."""
    for receipt in receipts:
        for index in range(partition, len(receipt.facts["partitions"]), partitions):
            yield read_partition(receipt, index, dtype)
