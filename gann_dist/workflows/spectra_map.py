"""`gann spectra map`."""

from typing import Any

from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.files import PathLike, Paths, fingerprint, locate, locate_all, public
from gann_dist.runtime.jobs import digest, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.settings import split_options
from gann_dist.runtime.tables.formats import format_of
from gann_dist.spectra.map.plan import plan_count, plan_map
from gann_dist.spectra.map.settings import MapSettings
from gann_dist.stars.conditions import Condition
from gann_dist.stars.rows import open_estimates
from gann_dist.stars.schema import PREDICTIONS
from gann_dist.workflows.outcome import Outcome, writing
from gann_dist.workflows.reports import SOLE, is_reported, plan_report, results_behind, subject, summarise
from gann_dist.workflows.spectra import MODEL, PREDICTION, RUN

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
    behind = results_behind(path.parent if path.name == PREDICTIONS else path, RUN, MODEL, PREDICTION)
    about = {
        "name": output.path.name,
        "command": "map",
        "settings": resolved,
        "model": behind and behind["model"],
    }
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
