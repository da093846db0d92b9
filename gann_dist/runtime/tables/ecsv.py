"""ECSV: astropy reads the header, and Arrow the rows, of which astropy would hold every cell at once."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table.meta import get_header_from_yaml
from astropy.units import Unit
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.tables.delimited import Layout, read_cells, split_line
from gann_dist.runtime.tables.source import Column, Run, Source, open_text

# The Gaia archive writes null where the standard has an empty cell.
BLANKS = ("", "null")
NUMBERS = ("bool", "int", "uint", "float")


def open_ecsv(path: UPath) -> Source:
    header, line, number = _read_header(path)
    declared = {column["name"]: column for column in header["datatype"]}
    names, separator = list(declared), header.get("delimiter", " ")
    if split_line(line, separator) != [name.strip() for name in names]:
        raise GannError(f"{path}: line {number} does not name the columns that the header declares; mend it")
    columns = [
        Column(
            name, str(Unit(about.get("unit") or "", parse_strict="silent")), about.get("description") or ""
        )
        for name, about in declared.items()
    ]
    layout = Layout(separator, line, columns, number, strict=True)
    # Astropy may keep a column's mask in a second column.
    serialized = dict(header.get("meta") or {}).get("__serialized_columns__", {})
    masks = {name: f"{name}.mask" for name in serialized if name in declared and f"{name}.mask" in declared}
    shown = [column for column in columns if column.name not in masks.values()]

    def fetch(wanted: Sequence[int], rows: int) -> Iterator[Run]:
        chosen = [shown[index].name for index in wanted]
        needed = chosen + [masks[name] for name in chosen if name in masks]
        for texts in read_cells(path, layout, [names.index(name) for name in needed]):
            run = {name: _typed(path, text, declared[name]) for name, text in zip(needed, texts, strict=True)}
            yield [_masked(run[name], run[masks[name]]) if name in masks else run[name] for name in chosen]

    return shown, fetch


def _read_header(path: UPath) -> tuple[dict[str, Any], str, int]:
    """What the comments declare, the line of column names, and its number."""
    comments = []
    with open_text(path) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if line.startswith("#"):
                comments.append(line[1:])
            elif line:
                if not comments or "%ECSV" not in comments[0]:
                    raise GannError(
                        f"{path}: this has no ECSV header; give it the extension of its real format"
                    )
                return get_header_from_yaml(filter(None, comments)), line, number
    raise EOFError


def _typed(path: UPath, text: pa.Array, about: dict[str, Any]) -> pa.Array:
    text = pc.ascii_trim_whitespace(text)
    text = pc.if_else(pc.is_in(text, pa.array(BLANKS)), None, text)
    item, bracket, shape = (about.get("subtype") or "").partition("[")
    try:
        if bracket and item != "json":
            return _arrays(text, _arrow_type(item), json.loads(bracket + shape))
        kind = _arrow_type(about["datatype"])
        return (pc.ascii_ltrim(text, "+") if pa.types.is_integer(kind) else text).cast(kind)
    except (ValueError, TypeError) as error:
        raise GannError(
            f"{path}: {about['name']} does not hold the {about.get('subtype') or about['datatype']} that the "
            f"header declares ({str(error).splitlines()[0][:100]}); mend it, or fetch the file again if it "
            "is truncated"
        ) from None


def _arrow_type(name: str) -> pa.DataType:
    if name in ("float16", "float128"):
        return pa.float64()
    return pa.from_numpy_dtype(np.dtype(name)) if name.startswith(NUMBERS) else pa.string()


def _arrays(text: pa.Array, kind: pa.DataType, shape: list[int | None]) -> pa.Array:
    """Cells of JSON. Only the last axis may vary in length, and a blank has the shape of the others."""
    blank = "null" if None in shape else json.dumps(np.full([size or 0 for size in shape], None).tolist())
    for size in reversed(shape):
        kind = pa.list_(kind, size or -1)
    return pa.array([json.loads(cell) for cell in text.fill_null(blank).to_pylist()], kind)


def _masked(values: pa.Array, mask: pa.Array) -> pa.Array:
    if pa.types.is_fixed_size_list(values.type):
        return pa.FixedSizeListArray.from_arrays(_masked(values.flatten(), mask.flatten()), type=values.type)
    return pc.if_else(mask, None, values)
