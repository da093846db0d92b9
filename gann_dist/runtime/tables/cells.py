"""Turn what a format's library returns into plain NumPy arrays."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = ("", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "-", "--", "---", "...", "…")
WITH_POINT = r"^[-+]?\d*\.\d+([eE][-+]?\d+)?$"
WITH_COMMA = r"^[-+−]?\d*,\d+([eE][-+]?\d+)?$"
THOUSANDS = r"^[-+−]?[1-9]\d{0,2},\d{3}$"


def to_arrays(columns: dict[str, Any], verbatim: Collection[str]) -> dict[str, np.ndarray]:
    columns = {name: _unpack(values) for name, values in columns.items()}
    spelled = {
        name: values
        for name, values in columns.items()
        if isinstance(values, pa.Array) and name not in verbatim
    }
    decimal_comma = _has_decimal_commas(spelled.values())
    columns |= {name: _parse(values, decimal_comma) for name, values in spelled.items()}
    return {name: _fill(values) for name, values in columns.items()}


def is_blank(text: np.ndarray) -> np.ndarray:
    """Where an array of str holds one of the usual spellings of "no value"."""
    return _blank(pa.array(text, pa.large_string())).to_numpy(zero_copy_only=False)


def _blank(text: pa.Array) -> pa.Array:
    return pc.is_in(pc.utf8_lower(text), pa.array(BLANKS, text.type))


def _unpack(values: Any) -> Any:
    """Text becomes a trimmed Arrow array, and all else a NumPy array that may be masked."""
    if isinstance(values, pa.ChunkedArray | pa.Array):
        return _from_arrow(values)
    data, mask = np.asarray(np.ma.getdata(values)), np.ma.getmaskarray(values)
    if data.dtype.kind == "O" and len(data) and isinstance(data[0], np.ndarray):
        return _stack(list(data))
    if data.dtype.kind not in "OSU":
        return np.ma.array(data.astype(data.dtype.newbyteorder("="), copy=False), mask=mask)
    if data.dtype.kind == "S":
        data = np.char.decode(data, "utf-8", "replace")
    if data.ndim > 1:
        return np.where(mask, "", np.char.strip(data.astype(str))).astype(object)
    return _from_arrow(pa.array(data.astype(str).tolist(), pa.large_string(), mask=mask))


def _from_arrow(values: Any) -> Any:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _from_arrow(values.cast(kind.value_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        flat = _fill(_from_arrow(pc.list_flatten(values)))
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        if len(set(lengths)) == 1:
            return flat.reshape(len(values), lengths[0], *flat.shape[1:])
        return _stack(np.split(flat, np.cumsum(lengths)[:-1])) if len(values) else flat
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        data = values.fill_null(pa.scalar(0).cast(kind)).to_numpy(zero_copy_only=False)
        return np.ma.array(data, mask=values.is_null().to_numpy(zero_copy_only=False))
    text = pc.utf8_trim_whitespace(values.cast(pa.large_string()).fill_null(""))
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _stack(rows: list[np.ndarray]) -> np.ndarray:
    """Arrays of varying length, padded to the longest."""
    stacked = np.ma.masked_all((len(rows), max(row.size for row in rows)), rows[0].dtype.newbyteorder("="))
    for index, row in enumerate(rows):
        stacked[index, : row.size] = row.ravel()
    return stacked


def _has_decimal_commas(columns: Collection[pa.Array]) -> bool:
    """One value such as 0,25 settles it. 4,664 alone does not, nor does a table that has points too."""

    def holds(text: pa.Array, pattern: str) -> Any:
        return pc.match_substring_regex(text, pattern)

    with_commas = [text for text in columns if pc.any(pc.match_substring(text, ",")).as_py()]
    return any(
        pc.any(pc.and_not(holds(text, WITH_COMMA), holds(text, THOUSANDS))).as_py() for text in with_commas
    ) and not any(pc.any(holds(text, WITH_POINT)).as_py() for text in columns)


def _parse(text: pa.Array, decimal_comma: bool) -> Any:
    """The numbers that a text column spells, or the text itself if any cell is not one."""
    cells = pc.if_else(_blank(text), None, text)
    cells = pc.utf8_ltrim(pc.replace_substring(cells, "−", "-"), "+")
    if decimal_comma:
        cells = pc.replace_substring(cells, ",", ".")
    whole = pc.all(pc.utf8_is_digit(pc.utf8_ltrim(cells, "-"))).as_py()
    try:
        return _from_arrow(cells.cast(pa.int64() if whole else pa.float64()))
    except pa.ArrowInvalid:
        return text


def _fill(values: Any) -> np.ndarray:
    if isinstance(values, pa.Array):
        return values.to_numpy(zero_copy_only=False)
    data, mask = np.ma.getdata(values), np.ma.getmaskarray(values)
    if not mask.any():
        return data
    if data.dtype.kind in "iu" and np.abs(data[~mask].astype(float)).max(initial=0) >= 2**53:
        return np.where(mask, "", data.astype(str)).astype(object)
    return np.where(mask, np.nan, data)
