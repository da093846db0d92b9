"""The variables of a spectra store, declared once."""

from gann_dist.runtime.variable import Variable
from gann_dist.stars.schema import LABELS, STELLAR_PARAMETERS

SPECTRA_STORE = "spectra store"

VARIABLES: dict[str, Variable] = {
    "source_id": Variable("int64", "Gaia source id"),
    "flag": Variable("int16", "1 if the spectrum lacks a band, else 0"),
    "snr": Variable("float32", "band-integrated signal-to-noise ratio of the spectrum"),
    **STELLAR_PARAMETERS,
    "fe_h": Variable("float32", "[Fe/H]", "dex"),
    "alpha_fe": Variable("float32", "[alpha/Fe]", "dex"),
    "label_flag": Variable("float32", "1 if the survey flags the star's labels as bad, 0 if not"),
    "label_snr": Variable("float32", "signal-to-noise ratio of the survey's own spectrum"),
    "bp_n_transits": Variable("float32", "transits in the BP spectrum"),
    "rp_n_transits": Variable("float32", "transits in the RP spectrum"),
    "g_mag": Variable("float32", "Gaia G magnitude", "mag"),
    "a0": Variable("float32", "extinction at 541.4 nm that a model spectrum was given", "mag"),
    "model_hash": Variable("int64", "a hash of the model's flux, by which it is known in any grid"),
    "atmosphere": Variable("int64", "the model atmosphere, which spectra of every extinction share"),
}
VARIABLES |= {
    f"{name}_error": Variable(
        "float32", f"one-sigma error of {VARIABLES[name].meaning}", VARIABLES[name].unit
    )
    for name in LABELS
}

# What a survey says of a star. These come together from one table, so that scales never mix.
SURVEY_VARIABLES = (*LABELS, *(f"{name}_error" for name in LABELS), "label_flag", "label_snr")
GAIA_VARIABLES = ("bp_n_transits", "rp_n_transits", "g_mag")
