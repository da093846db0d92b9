"""`gann stars ingest`, of one galaxy or of many."""

from collections import Counter
from typing import Any

from upath import UPath

from gann_dist.accreted.ensemble import describe_store
from gann_dist.errors import GannError, HaltError
from gann_dist.report.accreted.answer import store_lines
from gann_dist.runtime.cluster import open_cluster
from gann_dist.runtime.files import PathLike, Paths, locate, locate_all, public
from gann_dist.runtime.output import LEDGER, Output
from gann_dist.runtime.progress import say
from gann_dist.runtime.settings import ClusterSettings, split_options
from gann_dist.runtime.store import Store
from gann_dist.stars.readers.gann_tables import gann_tables
from gann_dist.stars.schema import STAR_STORE
from gann_dist.stars.settings import CatalogueSettings, IngestSettings, SnapshotSettings
from gann_dist.stars.snapshot import Choice
from gann_dist.workflows.outcome import Outcome, paths_in, writing
from gann_dist.workflows.stars import MOCK, is_star_table

_OF_ONE_GALAXY = ("centre", "r200", "satellite")
_OF_ONE_SOURCE = ("groups", "lists", "tree")  # though cutouts of one box share them


def ingest_stars(source: Paths, out: PathLike, *, overwrite: bool = False, **options: Any) -> Outcome:
    """Turn a simulation's folder, a snapshot or a catalogue into a star store.

    With several sources, groups or subhalos, `out` is a folder that gets a store for each. `options` are
    those of `gann stars ingest`, such as `group=[3, 7]`, `columns={"fe_h": "FEH_MINE"}` or `workers=4`.
    """
    settings, where = split_options(IngestSettings, options)
    sources, out = locate_all(source, "source"), locate(out)
    for each in sources:
        if not each.exists():
            raise GannError(f"{public(each)} does not exist; check the path")
    galaxies = galaxies_in(sources, settings)
    if len(galaxies) == 1:
        return Outcome(out, _ingest(*galaxies[0][1:], out, settings, where, overwrite))
    if out.suffix == ".zarr" or (out / LEDGER).exists() or out.is_file():
        raise GannError(f"{len(galaxies)} galaxies need a store each; give --out a folder, not {public(out)}")
    lines, failures = [], []
    with open_cluster(where):
        for name, each, choice in galaxies:
            try:
                lines += _ingest(each, choice, out / f"{name}.zarr", settings, where, overwrite)
            except HaltError:
                raise
            except GannError as error:
                failures.append(f"{name}: {error}")
    if failures:
        for line in [*lines, *failures[3:]]:
            say(line)
        done = f"{len(galaxies) - len(failures)} of {len(galaxies)} stores are written"
        raise GannError(
            " | ".join([done, *failures[:3], *(["the other failures are above"] if failures[3:] else [])])
        )
    return Outcome(out, lines)


def galaxies_in(sources: list[UPath], settings: IngestSettings) -> list[tuple[str, UPath, Choice]]:
    """Each one's name, source and place in it. EAGLE's subgroups lie within a group, so it takes both."""
    groups, subhalos = (dict.fromkeys(each) or [None] for each in (settings.group, settings.subhalo))
    galaxies = []
    for source in sources:
        for choice in (Choice(group, subhalo) for group in groups for subhalo in subhalos):
            parts = [f"{name}-{number}" for name, number in vars(choice).items() if number is not None]
            stem = [source.name if source.is_dir() else source.name.removesuffix(".gz").rsplit(".", 1)[0]]
            galaxies.append(("-".join(stem * (len(sources) > 1 or not parts) + parts), source, choice))
    single = (_OF_ONE_GALAXY if galaxies[1:] else ()) + (
        _OF_ONE_SOURCE if sources[1:] and any(each.is_dir() for each in sources) else ()
    )
    if given := [name for name in single if name in settings.model_fields_set]:
        raise GannError(f"the setting {given[0]} cannot hold for several galaxies; ingest them one by one")
    if (commonest := Counter(name for name, _, _ in galaxies).most_common(1)[0])[1] > 1:
        raise GannError(f"several stores would be called {commonest[0]}; ingest them one by one")
    return galaxies


def _ingest(
    source: UPath,
    choice: Choice,
    out: UPath,
    settings: IngestSettings,
    where: ClusterSettings,
    overwrite: bool,
) -> list[str]:
    output = Output.reserve(out, STAR_STORE)
    table = settings.format == "gann" or (not settings.format and is_star_table(source))
    survey = table and not gann_tables(source, stated=settings.format == "gann")
    unused = set(SnapshotSettings.model_fields if table else ()) - {"format"}
    unused |= set(() if survey else CatalogueSettings.model_fields)
    if idle := sorted(settings.model_fields_set & unused):
        kind = "a catalogue" if survey else "a simulation's table" if table else "a snapshot"
        raise GannError(
            f"{public(source)} is {kind}, to which the setting {idle[0]} does not apply; leave it out"
        )
    if table:
        from gann_dist.stars.catalogue.ingest import ingest_catalogue

        with writing(output, where, overwrite, [source, *paths_in(settings)]) as cluster:
            stated = settings.format == "gann"
            ingest_catalogue(
                cluster, source, output, settings, block_size=settings.block_size, gann_format=stated
            )
    else:
        from gann_dist.stars.ingest import ingest_snapshot
        from gann_dist.stars.readers.formats import open_snapshot

        if (source / LEDGER).exists():
            if (ours := Output.find(source)).kind != MOCK:
                raise GannError(f"{public(source)} is a {ours.kind} already; give a halo folder or a table")
            ours.require_seal()
        snapshot = open_snapshot(source, settings, choice)
        read = [*snapshot.files, *(snapshot.truth.files if snapshot.truth else ())]
        with writing(output, where, overwrite, read) as cluster:
            ingest_snapshot(cluster, snapshot, choice, output, settings)
    stars = describe_store(Store.open(output.path))
    heading = f"{public(output.path)}: {stars['rows']:,} stars"
    if "r200" in stars:
        heading += f" ({stars['origin']}), R200 = {stars['r200']:.1f} kpc, a = {stars['scale_factor']:.3f}"
    return [heading, *(f"  {line}" for line in (*store_lines(stars), *stars["notes"]))]
