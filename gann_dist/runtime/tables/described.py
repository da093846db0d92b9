"""Formats that describe their own columns: Parquet, VOTable and machine-readable tables."""

import io
from collections.abc import Iterator, Sequence

from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.tables.source import Column, Run, Source, open_bytes, open_text

COLUMN_BUFFER_BYTES = 1 << 20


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

    def fetch(wanted: Sequence[int], rows: int) -> Iterator[Run]:
        names = [columns[index].name for index in wanted]
        masked = [name for name in names if name in masks and not pa.types.is_nested(schema.field(name).type)]
        # The columns are read by turns, so a remote file's read-ahead would be thrown away at each.
        with open_bytes(path, cache_type="none") as file:
            # With no buffer, Arrow loads all of a column's row group.
            reader = pq.ParquetFile(file, pre_buffer=False, buffer_size=COLUMN_BUFFER_BYTES)
            if not reader.metadata.num_rows:
                yield [pa.array([], schema.field(name).type) for name in names]
                return
            # Arrow's own threads must not call back into a Python file.
            for run in reader.iter_batches(
                rows, columns=names + [masks[n] for n in masked], use_threads=False
            ):
                yield [pc.if_else(run[masks[n]], None, run[n]) if n in masked else run[n] for n in names]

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
    names = table.array.dtype.names
    return columns, lambda wanted, _: iter([[table.array[names[index]] for index in wanted]])


def open_mrt(path: UPath) -> Source:
    from astropy.io import ascii

    with open_text(path) as file:
        text = file.read()
    lines = [line for line in text.split("\n") if line.strip()]
    # Fixed-width parsing would take a row that was cut short for one with blanks.
    if not text.endswith("\n") and len(lines[-1]) < len(lines[-2].rstrip()):
        raise EOFError
    table = ascii.read(lines, format="mrt", guess=False)
    columns = [
        Column(name, str(column.info.unit or ""), column.info.description or "")
        for name, column in table.columns.items()
    ]
    return columns, lambda wanted, _: iter([[table.columns[index] for index in wanted]])
