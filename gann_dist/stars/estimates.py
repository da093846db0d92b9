"""Abundances estimated from XP spectra, as stars that can be trained on and scored."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Block, Columns
from gann_dist.runtime.files import locate
from gann_dist.runtime.jobs import digest
from gann_dist.runtime.store import Facts, Store
from gann_dist.runtime.variable import Variable
from gann_dist.runtime.views import view
from gann_dist.stars.rows import Rows, open_estimates
from gann_dist.stars.schema import (
    ESTIMATED,
    MISSING_INPUT,
    STELLAR_PARAMETERS,
    UNLIKE_TRAINING,
    USED_IN_TRAINING,
    VARIABLES,
)
from gann_dist.stars.settings import CatalogueSettings

SURVEY = "Gaia XP"
IN_SAMPLE = "in_sample"
ESTIMATE_VARIABLES = {name: (STELLAR_PARAMETERS | VARIABLES)[name] for name in ESTIMATED} | {
    IN_SAMPLE: Variable("int8", "1 if the star's estimates come from a model that was trained on it")
}
DOUBTFUL = "estimates: the spectrum is incomplete or unlike the training set's"

_ABUNDANCES = ("fe_h", "alpha_fe")
_TOO_GOOD = "come from a model that was trained on the star, and are too good to train or test on"
_REMEDY = "the run of `gann spectra cv` has out-of-fold estimates of them"


def holds_estimates(columns: Sequence[str]) -> bool:
    """Whether a table has the columns that `gann spectra` writes, among others, so that `flag` is ours."""
    names = {name.lower() for name in columns}
    abundances = names.intersection(_ABUNDANCES)
    return bool(abundances) and names >= {"source_id", "flag", *(f"{name}_error" for name in abundances)}


def in_sample_notes(count: int) -> list[str]:
    return [f"{count:,} estimates {_TOO_GOOD}; {_REMEDY}."] if count else []


def estimates_of(settings: CatalogueSettings) -> Rows | None:
    if not settings.estimates:
        return None
    rows = open_estimates(locate(settings.estimates), [])
    require_abundances(rows.label, rows.names)
    return rows


def reading_key(settings: CatalogueSettings) -> Facts:
    """How a catalogue is read. Estimates count by their contents, since a path is no setting."""
    key, estimates = settings.only(CatalogueSettings), estimates_of(settings)
    del key["estimates"]
    return key | ({"input estimates": estimates.digest} if estimates else {})


def require_abundances(label: str, names: Collection[str]) -> None:
    if not set(_ABUNDANCES) & set(names):
        raise GannError(f"{label} has no estimates of fe_h or alpha_fe; use a model with those targets")


def has_flag(estimates: Columns, bits: int) -> np.ndarray:
    flag = estimates.get("flag", np.zeros(len(next(iter(estimates.values())))))
    return np.nan_to_num(flag).astype(np.int16) & bits > 0


def as_star_variables(estimates: Columns, quality_flags: bool) -> tuple[Columns, np.ndarray]:
    """The variables, and which stars were blanked: a hot star's estimates are plausible and wrong."""
    doubtful = has_flag(estimates, MISSING_INPUT | UNLIKE_TRAINING) & quality_flags
    stars = {name: np.where(doubtful, np.nan, estimates[name]) for name in ESTIMATED if name in estimates}
    return stars | {IN_SAMPLE: has_flag(estimates, USED_IN_TRAINING).astype(np.int8)}, doubtful


def as_star_store(estimates: Store, quality_flags: bool) -> Store:
    """A store of estimates, of any size, seen as a catalogue."""
    names = [name for name in ESTIMATED if name in estimates.layout.variables]
    require_abundances(estimates.label, names)
    counts = estimates.facts["flags"]
    facts = {
        "digest": digest([estimates.digest, quality_flags]),
        "attrs": {"origin": "catalogue", "survey": SURVEY, "estimates": estimates.digest},
        "source": estimates.label,
        "rows_read": estimates.layout.rows,
        "mapping": {"id": "source_id"} | {name: name for name in names},
        "blanked": {DOUBTFUL: counts["incomplete"] + counts["unlike_training"]} if quality_flags else {},
        "notes": in_sample_notes(counts["trained_on"]),
        "labelled": 0,
        IN_SAMPLE: counts["trained_on"],
    }
    variables = {"id": VARIABLES["id"]} | {name: ESTIMATE_VARIABLES[name] for name in (*names, IN_SAMPLE)}
    return view(estimates, partial(_star_variable, quality_flags), facts, variables=variables)


def out_of_fold(store: Store) -> Store:
    """For training. A model's estimates of its own stars are less noisy than any that will be scored."""
    if not (count := store.facts.get(IN_SAMPLE)):
        return store
    if 2 * count > store.facts.get("estimated", store.layout.rows):
        raise mostly_in_sample(store.label, count)
    facts = {
        "digest": digest([store.digest, IN_SAMPLE]),
        "blanked": store.facts["blanked"] | {"estimates: the model was trained on the star": count},
    }
    return view(store, _unless_in_sample, facts)


def mostly_in_sample(label: str, count: int) -> GannError:
    return GannError(f"most estimates of {label} ({count:,}) {_TOO_GOOD}; {_REMEDY}")


def _star_variable(quality_flags: bool, block: Block, name: str) -> np.ndarray:
    if name == "id":
        return block.read("source_id")["source_id"]
    return as_star_variables(block.read("flag", *{name} - {IN_SAMPLE}), quality_flags)[0][name]


def _unless_in_sample(block: Block, name: str) -> np.ndarray:
    stars = block.read(name, IN_SAMPLE)
    return np.where(stars[IN_SAMPLE] > 0, np.nan, stars[name]) if name in ESTIMATED else stars[name]
