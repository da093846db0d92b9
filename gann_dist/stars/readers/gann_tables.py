"""The tables of Auriga stars that GANN's first author published: 22 columns and no header."""

import re

import numpy as np
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.files import public
from gann_dist.stars.chemistry import ELEMENTS, abundances
from gann_dist.stars.schema import VARIABLES, Catalogue

_COLUMNS = (
    "X",
    "Y",
    "Z",
    "mass",
    "radius",
    *ELEMENTS,
    "circularity",
    "age",
    "height",
    "vr",
    "be",
    "lz",
    "source",
    "accreted",
)
_MAPPING = {"id": "row number", "age": "tform, taken as an age", "circularity": "epsJ", "source": "pkmassid"}
_SUFFIXES = (".tot_dat", ".training")
_ROW = re.compile(rb"\s*(?:[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)(?:\s*,\s*|\s+|$)){22}$", re.IGNORECASE)


def gann_tables(path: UPath, *, stated: bool = False) -> list[UPath]:
    """The files at `path` if they are such tables, or else none. A folder holds one in numbered parts."""
    if path.is_dir():
        return sorted(path.glob("*.tot_dat"), key=lambda part: (len(part.name), part.name))
    if not path.is_file():
        return []
    if stated or path.name.lower().removesuffix(".gz").endswith(_SUFFIXES):
        return [path]
    with path.open("rb") as file:
        return [path] if _ROW.match(file.readline(2000).strip()) else []


def read_gann_tables(files: list[UPath]) -> Catalogue:
    table = np.concatenate([_read(path) for path in files])
    columns, first = dict(zip(_COLUMNS, table.T, strict=True)), _COLUMNS.index(ELEMENTS[0])
    if not 0.5 < (hydrogen := np.nanmedian(columns["h"])) < 0.8:
        raise GannError(
            f"{public(files[0])} has {hydrogen:.3g} for hydrogen, its sixth column; check the columns' order"
        )
    accreted = np.select([columns["accreted"] == 1, columns["accreted"] == 0], [1, 0], -1)
    data = {name: columns[name] for name in ("radius", "height", "circularity", "mass", "age")}
    data |= abundances(table[:, first : first + len(ELEMENTS)], ELEMENTS)
    data |= {"id": np.arange(len(table)), "accreted": accreted}
    data["source"] = np.where((accreted == 1) & (columns["source"] >= 0), columns["source"], -1)
    variables = {name: variable for name, variable in VARIABLES.items() if name in data}
    blanked = {"no iron or alpha elements": int(np.isnan(data["fe_h"] + data["alpha_fe"]).sum())}
    facts = {"rows_read": len(table), "mapping": _MAPPING, "dropped": {}, "blanked": blanked, "notes": []}
    data = {name: data[name].astype(variable.dtype) for name, variable in variables.items()}
    return Catalogue(data, variables, facts | {"attrs": {"origin": "Auriga"}})


def _read(path: UPath) -> np.ndarray:
    import pandas as pd

    try:
        with path.fs.open(path.path, compression="infer") as file:
            separator = "," if b"," in file.read(2000) else r"\s+"
            file.seek(0)
            table = (
                pd.read_csv(file, sep=separator, header=None, dtype=np.float64).dropna(how="all").to_numpy()
            )
    except ValueError as error:
        raise GannError(
            f"{public(path)} is not 22 columns of numbers with no header ({str(error).strip()})"
        ) from None
    if table.shape[1] < len(_COLUMNS) or np.isfinite(table[:, len(_COLUMNS) :]).any():
        raise GannError(
            f"{public(path)} has {table.shape[1]} columns, not the GANN author's 22; check --format"
        )
    return table[:, : len(_COLUMNS)]  # a trailing comma makes an empty column
