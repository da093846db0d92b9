"""Records passed between jobs through scratch files, so that a join needs memory for one partition only."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xxhash

from gann_dist.runtime.output import SCRATCH
from gann_dist.runtime.receipts import Files, Receipt


def write_partitions(files: Files, name: str, partitions: Iterable[np.ndarray]) -> dict[str, Any]:
    """Write one scratch file, and return the facts that `read_partition` needs."""
    index, offset = [], 0
    with files.stream(f"{SCRATCH}/{name}") as append:
        for records in partitions:
            data = records.view(np.uint8).data
            append(data)
            index.append((offset, records.nbytes, xxhash.xxh3_64_hexdigest(data)))
            offset += records.nbytes
    return {"partitions": index}


def read_partition(receipt: Receipt, partition: int, dtype: np.dtype) -> np.ndarray:
    (name,) = receipt.files
    offset, size, expected = receipt.facts["partitions"][partition]
    data = (
        receipt.folder.fs.cat_file((receipt.folder / name).path, start=offset, end=offset + size)
        if size
        else b""
    )
    if xxhash.xxh3_64_hexdigest(data) != expected:
        raise receipt.damaged(name, "fails its checksum")
    return np.frombuffer(data, dtype)
