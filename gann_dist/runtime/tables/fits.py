"""Read a FITS table in runs of rows, so that memory follows the wanted columns and not the file."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.io import fits
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.tables.source import Column, Source, open_bytes

BLOCK = 2880
RUN_BYTES = 1 << 25


def open_fits(path: UPath) -> Source:
    with open_bytes(path) as file:
        header = _first_table(path, file)
    columns = [
        Column(*(str(header.get(f"{key}{n}", "")).strip() for key in ("TTYPE", "TUNIT", "TCOMM")))
        for n in range(1, header["TFIELDS"] + 1)
    ]
    return columns, lambda wanted: _fetch(path, wanted)


def _first_table(path: UPath, file: Any) -> fits.Header:
    """Leave `file` at the first row of its first table."""
    while True:
        start = file.tell()
        if not file.read(BLOCK).strip(b"\0 "):
            raise GannError(f"{path}: this FITS file holds no table; give a catalogue, not an image")
        file.seek(start)
        header = fits.Header.fromfile(file)
        if header.get("XTENSION") in ("BINTABLE", "TABLE") and not header.get("ZIMAGE"):
            if header.get("ZTABLE"):
                raise GannError(f"{path}: the table is tile-compressed; unpack it with funpack")
            return header
        shape = [header[f"NAXIS{axis + 1}"] for axis in range(header["NAXIS"])]
        size = abs(header["BITPIX"]) // 8 * (math.prod(shape) + header.get("PCOUNT", 0)) if shape else 0
        file.seek(file.tell() + size + -size % BLOCK)


def _fetch(path: UPath, wanted: Sequence[int]) -> list[Any]:
    runs = []
    with open_bytes(path) as file:
        header = _first_table(path, file)
        width, rows, heap = header["NAXIS1"], header["NAXIS2"], header.get("PCOUNT", 0)
        kind = fits.BinTableHDU if header["XTENSION"] == "BINTABLE" else fits.TableHDU
        if rows == 0:
            return [np.empty(0) for _ in wanted]
        # Arrays of varying length point into a heap after the last row, so such a table is one run.
        step = rows if heap else max(1, RUN_BYTES // width)
        for start in range(0, rows, step):
            header["NAXIS2"] = min(step, rows - start)
            size = header["NAXIS2"] * width + heap
            body = file.read(size)
            if len(body) < size:
                raise EOFError
            hdu = kind.fromstring(header.tostring().encode() + body + bytes(-size % BLOCK), uint=True)
            runs.append([_field(hdu, index) for index in wanted])
        file.read(BLOCK)  # gzip checks its sum only on reaching the end
    return [np.ma.concatenate(parts) for parts in zip(*runs, strict=True)]


def _field(hdu: Any, index: int) -> np.ndarray:
    column = hdu.columns[index]
    stored = hdu.data.view(np.ndarray)[hdu.data.dtype.names[index]]
    if isinstance(hdu, fits.TableHDU):
        # An ASCII table's blank would be read as zero.
        blank = np.isin(np.char.strip(stored), [b"", str(column.null).strip().encode()])
        return np.ma.array(np.array(hdu.data.field(index)), mask=blank)
    if stored.dtype.kind == "S":
        return stored.copy()
    values = np.array(hdu.data.field(index))
    if column.null is None or values.shape != stored.shape:
        return values
    return np.ma.array(values, mask=stored == column.null)
