"""`gann spectra map`."""

from contextlib import suppress
from typing import Any

from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.files import PathLike, Paths, fingerprint, locate, locate_all, public
from gann_dist.runtime.jobs import digest, scatter
from gann_dist.runtime.output import ANNEX_SUFFIX, Output
from gann_dist.runtime.settings import split_options
from gann_dist.runtime.store import Facts
from gann_dist.runtime.tables.formats import format_of
from gann_dist.spectra.map.plan import plan_count, plan_map
from gann_dist.spectra.map.settings import MapSettings
from gann_dist.stars.conditions import Condition
from gann_dist.stars.rows import open_estimates
from gann_dist.stars.schema import PREDICTIONS
from gann_dist.workflows.outcome import Outcome, writing
from gann_dist.workflows.reports import SOLE, is_reported, plan_report, read_results, subject, summarise

MAP = "spectra map"


def map_spectra(
    estimates: PathLike, positions: Paths, out: PathLike, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Map giants' estimated abundances over the Galaxy, and compare Gaia-Enceladus with the rest.

    `estimates` is what `predict_spectra` or `cross_validate_spectra` wrote, and `positions` are tables, or
    folders of them. `options` are those of `gann spectra map`, such as `members="enceladus.csv"`.
    """
    settings, where = split_options(MapSettings, options)
    for text in (*settings.where, *settings.members_where):
        Condition.parse(text)
    path, output = locate(estimates), Output.reserve(locate(out), MAP)
    rows = open_estimates(path, ["logg", "fe_h", "alpha_fe"])
    tables = [table for each in locate_all(positions, "table of positions") for table in tables_at(each)]
    members = tables_at(locate(settings.members), folder=False) if settings.members else []
    resolved = settings.model_dump(mode="json", exclude={"members"})
    key = resolved | {
        "input estimates": rows.digest,
        "input positions": digest([fingerprint([table]) for table in tables]),
        "input members": [fingerprint([table]) for table in members],
    }
    about = {"name": output.path.name, "command": "map", "settings": resolved, "model": _model_behind(path)}
    with writing(output, where, overwrite, [path, *tables, *members], cheap=True) as cluster:
        if is_reported(output, key):
            return summarise(output)
        count = plan_count(output, rows, key)
        total = scatter(cluster, output, [count], "Counting estimates")[count].facts["rows"]
        results = plan_map(count, total, rows, tables, members[0] if members else None, settings, about)
        scatter(cluster, output, [plan_report(output, {SOLE: subject(results)})], "Mapping")
    return summarise(output)


def tables_at(path: UPath, *, folder: bool = True) -> list[UPath]:
    if not path.exists():
        raise GannError(f"{public(path)} does not exist; check the path")
    if not path.is_dir():
        return [path]
    inside = sorted(path.iterdir()) if folder else []
    if found := [e for e in inside if format_of(e) not in (None, "text") and e.name[0] not in "._"]:
        return found
    raise GannError(f"{public(path)} is a folder{' with no table' * folder}; name a table")


def _model_behind(estimates: UPath) -> Facts | None:
    """Its description, if the estimates still lie beside their report."""
    for path in (estimates.with_name(estimates.name + ANNEX_SUFFIX), estimates, estimates.parent):
        with suppress(GannError):
            if path != estimates.parent or estimates.name == PREDICTIONS:
                output = Output.find(path, "spectra prediction", "spectra run", "spectra model")
                return read_results(output, SOLE, output.open())["model"]
    return None
