"""What a study's report is drawn from: each stage's summary, and the results behind a paper's figures."""

import json
from functools import partial

from upath import UPath

from gann_dist.runtime.blocks import Columns
from gann_dist.runtime.files import public
from gann_dist.runtime.jobs import Job, digest
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files
from gann_dist.runtime.store import Facts, Store
from gann_dist.spectra.examples import grid_examples, observed_example
from gann_dist.spectra.noise import is_synthetic
from gann_dist.workflows.outcome import Outcome
from gann_dist.workflows.reports import SOLE, read_results, results_stem
from gann_dist.workflows.study.file import Stage, Study
from gann_dist.workflows.study.ledger import outputs_at, within

_TESTS = ("spectra cv", "spectra evaluate")
_BEHIND_FIGURES = (*_TESTS, "spectra importance", "spectra map")


def plan_results(output: Output, study: Study, outcomes: dict[str, Outcome]) -> Job:
    stages = [_describe(output, stage, outcomes[stage.name]) for stage in study.stages]
    about = {"name": study.title, "paper": study.paper, "stages": stages}
    seals = [each.require_seal().files for stage in study.stages for each in outputs_at(stage.out)]
    # Summaries name paths, which change when a study is moved.
    key = {"study": digest([study.title, study.paper, [each | {"summary": []} for each in stages], seals])}
    write = partial(_write, study.stages if study.paper else [], about)
    return Job(write, output=output, name=results_stem(output), key=key, derived=True)


def _describe(output: Output, stage: Stage, outcome: Outcome) -> Facts:
    paths = stage.settings.path_fields()
    return {
        "name": stage.name,
        "command": stage.command,
        "needs": sorted(stage.needs),
        "options": {name: value for name, value in stage.options.items() if name not in paths},
        "path": within(output, stage.out),
        "report": outcome.report and within(output, outcome.report),
        "summary": [line.replace(f"{public(output.path)}/", "") for line in outcome.summary],
    }


def _write(stages: list[Stage], about: Facts, files: Files) -> None:
    """A stage's arrays go by `STAGE/name`, and the example spectra by `_examples/name`."""
    results: dict[str, Facts] = {}
    arrays: dict[str, Columns] = {}
    for stage in (stage for stage in stages if stage.command in _BEHIND_FIGURES):
        output = Output.find(stage.out)
        seal = output.open()
        results[stage.name] = read_results(output, SOLE, seal)
        arrays[stage.name] = seal.arrays(f"{results_stem(output)}.npz")
    arrays["_examples"] = _examples(stages, arrays)
    files.write("results.json", json.dumps(about | {"results": results}).encode())
    named = {f"{stage}/{name}": values for stage, own in arrays.items() for name, values in own.items()}
    files.write_arrays("results.npz", named)


def _examples(stages: list[Stage], arrays: dict[str, Columns]) -> Columns:
    """From the first grid, and the first observed stars that a model was tested on."""
    paths: dict[str, UPath] = {stage.name: stage.out for stage in stages if stage.command == "spectra grid"}
    paths |= {stage.name: stage.inputs["store"][0] for stage in stages if stage.command in _TESTS}
    stores = {name: Store.open(path) for name, path in paths.items()}
    grids = [store for store in stores.values() if is_synthetic(store)]
    observed = [name for name, store in stores.items() if not is_synthetic(store)]
    if not grids:
        return {}
    star = observed_example(grids[0], stores[observed[0]], arrays[observed[0]]) if observed else {}
    return grid_examples(grids[0]) | star
