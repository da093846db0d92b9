"""One block of a store's rows: a Zarr shard for each variable, written and read whole."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from math import gcd
from typing import Any

import numpy as np
import xxhash

from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.shards import ShardWriter, read_shard
from gann_dist.runtime.variable import Variable

Columns = dict[str, np.ndarray]

# Blocks are whole slabs. Sums and digests go slab by slab, so the block size cannot change them.
SLAB_ROWS = 4096
PIECE_ROWS = 32 * SLAB_ROWS  # few enough for a piece's arrays to stay in the processor's cache
_CHUNK_ROWS = 2**18
_MOST_BLOCK_ROWS = 5 * _CHUNK_ROWS  # 100 million stars then take under 2,000 files


def choose_block_rows(rows: int, requested: int | None = None) -> int:
    """Enough blocks to occupy a laptop, but few files and bounded memory at any size."""
    wanted = requested or min(max(2 ** (rows // 16).bit_length(), 2**17), _MOST_BLOCK_ROWS)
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

    @property
    def chunking(self) -> tuple[int, int]:
        """The chunks in a shard, and the rows in a chunk."""
        rows = gcd(self.block_rows, _CHUNK_ROWS)
        return self.block_rows // rows, rows

    def metadata(self, name: str) -> bytes:
        """One variable's zarr.json."""
        import zarr
        from zarr.codecs import Crc32cCodec

        variable = self.variables[name]
        names, across = (variable.across[:1], variable.across[1:]) if variable.across else ((), ())
        content: dict[str, Any] = {}
        zarr.create_array(
            zarr.storage.MemoryStore(content),
            shape=(self.rows, *across),
            shards=(self.block_rows, *across),
            chunks=(self.chunking[1], *across),
            dtype=variable.dtype,
            fill_value=np.nan if variable.dtype.startswith("float") else None,
            compressors=[Crc32cCodec()],
            dimension_names=(self.dimension, *names),
            attributes={"long_name": variable.meaning} | ({"units": variable.unit} if variable.unit else {}),
        )
        return content["zarr.json"].to_bytes()

    def shard_file(self, name: str, index: int) -> str:
        return f"{name}/c/{index}" + ("/0" if self.variables[name].across else "")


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
        shard = self.receipt.read(self.layout.shard_file(name, self.index))
        return read_shard(shard, self.layout.variables[name], *self.layout.chunking, self.rows)


def write_block(files: Files, layout: Layout, index: int, pieces: Iterable[Columns]) -> dict[str, Any]:
    """Write a block's shards. All pieces but the last are whole slabs."""
    start = index * layout.block_rows
    stop, total, widths = min(start + layout.block_rows, layout.rows), 0, dict[str, int]()
    with ExitStack() as stack:
        shards = {
            name: ShardWriter(
                stack.enter_context(files.stream(layout.shard_file(name, index))), variable, *layout.chunking
            )
            for name, variable in layout.variables.items()
        }
        for columns in pieces:
            rows = len(columns[next(iter(shards))])
            for name, variable in layout.variables.items():
                text = variable.dtype == "str"
                values = np.ascontiguousarray(columns[name], dtype=object if text else variable.dtype)
                if (
                    values.shape != (rows, *(variable.across or ())[1:])
                    or start % SLAB_ROWS
                    or start + rows > stop
                ):
                    raise ValueError(f"block {index} of {name} was given {values.shape} at row {start}")
                shards[name].append(values)
                total += _digest(name, values, start)
                if text:
                    widths[name] = max(widths.get(name, 0), *(len(value.encode()) for value in values))
            start += rows
        if start != stop:
            raise ValueError(f"block {index} ends at row {start}, not {stop}")
        for shard in shards.values():
            shard.close()
    return {"digest": total % 2**64, "text_width": widths}


def _digest(name: str, values: np.ndarray, start: int) -> int:
    salt, total = xxhash.xxh3_64_intdigest(name.encode()) // 2 + start, 0
    for first in range(0, len(values), SLAB_ROWS):
        slab = values[first : first + SLAB_ROWS]
        total += xxhash.xxh3_64_intdigest(
            "\0".join(slab).encode() if values.dtype == object else slab.data, salt + first
        )
    return total
