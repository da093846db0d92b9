"""What the readers of all formats share."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from isal import igzip
from upath import UPath


@dataclass(frozen=True)
class Column:
    """A column as the file declares it."""

    name: str
    unit: str = ""
    description: str = ""


# A format's reader returns its columns, and a function that fetches some of them by position. That
# function yields runs of rows, at least one, as NumPy arrays (masked or not) or Arrow arrays. Its second
# argument is how many rows the caller will hold; a run is no longer than that, or than some megabytes.
Run = list[Any]
Fetch = Callable[[Sequence[int], int], Iterator[Run]]
Source = tuple[list[Column], Fetch]


@contextmanager
def open_bytes(path: UPath, **options: Any) -> Iterator[Any]:
    """Archives serve gzip under plain names and browsers unpack `.gz`, so the content decides."""
    with path.open("rb", **options) as opened:
        # All who open a memory:// path are given one object, and would move each other's place in it.
        file = io.BytesIO(opened.getvalue()) if isinstance(opened, io.BytesIO) else opened
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield igzip.IGzipFile(fileobj=file, mode="rb") if packed else file


@contextmanager
def open_text(path: UPath) -> Iterator[io.TextIOWrapper]:
    with open_bytes(path) as file:
        yield io.TextIOWrapper(file, encoding="utf-8-sig")
