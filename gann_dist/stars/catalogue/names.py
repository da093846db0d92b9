"""The names that catalogues give their columns, each list in order of preference."""

import re

from gann_dist.stars.schema import ELEMENT_RATIOS

SURVEY_MARKS = {
    "APOGEE": ("apogee_id", "apogee", "apstar_id", "aspcap_id", "aspcapflag"),
    "GALAH": ("sobject_id", "galah_id", "galah", "flag_sp", "flag_cannon"),
}
GAIA_MODULES = ("_gspspec", "_gspphot")

GAIA_DR2_IDS = ("dr2_source_id", "gaia_dr2_id", "gaiadr2_source_id", "gaia_dr2_source_id", "gaiadr2")
GAIA_IDS = (
    *(
        spelling.format(release)
        for release in ("dr3", "edr3")
        for spelling in (
            "gaia{}_source_id",
            "gaia_{}_source_id",
            "{}_source_id",
            "source_id_{}",
            "gaia_{}_id",
            "gaia_{}",
            "gaia{}",
        )
    ),
    *("source_id", "gaia_source_id", "gaia_source", "gaia_id", "gaia"),
    *GAIA_DR2_IDS,
)
IDS = ("id", *GAIA_IDS, "sobject_id", "particle_id", "particleids", "star_id")
SURVEY_NAMES = ("apogee_id", "apogee", "tmass_id", "2mass_id", "2mass", "star_id", "designation")
NAMES = ("name", *SURVEY_NAMES, "star_name", "star", "object")
SIGNAL_TO_NOISE = ("snr", "snrev", "snr_px_ccd2", "snr_c2_iraf", "snr_c2", "s_n", "rv_expected_sig_to_noise")

M_H = ("m_h", "mh", "meh")
ALPHA_M = ("alpha_m", "alpham", "a_m")
PLAIN = {
    "fe_h": ("feh", *M_H),
    "alpha_fe": ("alphafe", "a_fe", "afe", *ALPHA_M),
    "age": ("age_gyr", "age_myr", "age_yr", "log_age_yr", "log_age_gyr"),
    "height": ("z_kpc", "zkpc", "z_pc", "z_gal", "zgal", "z_gc", "zgc", "galz"),
    "radius": ("radius_kpc", "r_sph"),
    **{name: (name.replace("_", ""),) for name in ELEMENT_RATIOS},
}
GAIA = {
    "fe_h": ("mh_gspspec", "mh_gspphot"),
    "alpha_fe": ("alphafe_gspspec",),
    "age": ("age_flame_spec", "age_flame"),
    **{f"{element}_fe": (f"{element}fe_gspspec",) for element in ("n", "mg", "si", "ca", "ti", "ni")},
}
PREFERRED = {
    "APOGEE": {name: PLAIN[name] for name in ("fe_h", "alpha_fe")},
    "GALAH": {name: PLAIN[name] for name in ("fe_h", "alpha_fe")} | {"age": ("age_bstep",)},
    "Gaia": GAIA,
}
STAND_INS = dict.fromkeys((*M_H, *GAIA["fe_h"]), "[M/H]") | dict.fromkeys(ALPHA_M, "[alpha/M]")
GALAH_ALPHA_ELEMENTS = ("mg_fe", "si_fe", "ca_fe", "ti_fe")

# By convention a capital R is the distance from the axis, and a small r that from the centre.
RADII = ("r_kpc", "rkpc", "r_pc", "r_gal", "rgal", "r_gc", "rgc")
CYLINDRICAL_RADII = ("r_cyl", "rcyl", "galr")

ERRORS = ("{}_err", "{}_error", "e_{}", "{}err", "err_{}", "{}_unc", "{}_sigma", "sigma_{}")
TWO_SIDED_ERRORS = (("{}_err_lo", "{}_err_hi"), ("{}_err_low", "{}_err_high"), ("{}_merr", "{}_perr"))

_UNIT_AT_END = re.compile(
    r"(.+?)\s*[\[(]\s*([gm]?yrs?|years?|[km]?pc|dex|msun|km/s|linear)\s*[\])]", re.IGNORECASE
)
_UNIT_IN_KEY = re.compile(r"(?:.*_|[rz])([gm]?yr|k?pc)")


def key_of(name: str) -> str:
    """One spelling for `[Fe/H]`, `FE_H`, VizieR's `__Fe_H_` and `Fe/H (dex)`."""
    if with_unit := _UNIT_AT_END.fullmatch(name):
        name = with_unit[1]
    return re.sub(r"[\W_]+", "_", name.lower().replace("α", "alpha")).strip("_")


def unit_in_name(name: str) -> str:
    """The unit that a name such as `age_myr` or `Age [Myr]` states."""
    found = _UNIT_AT_END.fullmatch(name) or _UNIT_IN_KEY.fullmatch(key_of(name))
    unit = found.groups()[-1] if found else ""
    return f"dex({unit})" if unit and unit != "dex" and key_of(name).startswith("log") else unit
