"""Open a table file: its column names and units first, then only the columns that are wanted."""

import warnings
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from gzip import BadGzipFile

import numpy as np
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.tables.formats import FORMATS, format_of
from gann_dist.runtime.tables.source import Column, Fetch, Source, open_bytes

SIGNATURES = {b"SIMPLE  =": "FITS", b"PAR1": "Parquet"}


@dataclass(frozen=True)
class Table:
    path: UPath
    columns: list[Column]
    _fetch: Fetch

    def read(self, names: Sequence[str], verbatim: Collection[str] = ()) -> dict[str, np.ndarray]:
        """The named columns, each of shape (rows, ...).

        Blank numbers are NaN, and text is an object array of str with "" for a blank. Text that
        spells numbers is converted, except in the `verbatim` columns. Integers that have blanks
        and are too large for a float come back as their digits, so that no id is rounded.
        """
        from gann_dist.runtime.tables.cells import to_arrays

        known = [column.name for column in self.columns]
        names = list(dict.fromkeys(names))
        for name in names:
            if name not in known:
                raise GannError(f"{self.path}: no column is called {name}; it has {self.listing()}")
            if known.count(name) > 1:
                raise GannError(f"{self.path}: {known.count(name)} columns are called {name}; rename one")
        with _explained(self.path):
            fetched = self._fetch([known.index(name) for name in names])
            return to_arrays(dict(zip(names, fetched, strict=True)), verbatim)

    def batches(
        self, names: Sequence[str], verbatim: Collection[str] = (), rows: int = 2**18
    ) -> Iterator[dict[str, np.ndarray]]:
        """The columns of `read`, in file order, `rows` rows at a time. Only the last batch is shorter."""
        whole = self.read(names, verbatim)
        for start in range(0, len(next(iter(whole.values()), ())), rows):
            yield {name: values[start : start + rows] for name, values in whole.items()}

    def listing(self, most: int = 12) -> str:
        """The first column names, for a message."""
        names = [" ".join(column.name.split())[:30] for column in self.columns]
        more = f" and {len(names) - most} more" if len(names) > most else ""
        return ", ".join(names[:most]) + more


def open_table(path: UPath) -> Table:
    if format_of(path) is None:
        raise GannError(f"{path}: not a known kind of table; save it as one of {', '.join(FORMATS)}")
    with _explained(path):
        return Table(path, *_open(path))


def _open(path: UPath) -> Source:
    from gann_dist.runtime.tables import delimited, described, fits

    with open_bytes(path) as file:
        head = file.read(1 << 16)
    kind = format_of(path)
    _check_content(path, head, kind)
    if kind == "FITS":
        return fits.open_fits(path)
    if kind == "Parquet":
        return described.open_parquet(path)
    if kind == "VOTable":
        return described.open_votable(path)
    if kind == "ECSV" or b"%ECSV" in head[:16]:
        return described.open_ecsv(path)
    if b"byte-by-byte description" in head.lower():
        return described.open_mrt(path)
    return delimited.open_delimited(path)


def _check_content(path: UPath, head: bytes, kind: str | None) -> None:
    """Name the usual results of a download that went wrong."""
    start = head[:1000].lower().lstrip(b"\xef\xbb\xbf \t\r\n")
    if not start:
        raise GannError(f"{path}: the file is empty; download or export it again")
    if start.startswith(b"<") and (b"<html" in start or b"<!doctype html" in start):
        raise GannError(f"{path}: this is a web page (HTML), not a table; download the file itself")
    if start.startswith(b"version https://git-lfs"):
        raise GannError(f"{path}: this is a Git LFS pointer, not a table; fetch it with git lfs pull")
    if head.startswith(b"PK\x03\x04"):
        raise GannError(f"{path}: this is a zip archive or a workbook; unpack it, or save it as CSV")
    found = next((name for signature, name in SIGNATURES.items() if head.startswith(signature)), None)
    if start.startswith(b"<") and b"<votable" in start:
        found = "VOTable"
    if found is not None and found != kind:
        raise GannError(f"{path}: this is a {found} file; rename it to end in .{found.lower()}")
    if found is None and kind in SIGNATURES.values():
        raise GannError(f"{path}: this is not a {kind} file; give it the extension of its real format")


@contextmanager
def _explained(path: UPath) -> Iterator[None]:
    """Keep the libraries quiet, and turn their many kinds of failure into one line."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (GannError, MemoryError, ImportError):
        raise
    except FileNotFoundError:
        raise GannError(f"{path}: no such file; check the path") from None
    except UnicodeDecodeError:
        raise GannError(f"{path}: the text is not UTF-8; save it again as UTF-8 (CSV UTF-8)") from None
    except (EOFError, zlib.error, BadGzipFile):
        raise GannError(f"{path}: the file is truncated or damaged; download or export it again") from None
    except (PermissionError, IsADirectoryError) as error:
        raise GannError(f"{path}: cannot be opened ({error.strerror}); give a readable file") from None
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:160]
        raise GannError(
            f"{path}: cannot be read as a {format_of(path)} table ({cause}); "
            "it may be truncated or damaged, so download or export it again"
        ) from error
