"""The rows of files, from their headers, their sizes and their first bytes."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.files import public, size_of
from gann_dist.runtime.tables.fits import first_table
from gann_dist.runtime.tables.formats import format_of, is_table
from gann_dist.runtime.tables.read import open_table
from gann_dist.runtime.tables.source import open_bytes
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.instrument import band_sizes, release_basis
from gann_dist.spectra.readers.avro import is_avro
from gann_dist.spectra.readers.batch import CONTINUOUS
from gann_dist.spectra.readers.table import spectrum_columns
from gann_dist.workflows.study.forecast.sizes import ABOUT, AT_MOST, EXACT, Size

_SAMPLED_FILES, _SAMPLED_BYTES, _MOST_UNPACKED = 8, 2**20, 2**25
_USUAL_RELEASE = "DR3"


def count_each(paths: list[UPath], count: Callable[[UPath], Size]) -> list[Size]:
    """Of many files of one format a few are counted, and the rest go by their bytes."""
    with ThreadPoolExecutor(8) as pool:  # thousands of files, perhaps far away
        lengths = dict(zip(paths, pool.map(_length, paths), strict=True))
    kinds, sizes = defaultdict(list), dict[UPath, Size]()
    for path in sorted(lengths, key=lengths.__getitem__, reverse=True):
        kinds[format_of(path), path.suffix].append(path)
    for alike in kinds.values():
        counted = {path: count(path) for path in alike[:: ceil(len(alike) / _SAMPLED_FILES)]}
        rate = sum(each.rows for each in counted.values()) / max(sum(lengths[each] for each in counted), 1)
        mark = max(ABOUT, *(each.mark for each in counted.values()))
        sizes |= {path: Size(round(rate * lengths[path]), mark) for path in alike} | counted
    return [sizes[path] for path in paths]


def table_rows(path: UPath) -> Size:
    kind = format_of(path)
    if is_table(path) and kind != "VOTable":  # which would be parsed whole
        open_table(path)  # for its refusals
    if kind == "FITS":
        with open_bytes(path) as file:
            return Size(first_table(path, file)["NAXIS2"])
    if kind == "Parquet":
        from pyarrow.parquet import ParquetFile

        with open_bytes(path) as file:
            return Size(ParquetFile(file).metadata.num_rows)
    start, scale = _start(path)
    if kind == "VOTable" and b"<TR" not in start:  # binary, with some four bytes a field
        return Size(ceil(scale * len(start) / (4 * max(start.count(b"<FIELD"), 1))), AT_MOST)
    if kind == "VOTable":
        rows = start.count(b"<TR")
    else:  # the GANN author's tables have no header
        rows = sum(line.strip()[:1] not in b"#" for line in start.splitlines()) - is_table(path)
    return Size(round(scale * max(rows, 0)), EXACT if scale == 1 else ABOUT)


def spectra_rows(path: UPath) -> Size:
    basis, rows_a_spectrum = spectra_form(path)
    if rows_a_spectrum:
        size = table_rows(path)
        return Size(ceil(size.rows / rows_a_spectrum), size.mark)
    start, scale = _start(path)
    numbers = basis.size
    if re.search(rb"correlations|covariance", start):
        numbers += sum(size * (size - 1) // 2 for size in band_sizes()[basis.release])
    return Size(ceil(scale * len(start) / (4 * numbers)), AT_MOST)


def spectra_form(path: UPath) -> tuple[Basis, int | None]:
    """The basis, and the rows that a spectrum takes, if the format can tell without being parsed whole."""
    if is_avro(path) or format_of(path) == "VOTable":
        continuous = is_avro(path) or b"bp_coef" in _start(path)[0].lower()
        return release_basis(_USUAL_RELEASE, "coefficients" if continuous else "calibrated"), None
    table = open_table(path)
    continuous = bool(names := spectrum_columns(table, CONTINUOUS[0]))
    if not (names := names or spectrum_columns(table, "flux")):
        raise GannError(f"{public(path)}: no spectra here (it has {table.listing()}); give an XP file")
    width = len(names)
    if width == 1 and (first := next(table.batches(names, rows=1), None)):
        cell = first[names[0]][0]
        width = cell.count(",") + 1 if isinstance(cell, str) else np.size(cell)
    if continuous:
        fitting = [release for release, bands in band_sizes().items() if bands[0] == width]
        return release_basis([*fitting, _USUAL_RELEASE][0], "coefficients"), 1
    bases = [release_basis(release, "calibrated") for release in (_USUAL_RELEASE, *band_sizes())]
    basis = next((each for each in bases if each.size == width), bases[0])
    return basis, basis.size if width == 1 else 1


def _length(path: UPath) -> int:
    if (length := size_of(path)) is None:
        raise GannError(f"{public(path)} does not exist; check the path")
    return length


def _start(path: UPath) -> tuple[bytes, float]:
    """A file's first bytes, unpacked, and how many times longer the whole is."""
    with path.open("rb") as file:
        rest = packed = file.read(_SAMPLED_BYTES)
    if not packed:
        raise GannError(f"{public(path)}: the file is empty; download or export it again")
    if not packed.startswith(b"\x1f\x8b"):
        return packed, _length(path) / len(packed)
    # Not through `open_bytes`, which reads ahead and so hides how many packed bytes gave these.
    start = bytearray()
    try:
        while rest.startswith(b"\x1f\x8b") and len(start) < _MOST_UNPACKED:
            member = zlib.decompressobj(zlib.MAX_WBITS | 16)
            start += member.decompress(rest, _MOST_UNPACKED)
            rest = member.unused_data or member.unconsumed_tail
    except zlib.error:
        raise GannError(f"{public(path)}: the file is truncated or damaged; download it again") from None
    return bytes(start), _length(path) / (len(packed) - len(rest))
