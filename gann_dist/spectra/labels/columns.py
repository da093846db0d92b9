"""Which columns of a table are labels, and their values row for row."""

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Columns
from gann_dist.spectra.schema import GAIA_VARIABLES, LABELS, SURVEY_VARIABLES, VARIABLES
from gann_dist.stars import schema as star_schema
from gann_dist.stars.catalogue import names, values
from gann_dist.stars.catalogue.assemble import TRUTH_WORDS, Assembly
from gann_dist.stars.catalogue.flags import WHOLE_FIT, Flag, find_flags
from gann_dist.stars.catalogue.mapping import Header, Plan, find_errors

ELEMENTS = names.GALAH_ALPHA_ELEMENTS
SCHEMA = VARIABLES | {name: star_schema.VARIABLES[name] for name in ELEMENTS}
SCHEMA |= {f"{name}_error": VARIABLES["alpha_fe_error"] for name in ELEMENTS}

# Gaia's own estimates are left to --column: a table brought for its magnitudes must not replace a survey.
NAMES = {
    "teff": ("t_eff", "teff_k", "t_eff_k"),
    "logg": ("log_g", "logg_cgs"),
    "fe_h": names.PLAIN["fe_h"],
    "alpha_fe": names.PLAIN["alpha_fe"],
    "bp_n_transits": (),
    "rp_n_transits": (),
    "g_mag": tuple(f"{prefix}phot_g_mean_mag" for prefix in ("", "gaiadr3_", "gaiaedr3_", "gaia_")),
}
GREEN_ARM = ("snr_px_ccd2", "snr_c2_iraf", "snr_c2")
LOG_TEFF = ("log_teff", "logteff", "log_t_eff", "logt")


