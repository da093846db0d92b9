"""`gann spectra grid`."""

from typing import Any

from gann_dist.runtime.files import PathLike, Paths, locate, locate_all, public
from gann_dist.runtime.output import Output
from gann_dist.runtime.settings import split_options
from gann_dist.runtime.store import Store
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.grid.nodes import describe
from gann_dist.spectra.grid.plan import MISSING, grid_models
from gann_dist.spectra.grid.settings import GridSettings
from gann_dist.spectra.schema import SPECTRA_STORE
from gann_dist.workflows.outcome import Outcome, paths_in, writing

MOST_NAMED = 3


def grid_spectra(models: Paths, out: PathLike, *, overwrite: bool = False, **options: Any) -> Outcome:
    """Turn folders of MARCS models, or array grids, into a store of reddened XP spectra.

    `options` are those of `gann spectra grid`, such as `a0=[0, 0.5]` or `workers=4`.
    """
    settings, where = split_options(GridSettings, options)
    paths = locate_all(models, "grid of models")
    output = Output.reserve(locate(out), SPECTRA_STORE)
    with writing(output, where, overwrite, [*paths, *paths_in(settings)]) as cluster:
        grid_models(cluster, paths, output, settings)
    return Outcome(output.path, _summary(Store.open(output.path)))


def _summary(store: Store) -> list[str]:
    facts, grid = store.facts, store.facts["grid"]
    a0, missing = grid["a0"], grid["missing"]
    dust = f"{len(a0):,} values of A0 from {a0[0]:g} to {a0[-1]:g}" if a0[1:] else f"A0 = {a0[0]:g}"
    lines = [f"atmospheres: {grid['atmospheres']:,}, each at {dust}"]
    if grid["outside"]:
        lines.append(f"left out {grid['outside']:,}: outside --box, --fe-h or --alpha-fe")
    for reason, count in grid["duplicates"].items():
        cause = (
            "a copy of a model" if reason == "copy" else f"another model at the node has a better {reason}"
        )
        lines.append(f"left out {count:,}: {cause}")
    if missing:
        lines.append(f"nodes with no model: {len(missing):,}, listed in {public(store.path / MISSING)}")
        lines += [f"  {describe(node)}" for node in missing[:MOST_NAMED]]
        lines += [f"  and {len(more):,} more"] if (more := missing[MOST_NAMED:]) else []
    else:
        lines.append("nodes with no model: 0")
    heading = f"{public(store.path)}: {store.layout.rows:,} spectra of {Basis.of(facts['attrs'])}"
    return [heading, *(f"  {line}" for line in (*lines, *facts["notes"]))]
