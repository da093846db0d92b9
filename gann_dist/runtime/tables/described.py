"""Formats that describe their own columns: Parquet, ECSV, VOTable and machine-readable tables."""

import io
from collections.abc import Sequence
from typing import Any

from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.tables.source import Column, Source, open_bytes, open_text


def open_parquet(path: UPath) -> Source:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    with open_bytes(path) as file:
        schema = pq.ParquetFile(file).schema_arrow
    declared = _astropy_declarations(schema.metadata or {})
    # Astropy keeps a column's mask in a second column.
    masks = {name: f"{name}.mask" for name in schema.names if f"{name}.mask" in declared}
    columns = []
    for field in schema:
        about = {key.decode(): value.decode() for key, value in (field.metadata or {}).items()}
        about |= declared.get(field.name, {})
        if field.name not in masks.values():
            columns.append(Column(field.name, about.get("unit", ""), about.get("description", "")))

    def fetch(wanted: Sequence[int]) -> list[Any]:
        names = [columns[index].name for index in wanted]
        masked = [name for name in names if name in masks and not pa.types.is_nested(schema.field(name).type)]
        with open_bytes(path) as file:
            # Arrow's own threads must not call back into a Python file.
            table = pq.ParquetFile(file, pre_buffer=False).read(
                names + [masks[name] for name in masked], use_threads=False
            )
        return [pc.if_else(table[masks[n]], None, table[n]) if n in masked else table[n] for n in names]

    return columns, fetch


def _astropy_declarations(metadata: dict[bytes, bytes]) -> dict[str, dict[str, str]]:
    if b"table_meta_yaml" not in metadata:
        return {}
    from astropy.table.meta import get_header_from_yaml

    header = get_header_from_yaml(metadata[b"table_meta_yaml"].decode().splitlines())
    return {column["name"]: column for column in header["datatype"]}


def open_votable(path: UPath) -> Source:
    from astropy.io import votable

    with open_bytes(path) as file:
        document = votable.parse(io.BytesIO(file.read()), verify="ignore")
    table = next(document.iter_tables(), None)
    if table is None:
        raise GannError(f"{path}: this VOTable holds no table; check that the query succeeded")
    columns = [
        Column(field.name or field.ID, str(field.unit or ""), field.description or "")
        for field in table.fields
    ]
    return columns, lambda wanted: [table.array[table.array.dtype.names[index]] for index in wanted]


def open_ecsv(path: UPath) -> Source:
    from astropy.io import ascii

    with open_text(path) as file:
        lines = file.readlines()
    # The Gaia archive writes null where the standard has an empty cell.
    return _loaded(ascii.read(lines, format="ecsv", guess=False, fill_values=[("", "0"), ("null", "0")]))


def open_mrt(path: UPath) -> Source:
    from astropy.io import ascii

    with open_text(path) as file:
        text = file.read()
    lines = [line for line in text.split("\n") if line.strip()]
    # Fixed-width parsing would take a row that was cut short for one with blanks.
    if not text.endswith("\n") and len(lines[-1]) < len(lines[-2].rstrip()):
        raise EOFError
    return _loaded(ascii.read(lines, format="mrt", guess=False))


def _loaded(table: Any) -> Source:
    """Text with no index has to be parsed whole, so its columns are already in memory."""
    columns = [
        Column(name, str(column.info.unit or ""), column.info.description or "")
        for name, column in table.columns.items()
    ]
    return columns, lambda wanted: [table.columns[index] for index in wanted]
