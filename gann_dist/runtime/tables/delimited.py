"""CSV and its relatives, as people save them: any usual separator, with comments and titles."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.tables.source import Column, Source, open_text

SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE_LINES = 50
BATCH_CHARACTERS = 1 << 24
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
# A comment, or a row of empty cells. "#N/A" is a spreadsheet's missing value.
SKIPPED = re.compile(r'\s*#(?!N/A)|[\s,;|"]*$')
SUMMARY = re.compile(r'[\s,;|"]*(total|sum|mean|average)[\s"]*[,;|\t]', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    header: str
    columns: list[Column]
    lines_before_data: int


def open_delimited(path: UPath) -> Source:
    with open_text(path) as file:
        layout = _find_layout(path, file)
    return layout.columns, lambda wanted: _fetch(path, layout, wanted)


def _split(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line.rstrip("\n")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _find_layout(path: UPath, file: TextIO) -> Layout:
    lines: list[tuple[int, str]] = []
    comments = []
    for number, line in enumerate(file, 1):
        if "\0" in line:
            raise GannError(f"{path}: this is not UTF-8 text; save it again as UTF-8 (CSV UTF-8)")
        if not SKIPPED.match(line):
            lines.append((number, line))
        elif not lines and "#" in line:
            comments.append((number, line.lstrip("# ")))
        if len(lines) == SAMPLE_LINES:
            break
    if not lines:
        raise GannError(f"{path}: the file has no rows, only comments; export the table again")

    separator, width = _find_separator([line for _, line in lines])
    rows = [_split(line, separator) for _, line in lines]
    # A title above the header fills few cells of its row.
    first = next((n for n, cells in enumerate(rows) if 2 * sum(map(bool, cells)) > width), 0)
    number, header = lines[first]
    if 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in rows[first]) >= width:
        # numpy.savetxt and others put the header behind a comment mark.
        named = [comment for comment in comments if len(_split(comment[1], separator)) == width]
        if not named:
            raise GannError(f"{path}: line {number} holds numbers, not column names; add a header line")
        number, header = named[-1]
    names = _split(header, separator)
    units = [""] * len(names)
    for below in (1, 2):
        # VizieR follows the names with a line of units and a line of dashes.
        if first + below < len(rows) and all(re.fullmatch("-+", cell) for cell in rows[first + below]):
            number = lines[first + below][0]
            if below == 2 and len(rows[first + 1]) == len(names):
                units = rows[first + 1]
    return Layout(separator, header, [Column(*pair) for pair in zip(names, units, strict=True)], number)


def _find_separator(lines: list[str]) -> tuple[str, int]:
    """The separator that cuts most lines into one number of cells, and that number."""
    best = (0, ",", 1)
    for separator in SEPARATORS:
        if separator == " " and best[0]:
            break
        widths = Counter(len(_split(line, separator)) for line in reversed(lines))
        width, agreeing = widths.most_common(1)[0]
        if width > 1 and agreeing > best[0]:
            best = (agreeing, separator, width)
    return best[1:]


def _is_row(line: str, layout: Layout) -> bool:
    """A full row of empty cells is kept, so that later rows keep their numbers."""
    cells = _split(line, layout.separator)
    return line.strip(" \n") != "" and len(cells) == len(layout.columns) and not any(cells)


def _batches(file: TextIO, layout: Layout) -> Iterator[list[str]]:
    """Whole rows, without comments, blank lines, or the headers that joining files leaves behind."""
    for _ in islice(file, layout.lines_before_data):
        pass
    batch: list[str] = []
    size, quoted = 0, False
    for line in file:
        if not quoted and (line == layout.header or (SKIPPED.match(line) and not _is_row(line, layout))):
            continue
        if '"' in line and line.count('"') % 2:
            quoted = not quoted
        if layout.separator == " ":
            line = " ".join(line.split()) + "\n"
        batch.append(line)
        size += len(line)
        if size > BATCH_CHARACTERS and not quoted:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _fetch(path: UPath, layout: Layout, wanted: Sequence[int]) -> list[Any]:
    names = [str(index) for index in wanted]
    chunks: list[list[pa.Array]] = [[] for _ in wanted]
    last = ""
    with open_text(path) as file:
        for batch in _batches(file, layout):
            last = next((line for line in reversed(batch) if not SKIPPED.match(line)), last)
            table = _parse(path, layout, batch, names)
            for column, name in zip(chunks, names, strict=True):
                # Take off the apostrophe that keeps a spreadsheet from running the cell.
                column += pc.replace_substring_regex(table[name], r"^'([-+=@])", r"\1").chunks
    if summary := SUMMARY.match(last):
        raise GannError(f"{path}: the last row is a spreadsheet's {summary[1]!r}, not data; remove it")
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _parse(path: UPath, layout: Layout, lines: list[str], names: list[str]) -> pa.Table:
    """Every cell is read as text: inferring types would round the ids of a column with gaps."""
    ragged = []

    def stop(row: Any) -> str:
        ragged.append(row)
        return "error"

    body = "".join(lines).encode()
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(
                column_names=[str(index) for index in range(len(layout.columns))],
                use_threads=False,
                block_size=len(body) + 1,
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=stop
            ),
            arrow_csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise GannError(
            f"{path}: the row starting {row.text[:40]!r} has {row.actual_columns} cells but the header has "
            f"{row.expected_columns}; mend or remove it, or fetch the file again if it is truncated"
        ) from None
    if body.count(b'"') % 2 and table.num_rows < len(lines):
        raise GannError(f"{path}: a quotation mark is never closed, which hides later rows; remove it")
    return table