class Recipe:
    """How a table gives its labels, decided from its header. `plan.columns` is empty if it has none."""

    def __init__(self, header: Header, chosen: dict[str, str], *, of_spectra: bool) -> None:
        surveys = [survey for survey, marks in names.SURVEY_MARKS.items() if header.all(marks)]
        self.header, self.plan = header, Plan(surveys[0] if len(surveys) == 1 else None, True, chosen)
        self.flags: list[Flag] = []
        self.element_flags: list[Flag] = []
        self.metallicity: str | None = None  # the [M/H] that turns [alpha/M] into [alpha/Fe]
        for variable, spellings in NAMES.items():
            self._find(variable, spellings)
        columns = self.plan.columns
        if "teff" not in columns and (column := header.first(LOG_TEFF)):
            cause = f"{column} is a logarithm, and is not read as teff"
            if not of_spectra:
                raise GannError(f"{header.path}: {cause}; add a column teff, in K")
            self.plan.notes.append(cause)
        if not any(name in columns for name in LABELS):
            return
        # Beside a spectrum, a plain S/N is that spectrum's.
        plain = () if of_spectra or header.all(["flux"]) else ("snr", "s_n")
        self._find("label_snr", (*GREEN_ARM, *plain, "snrev"))
        self._find_flags()
        self._find_alpha()
        for variable in (*LABELS, *ELEMENTS):
            if variable in columns and (sides := find_errors(header, self.plan, variable)):
                self.plan.errors[variable] = sides
        if "alpha_fe_error" in chosen and self._elements():
            self.plan.errors["alpha_fe"] = [chosen["alpha_fe_error"]]

    def _find(self, variable: str, spellings: tuple[str, ...]) -> None:
        column = self.plan.chosen.get(variable) or self.header.named(variable, variable)
        for key in spellings:
            column = column or self.header.one(variable, self.header.all([key]))
        if column:
            self.plan.columns[variable] = column

    def _elements(self) -> list[str]:
        return [name for name in ELEMENTS if name in self.plan.columns]

    def _find_flags(self) -> None:
        header, plan = self.header, self.plan
        if column := plan.chosen.get("label_flag") or header.named("label_flag", "label_flag"):
            self.flags = [Flag(column, "label_flag")]
            return
        self.flags = find_flags(header, plan)
        for variable in ("teff", "logg"):
            if names.key_of(plan.columns.get(variable, "")) in (variable, *NAMES[variable]):
                self.flags += [Flag(column, variable) for column in header.all(WHOLE_FIT)]
        self.flags = list({flag.column: flag for flag in self.flags}.values())

    def _find_alpha(self) -> None:
        header, plan = self.header, self.plan
        alpha, iron = (names.key_of(plan.columns.get(name, "")) for name in ("alpha_fe", "fe_h"))
        if not alpha and plan.survey == "GALAH":
            for element in ELEMENTS:
                self._find(element, names.PLAIN[element])
            self.element_flags = [
                flag
                for flag in find_flags(header, plan)
                if flag.variable in ELEMENTS and names.key_of(flag.column) not in WHOLE_FIT
            ]
        elif alpha in names.ALPHA_M and iron in ("fe_h", "feh") and "alpha_fe" not in plan.chosen:
            self.metallicity = header.first(names.M_H)

    def wanted(self) -> list[str]:
        flags = [flag.column for flag in self.flags + self.element_flags]
        return [*self.plan.wanted(), *flags, *([self.metallicity] if self.metallicity else [])]

    def verbatim(self) -> list[str]:
        return [flag.column for flag in self.flags if flag.is_text]

    def build(self, raw: dict[str, np.ndarray]) -> tuple[Columns, dict[str, str], dict[str, np.ndarray]]:
        """The values, where each variable came from, and a mask for each reason to blank."""
        stars = Assembly(self.header, self.plan, raw, SCHEMA)
        stars.build(self.element_flags)
        data, mapping = stars.data, stars.mapping
        if self.metallicity:
            metals = values.check(self.header, "fe_h", self.metallicity, raw[self.metallicity]).values
            known = np.isfinite(data["alpha_fe"])
            data["alpha_fe"] = (data["alpha_fe"] + metals - data["fe_h"]).astype(np.float32)
            stars.blanked["alpha_fe: no [M/H] or [Fe/H] to convert with"] = known & np.isnan(data["alpha_fe"])
            alpha, iron = self.plan.columns["alpha_fe"], self.plan.columns["fe_h"]
            mapping["alpha_fe"] = f"{alpha} + {self.metallicity} - {iron}"
        elements = self._elements()
        if elements and "alpha_fe_error" not in data and all(f"{name}_error" in data for name in elements):
            used = np.isfinite([data[name] for name in elements])
            variances = np.where(used, np.square([data[f"{name}_error"] for name in elements]), 0)
            data["alpha_fe_error"] = np.sqrt(variances.sum(axis=0)) / used.sum(axis=0).clip(1)
            mapping["alpha_fe_error"] = "error of that mean"
        if "alpha_fe_error" in data:
            data["alpha_fe_error"][np.isnan(data["alpha_fe"])] = np.nan
        if self.flags:
            data["label_flag"] = np.any([self._raised(flag, raw[flag.column]) for flag in self.flags], axis=0)
            mapping["label_flag"] = ", ".join(flag.column for flag in self.flags)
        kept = [name for name in (*SURVEY_VARIABLES, *GAIA_VARIABLES) if name in data]
        return (
            {name: data[name].astype(np.float32, copy=False) for name in kept},
            {name: mapping[name] for name in kept},
            stars.blanked,
        )

    def _raised(self, flag: Flag, cells: np.ndarray) -> np.ndarray:
        if cells.ndim > 1:
            raise GannError(
                f"{self.header.path}: {flag.column} does not hold one value a row; "
                "choose another with --column label_flag=COLUMN"
            )
        if cells.dtype == object and set(map(str.lower, cells)) <= TRUTH_WORDS.keys():
            cells = np.array([TRUTH_WORDS[word.lower()] for word in cells])
        return flag.raised(self.header, cells)
