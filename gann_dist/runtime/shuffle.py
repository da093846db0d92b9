"""Records passed between jobs through scratch files, so that a join needs memory for one partition only."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xxhash

from gann_dist.runtime.output import SCRATCH
from gann_dist.runtime.receipts import Files, Receipt


def by_hash(records: np.ndarray, field: str, partitions: int) -> list[np.ndarray]:
    """Split records by an int64 field, evenly whatever pattern its values have."""
    mixed = records[field].view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    target = (((mixed >> np.uint64(32)) * np.uint64(partitions)) >> np.uint64(32)).astype(np.uint16)
    ends = np.cumsum(np.bincount(target, minlength=partitions))
    return np.split(records.take(np.argsort(target, kind="stable")), ends[:-1])


def write_partitions(files: Files, name: str, partitions: Iterable[np.ndarray]) -> dict[str, Any]:
    """Write one scratch file, and return the facts that `read_partition` needs."""
    index, offset = [], 0
    with files.create(f"{SCRATCH}/{name}") as draft, draft.open("wb") as file:
        for records in partitions:
            data = records.view(np.uint8).data
            index.append((offset, file.write(data), xxhash.xxh3_64_hexdigest(data)))
            offset += records.nbytes
    return {"partitions": index}


def read_partition(receipt: Receipt, partition: int, dtype: np.dtype) -> np.ndarray:
    (name,) = receipt.files
    offset, size, expected = receipt.facts["partitions"][partition]
    data = receipt.folder.fs.cat_file((receipt.folder / name).path, offset, offset + size) if size else b""
    if xxhash.xxh3_64_hexdigest(data) != expected:
        raise receipt.damaged(name, "fails its checksum")
    return np.frombuffer(data, dtype)
