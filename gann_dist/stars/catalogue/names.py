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

_GAIA_PREFIXES = ("gaiadr3_", "gaiaedr3_", "gaia_")
_GEOMETRIC = ("r_med_geo", "gaiaedr3_r_med_geo", "rgeo", "r_med", "r_est", "gaia_r_est", "rest")
_BAILER_JONES = ("r_med_photogeo", "gaiaedr3_r_med_photogeo", "rpgeo", *_GEOMETRIC)
# A tuple for each pipeline, holding its own order of preference. Only a known survey ranks the pipelines.
ASTROMETRY: dict[str, tuple[tuple[str, ...], ...]] = {
    "ra": (("ra_icrs", "radeg", "raj2000", "ra_j2000", "ra_dr2"),),
    "dec": (("de_icrs", "dec_icrs", "dedeg", "decdeg", "dej2000", "decj2000", "dec_j2000", "dec_dr2", "de"),),
    "l": (("glon",),),
    "b": (("glat",),),
    **{name: (tuple(gaia + name for gaia in _GAIA_PREFIXES),) for name in ("pmra", "pmdec", "parallax")},
    "radial_velocity": (
        ("vhelio_avg",),
        ("rv_galah", "rv_comp_1"),
        ("rv_gaia_dr3", "gaiaedr3_dr2_radial_velocity", "gaia_radial_velocity", "dr2_radial_velocity"),
    ),
    "distance": (("weighted_dist",), ("dist50",), ("distance_bstep",), _BAILER_JONES, ("distance_gspphot",)),
}
PLAIN_ASTROMETRY = {
    "pmra": ("pm_ra", "pm_ra_cosdec", "pmra_cosdec"),
    "pmdec": ("pmde", "pm_dec", "pm_de"),
    "radial_velocity": ("rv", "hrv", "vhelio", "v_helio", "vrad", "v_rad", "vlos", "v_los"),
    "distance": ("dist", "d_helio", "helio_dist"),
    "parallax": ("plx", "para"),
}
DISTANCE_UNITS = {
    **dict.fromkeys(("weighted_dist", *_BAILER_JONES, "distance_gspphot"), "pc"),
    **dict.fromkeys(("dist50", "distance_bstep"), "kpc"),
}
PRIOR_DISTANCES = (*_GEOMETRIC, "distance_gspphot")
UNIT_SUFFIXES = {
    **{name: {"deg": "deg", "rad": "rad"} for name in ("ra", "dec", "l", "b")},
    **{name: {"mas_yr": "mas/yr", "masyr": "mas/yr"} for name in ("pmra", "pmdec")},
    "radial_velocity": {"km_s": "km/s", "kms": "km/s", "m_s": "m/s", "ms": "m/s"},
    "distance": {"pc": "pc", "kpc": "kpc"},
    "parallax": {"mas": "mas"},
}

ERRORS = ("{}_err", "{}_error", "e_{}", "{}err", "err_{}", "{}_unc", "{}_sigma", "sigma_{}")
TWO_SIDED_ERRORS = (("{}_err_lo", "{}_err_hi"), ("{}_err_low", "{}_err_high"), ("{}_merr", "{}_perr"))

_UNIT_AT_END = re.compile(
    r"(.+?)\s*[\[(]\s*([gm]?yrs?|years?|[km]?pc|dex|msun|k?m/s|linear|deg|rad|(?:mas|arcsec)(?:/yr)?"
    r"|(?<=ra \[)h)\s*[\])]",  # an h is hours only in `ra [h]`: elsewhere it may be hydrogen
    re.IGNORECASE,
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
