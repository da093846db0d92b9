"""The archive's CSV and ECSV, bulk files among them, streamed at nearly the speed of inflation.

Nine tenths of a row are correlations that are seldom wanted. A CSV parser looks at each of their bytes;
here a search for the closing quotation mark steps over them.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from isal import igzip, isal_zlib
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.files import public
from gann_dist.spectra.readers.batch import BATCH_ROWS, CONTINUOUS, SAMPLED, Batch, padded, wanted_arrays

BUFFER_BYTES = 1 << 20  # stays in the processor's cache between inflation and search
DAMAGE = (EOFError, isal_zlib.error, igzip.BadGzipFile)
ARCHIVE_COLUMNS = {"source_id", "solution_id", "ra", "dec", *SAMPLED}


def archive_columns(path: UPath) -> list[str] | None:
    """The column names, if the file holds spectra as the archive writes them, and nothing else."""
    with _inflated(path) as file:
        lines = _lines(file)
        header, row = ([*islice(lines, 2), b"", b""])[:2]
    names = header.decode(errors="replace").replace('"', "").lower().split(",")
    foreign = [
        name
        for name in names
        if name not in ARCHIVE_COLUMNS and (name[:3] not in ("bp_", "rp_") or name.endswith("_transits"))
    ]
    has_spectra = set(CONTINUOUS) <= set(names) or ("flux" in names and (b'"' in row or not row))
    return names if "source_id" in names and has_spectra and not foreign else None


def read_text(path: UPath, names: list[str], correlations: bool) -> Iterator[Batch]:
    arrays = [name for name in wanted_arrays(CONTINUOUS[0] in names, correlations) if name in names]
    wanted = [name for name in ("source_id", "solution_id") if name in names] + arrays
    with _inflated(path) as file:
        rows = _rows(path, file, names, [names.index(name) for name in wanted])
        # Correlations make a row twelve times as large.
        while batch := list(islice(rows, BATCH_ROWS // 4 if correlations else BATCH_ROWS)):
            cells = dict(zip(wanted, zip(*batch, strict=True), strict=True))
            yield Batch(
                _integers(cells["source_id"]),
                {name: parse_arrays(path, name, cells[name]) for name in arrays},
                _integers(cells["solution_id"]) if "solution_id" in cells else None,
            )


def parse_arrays(path: UPath, name: str, cells: Sequence[bytes]) -> np.ndarray:
    """Cells such as `(1.5, 2E7)` or `[1.5,2E7]`, as rows."""
    bodies = [cell.strip(b"[]() ") for cell in cells]
    bodies = [b"" if body == b"null" else body for body in bodies]
    lengths = np.array([body.count(b",") + 1 if body else 0 for body in bodies])
    if not lengths.any():
        return np.empty((len(cells), 0))
    text = b",".join([*filter(None, bodies), b""]).replace(b",", b"\n")
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(column_names=["value"], use_threads=False),
            arrow_csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types={"value": pa.float64()}, null_values=["", "null", " null"]),
        )
    except pa.ArrowInvalid:
        table = None
    if table is None or table.num_rows != lengths.sum():
        raise GannError(
            f"{public(path)}: {name} holds something other than numbers between commas; "
            "download it again, or save it as FITS or Parquet"
        )
    return padded(table["value"].to_numpy(), lengths)


def _integers(cells: Sequence[bytes]) -> np.ndarray:
    try:
        return np.array([int(cell) for cell in cells], np.int64)
    except (ValueError, OverflowError):
        return np.array([cell.decode(errors="replace").strip() for cell in cells], object)


@contextmanager
def _inflated(path: UPath) -> Iterator[Any]:
    """As with any table, the content decides whether the file is packed."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        try:
            yield igzip.IGzipFile(fileobj=file, mode="rb") if packed else file
        except DAMAGE:
            raise GannError(f"{public(path)}: the file is truncated or damaged; download it again") from None


def _lines(file: io.BufferedIOBase) -> Iterator[bytes]:
    """The first lines that are not comments."""
    while line := file.readline(BUFFER_BYTES):
        line = line.removeprefix(b"\xef\xbb\xbf").strip()
        if line and not line.startswith(b"#"):
            yield line


def _spans(file: io.BufferedIOBase) -> Iterator[tuple[bytearray, int, int]]:
    """Each line as a stretch of one buffer, which holds until the next is asked for."""
    buffer, held = bytearray(BUFFER_BYTES), 0
    while count := file.readinto(memoryview(buffer)[held:]):
        start, held = 0, held + count
        while (end := buffer.find(b"\n", start, held)) >= 0:
            yield buffer, start, end - (end > start and buffer[end - 1] == ord("\r"))
            start = end + 1
        buffer[: held - start] = buffer[start:held]
        held -= start
        if held == len(buffer):
            raise EOFError  # no spectrum is this long: it is the padding of a download that stopped
    if held:
        if buffer[held - 1] in b",\0":
            raise EOFError
        yield buffer, 0, held


def _rows(path: UPath, file: io.BufferedIOBase, names: list[str], wanted: list[int]) -> Iterator[list[bytes]]:
    """The wanted cells of each row."""
    header, keep, number = next(_lines(file)), set(wanted), 0
    for buffer, start, end in _spans(file):
        # Joining files with `cat` leaves their comments and headers among the rows.
        if start == end or buffer.startswith((b"#", header), start, end):
            continue
        number += 1
        cells: list[bytearray | bytes] = []
        while (opening := buffer.find(b'"', start, end)) >= 0:
            if (closing := buffer.find(b'"', opening + 1, end)) < 0:
                raise EOFError
            cells += buffer[start:opening].split(b",")
            cells[-1] = buffer[opening + 1 : closing] if len(cells) - 1 in keep else b""
            start = closing + 2
        if start <= end:
            cells += buffer[start:end].split(b",")
        if len(cells) != len(names):
            raise GannError(
                f"{public(path)}: row {number:,} has {len(cells)} cells but the header has {len(names)}, "
                "so the file is truncated or damaged; download it again"
            )
        yield [bytes(cells[index]) for index in wanted]
