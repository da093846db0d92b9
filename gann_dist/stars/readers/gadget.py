"""Gadget-style HDF5: one table split over numbered files, with a header in each."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.files import is_local, public

_NUMBERED = re.compile(r"(.+)\.(\d+)\.hdf5")


@contextmanager
def open_hdf5(path: UPath) -> Iterator[h5py.File]:
    try:
        with ExitStack() as stack:
            source = path.path if is_local(path) else stack.enter_context(path.open("rb"))
            # Locks fail on some shared filesystems, and inputs are never written.
            yield stack.enter_context(h5py.File(source, "r", locking=False))
    except FileNotFoundError:
        raise GannError(f"{public(path)} is missing; copy it again") from None
    except PermissionError:
        raise GannError(f"{public(path)} may not be read; check its permissions") from None
    except OSError as error:
        cause = "is truncated" if "truncated" in str(error) else "is damaged or is not HDF5"
        raise GannError(f"{public(path)} {cause}; copy it again") from None


def require(group: h5py.Group, name: str, path: UPath) -> Any:
    """A member of a group, in any letter case."""
    for found in group:
        if found.lower() == name.lower():
            return group[found]
    raise GannError(
        f"{public(path)} has no {f'{group.name}/{name}'.lstrip('/')}, "
        "which Auriga's layout needs (no other suite is read)"
    )


def integers(values: np.ndarray, what: str, path: UPath) -> np.ndarray:
    """Ids as int64, which some files store as floats."""
    if values.dtype.kind == "f" and not (np.abs(values) <= 2.0 ** (np.finfo(values.dtype).nmant + 1)).all():
        raise GannError(
            f"{public(path)} stores {what} as {values.dtype}, which rounds them; use a copy with integers"
        )
    return values.astype(np.int64, copy=False)


@dataclass(frozen=True)
class Header:
    path: UPath
    attrs: dict[str, Any]

    @classmethod
    def read(cls, path: UPath) -> "Header":
        with open_hdf5(path) as file:
            parameters = dict(file["Parameters"].attrs) if "Parameters" in file else {}
            return cls(path, parameters | dict(require(file, "Header", path).attrs))

    def number(self, name: str, default: float | None = None) -> float:
        if name not in self.attrs and default is None:
            raise GannError(f"{public(self.path)} has no {name} in its header; use a complete snapshot")
        return float(np.asarray(self.attrs.get(name, default)).flat[0])

    def total(self, particle_type: int) -> int | None:
        if "NumPart_Total" not in self.attrs:
            return None
        high = self.attrs.get("NumPart_Total_HighWord", [0] * 7)[particle_type]
        return int(self.attrs["NumPart_Total"][particle_type]) + 2**32 * int(high)


def numbered_files(member: UPath, count_attribute: str) -> list[UPath]:
    """All the files of the set that `member` belongs to. Each is then opened, so a gap is found."""
    match = _NUMBERED.fullmatch(member.name)
    if match is None:
        return [member]
    siblings = filter(None, (_NUMBERED.fullmatch(path.name) for path in member.parent.iterdir()))
    present = 1 + max(int(sibling[2]) for sibling in siblings if sibling[1] == match[1])
    count = int(Header.read(member).number(count_attribute, present))
    return [member.parent / f"{match[1]}.{number}.hdf5" for number in range(count)]


@dataclass(frozen=True)
class Table:
    """One HDF5 group's datasets, as rows across files. Rows are counted from shapes, as headers go stale."""

    group: str
    files: list[UPath]
    ends: np.ndarray
    widths: dict[str, tuple[int, ...]]

    @classmethod
    def scan(cls, files: list[UPath], group: str, fields: list[str]) -> "Table":
        counts = []
        widths: dict[str, tuple[int, ...]] = {}
        for path in files:
            with open_hdf5(path) as file:
                shapes = (
                    {name: require(file[group], name, path).shape for name in fields}
                    if len(file.get(group, ()))
                    else {}
                )
            lengths = {shape[0] for shape in shapes.values()}
            if len(lengths) > 1:
                raise GannError(f"{public(path)} has {group} fields of different lengths; copy it again")
            counts.append(lengths.pop() if lengths else 0)
            widths |= {name: shape[1:] for name, shape in shapes.items() if shape[0]}
        return cls(group, files, np.cumsum(counts), widths)

    @property
    def rows(self) -> int:
        return int(self.ends[-1])

    def read(self, start: int, stop: int, fields: list[str]) -> dict[str, np.ndarray]:
        pieces: dict[str, list[np.ndarray]] = {name: [] for name in fields}
        for path, first, end in zip(self.files, [0, *self.ends[:-1]], self.ends, strict=True):
            if max(start, first) < min(stop, end):
                with open_hdf5(path) as file:
                    for name in fields:
                        dataset = require(file[self.group], name, path)
                        pieces[name].append(dataset[max(start - first, 0) : min(stop, end) - first])
        return {
            name: parts[0] if len(parts) == 1 else np.concatenate(parts) for name, parts in pieces.items()
        }
