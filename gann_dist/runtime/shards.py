"""The bytes of a Zarr shard: chunks, each with a CRC32C, and then an index of their places.

Zarr's own encoder wants a whole block in memory and copies it several times, which cost a third of an
ingest. This writes rows as they come. Zarr still writes the metadata, and the tests read with it.
"""

from collections.abc import Callable

import numpy as np
from google_crc32c import extend

from gann_dist.runtime.variable import Variable

_CRC_BYTES = 4


class ShardWriter:
    def __init__(
        self, write: Callable[[memoryview], None], variable: Variable, chunks: int, chunk_rows: int
    ) -> None:
        self._write, self._variable, self._chunk_rows = write, variable, chunk_rows
        self._index = np.full((chunks, 2), 2**64 - 1, "<u8")  # which marks a chunk that is absent
        self._chunk = self._rows = self._start = self._end = self._crc = 0
        self._texts: list[np.ndarray] = []

    def append(self, values: np.ndarray) -> None:
        """`values` are contiguous, and of the variable's type."""
        while len(values):
            part, values = np.split(values, [self._chunk_rows - self._rows])
            self._rows += len(part)
            if self._variable.dtype == "str":
                self._texts.append(part)
            else:
                self._put(part)
            if self._rows == self._chunk_rows:
                self._end_chunk()

    def close(self) -> None:
        if self._rows:
            shape, text = (
                (self._chunk_rows - self._rows, *_across(self._variable)),
                self._variable.dtype == "str",
            )
            self.append(np.full(shape, "", object) if text else np.zeros(shape, self._variable.dtype))
        self._put(self._index)
        self._put_crc()

    def _end_chunk(self) -> None:
        if self._texts:
            from numcodecs import VLenUTF8

            self._put(np.frombuffer(VLenUTF8().encode(np.concatenate(self._texts)), np.uint8))
        self._put_crc()
        self._index[self._chunk] = self._start, self._end - self._start
        self._chunk, self._rows, self._start, self._texts = self._chunk + 1, 0, self._end, []

    def _put(self, values: np.ndarray) -> None:
        data = values.reshape(-1).view(np.uint8)
        self._crc, self._end = extend(self._crc, data), self._end + len(data)
        self._write(data.data)

    def _put_crc(self) -> None:
        self._put(np.array([self._crc], "<u4"))
        self._crc = 0


def read_shard(shard: bytes, variable: Variable, chunks: int, chunk_rows: int, rows: int) -> np.ndarray:
    """The caller has checked the whole file, so the chunks' own checksums are left to other readers."""
    index = np.frombuffer(shard, "<u8", 2 * chunks, len(shard) - 16 * chunks - _CRC_BYTES).reshape(-1, 2)
    text = variable.dtype == "str"
    values = np.empty((rows, *_across(variable)), object if text else variable.dtype)
    for first, (start, size) in zip(range(0, rows, chunk_rows), index.tolist(), strict=False):
        data = memoryview(shard)[start : start + size - _CRC_BYTES]
        if text:
            from numcodecs import VLenUTF8

            chunk = VLenUTF8().decode(data)
        else:
            chunk = np.frombuffer(data, variable.dtype).reshape(-1, *_across(variable))
        values[first : first + chunk_rows] = chunk[: rows - first]
    return values


def _across(variable: Variable) -> tuple[int, ...]:
    return variable.across[1:] if variable.across else ()
