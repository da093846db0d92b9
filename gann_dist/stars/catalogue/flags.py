"""The surveys' own verdicts on their abundances."""

from dataclasses import dataclass

import numpy as np

from gann_dist.errors import GannError
from gann_dist.stars.catalogue import names
from gann_dist.stars.catalogue.mapping import Header, Plan
from gann_dist.stars.catalogue.values import as_numbers
from gann_dist.stars.schema import DEX

STAR_BAD = 1 << 23
WHOLE_FIT = ("aspcapflag", "flag_sp", "flag_cannon")
# flags_gspspec has a digit for each test: 13 for the stellar parameters, then two for each element.
GSPSPEC_PARAMETERS = 13
GSPSPEC_ELEMENTS = {"n_fe": 13, "mg_fe": 15, "si_fe": 17, "ca_fe": 21, "ti_fe": 23, "ni_fe": 31}


@dataclass(frozen=True)
class Flag:
    column: str
    variable: str  # the one that it blanks

    @property
    def is_text(self) -> bool:
        return names.key_of(self.column) == "flags_gspspec"

    def raised(self, header: Header, values: np.ndarray) -> np.ndarray:
        if self.is_text:
            return self._gspspec(header, values)
        numbers = np.nan_to_num(as_numbers(header, self.column, values), posinf=0).clip(0, 2.0**62)
        if names.key_of(self.column) == "aspcapflag":
            return (values if values.dtype.kind == "i" else numbers).clip(0).astype(np.int64) & STAR_BAD != 0
        return numbers != 0

    def _gspspec(self, header: Header, values: np.ndarray) -> np.ndarray:
        if values.dtype != object and np.isnan(values).all():
            return np.zeros(len(values), bool)
        if values.dtype != object or any(text.strip("0123456789") and text[0].isdigit() for text in values):
            raise GannError(
                f"{header.path}: {self.column} was saved as a number and has lost digits; "
                "export it as text, or pass --no-quality-flags"
            )
        start = GSPSPEC_ELEMENTS.get(self.variable)
        tests = (text[:GSPSPEC_PARAMETERS] + (text[start : start + 2] if start else "") for text in values)
        return np.array([digits.isdigit() and int(digits) > 0 for digits in tests], bool)


def find_flags(header: Header, plan: Plan) -> list[Flag]:
    flags = []
    for variable, column in plan.columns.items():
        if variable not in DEX:
            continue
        key = names.key_of(column)
        keys = [f"{key}_flag", f"flag_{key}"] if plan.survey or header.all(["aspcapflag", "flag_sp"]) else []
        # A survey's verdict on its fit says nothing of a column that the user measured.
        if key in (variable, *names.PLAIN[variable]):
            keys = [*WHOLE_FIT, *keys]
        elif key.endswith("_gspspec"):
            keys = ["flags_gspspec"]
        flags += [Flag(found, variable) for found in header.all(keys)]
    return flags
