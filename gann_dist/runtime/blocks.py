"""One block of a store's rows: a Zarr shard for each variable, written and read whole."""

from dataclasses import dataclass
from math import gcd
from typing import Any

import numpy as np
import xxhash

from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.variable import Variable

Columns = dict[str, np.ndarray]

# Blocks are whole slabs. Sums and digests go slab by slab, so the block size cannot change them.
SLAB_ROWS = 4096
_CHUNK_ROWS = 2**18


def choose_block_rows(rows: int, requested: int | None = None) -> int:
    """Enough blocks to occupy a laptop, but few files and bounded memory at any size."""
    wanted = requested or min(max(2 ** (rows // 16).bit_length(), 2**17), 2**21)
    return -(-min(wanted, max(rows, 1)) // SLAB_ROWS) * SLAB_ROWS


def spans(rows: int, block_rows: int) -> list[tuple[int, int]]:
    return [(start, min(start + block_rows, rows)) for start in range(0, rows, block_rows)]


@dataclass(frozen=True)
class Layout:
    """The shape of a store."""

    dimension: str
    rows: int
    block_rows: int
    variables: dict[str, Variable]

    def array(self, name: str, content: dict[str, Any], rows: int | None = None) -> Any:
        """The Zarr array of one variable, held in `content`; with `rows`, of one block of it."""
        import zarr
        from zarr.codecs import Crc32cCodec

        variable = self.variables[name]
        names, across = (variable.across[:1], variable.across[1:]) if variable.across else ((), ())
        return zarr.create_array(
            zarr.storage.MemoryStore(content),
            shape=(self.rows if rows is None else rows, *across),
            shards=(self.block_rows, *across),
            chunks=(gcd(self.block_rows, _CHUNK_ROWS), *across),
            dtype=variable.dtype,
            fill_value=np.nan if variable.dtype.startswith("float") else None,
            compressors=[Crc32cCodec()],
            dimension_names=(self.dimension, *names),
            attributes={"long_name": variable.meaning} | ({"units": variable.unit} if variable.unit else {}),
            config={"write_empty_chunks": True},
        )

    def shard_key(self, name: str, index: int) -> str:
        return f"c/{index}" + ("/0" if self.variables[name].across else "")

    def shard_file(self, name: str, index: int) -> str:
        return f"{name}/{self.shard_key(name, index)}"


@dataclass(frozen=True)
class Block:
    """A small handle that a task is given, to read its own rows."""

    layout: Layout
    index: int
    receipt: Receipt

    @property
    def start(self) -> int:
        return self.index * self.layout.block_rows

    @property
    def rows(self) -> int:
        return min(self.layout.block_rows, self.layout.rows - self.start)

    def read(self, *names: str) -> Columns:
        return {name: self._decode(name) for name in dict.fromkeys(names)}

    def _decode(self, name: str) -> np.ndarray:
        from zarr.core.buffer.cpu import Buffer

        content: dict[str, Any] = {}
        array = self.layout.array(name, content, self.rows)
        shard = self.receipt.read(self.layout.shard_file(name, self.index))
        content[self.layout.shard_key(name, 0)] = Buffer.from_bytes(shard)
        return array[:].astype(object) if self.layout.variables[name].dtype == "str" else array[:]


def write_block(files: Files, layout: Layout, index: int, columns: Columns) -> dict[str, Any]:
    """Write a block's shards. Zarr encodes in memory, so each is checksummed without being read back."""
    start = index * layout.block_rows
    rows = min(layout.block_rows, layout.rows - start)
    total, widths = 0, {}
    for name, variable in layout.variables.items():
        text = variable.dtype == "str"
        values = np.ascontiguousarray(columns[name], dtype=object if text else variable.dtype)
        if len(values) != rows:
            raise ValueError(f"block {index} of {name} has {len(values)} rows, not {rows}")
        content: dict[str, Any] = {}
        layout.array(name, content, rows)[:] = values
        files.write(layout.shard_file(name, index), content[layout.shard_key(name, 0)].as_numpy_array().data)
        salt = xxhash.xxh3_64_intdigest(name.encode()) // 2 + start
        for first in range(0, rows, SLAB_ROWS):
            slab = values[first : first + SLAB_ROWS]
            total += xxhash.xxh3_64_intdigest("\0".join(slab).encode() if text else slab.data, salt + first)
        if text:
            widths[name] = max(len(value.encode()) for value in values)
    return {"digest": total % 2**64, "text_width": widths}
