"""What the readers of all formats share."""

import gzip
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from upath import UPath


@dataclass(frozen=True)
class Column:
    """A column as the file declares it."""

    name: str
    unit: str = ""
    description: str = ""


# A format's reader returns its columns, and a function that fetches some of them by position.
# That function yields NumPy arrays (masked or not) or Arrow arrays.
Fetch = Callable[[Sequence[int]], list[Any]]
Source = tuple[list[Column], Fetch]


@contextmanager
def open_bytes(path: UPath) -> Iterator[Any]:
    """Archives serve gzip under plain names and browsers unpack `.gz`, so the content decides."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield gzip.GzipFile(fileobj=file) if packed else file


@contextmanager
def open_text(path: UPath) -> Iterator[io.TextIOWrapper]:
    with open_bytes(path) as file:
        yield io.TextIOWrapper(file, encoding="utf-8-sig")
