"""Cross-validation, training, evaluation and prediction, each as a graph that ends in a job of results."""

from functools import partial

import numpy as np

from gann_dist.errors import GannError
from gann_dist.runtime.blocks import Block, Columns, Layout
from gann_dist.runtime.jobs import Job, Step, reduce_steps
from gann_dist.runtime.output import Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.store import Facts, Store, plan_store
from gann_dist.runtime.variable import Variable
from gann_dist.spectra import results
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.crossover import node_rows
from gann_dist.spectra.instrument import convert
from gann_dist.spectra.model import Model, estimate_variables, star_marks
from gann_dist.spectra.sample import describe_store, read_sample
from gann_dist.spectra.schema import LABELS, VARIABLES
from gann_dist.spectra.training import HeldOut, Recipe, describe_model, gather_folds, plan_fold, write_model
from gann_dist.stars.draws import Draw, take
from gann_dist.stars.schema import PREDICTIONS, UNLIKE_TRAINING, USED_IN_TRAINING

RESULTS = "results"

_BESIDE_ESTIMATES = {"fold": Variable("int16", "the fold in which the star was held out")} | {
    f"{name}_label{end}": Variable(
        "float32", f"the survey's {VARIABLES[name + end].meaning}", VARIABLES[name].unit
    )
    for name in LABELS
    for end in ("", "_error")
}


def plan_validation(
    output: Output, recipe: Recipe, sample: Job, about: Facts, folds: range, *, keep: bool
) -> Job:
    """Hold out each of `folds` in turn. With `keep`, also fit and keep a model of all the stars."""
    held_out = Step(
        partial(gather_folds, recipe), [sample, *(plan_fold(output, recipe, sample, fold) for fold in folds)]
    )
    job, kept = partial(Job, output=output, key=sample.key), []
    if keep:
        whole = plan_fold(output, recipe, sample, recipe.whole)
        kept = [job(partial(write_model, recipe), [sample, held_out, whole], name="model")]
    return job(partial(_report_held_out, recipe, about), [sample, held_out, kept], name=RESULTS)


def plan_evaluation(output: Output, model: Model, sample: Job, about: Facts) -> Job:
    return Job(partial(_evaluate, model, about), [sample], output=output, name=RESULTS, key=sample.key)


def plan_estimates(
    output: Output, rows: Output, stem: str, model: Model, store: Store, about: Facts
) -> tuple[Job, Job]:
    """The job that seals `rows`, a store of estimates row for row with `store`, and that of the results."""
    key, blocks, stored = (
        {"model": model.digest, "spectra": store.digest},
        store.blocks(),
        Basis.of(store.facts["attrs"]),
    )
    layout = Layout("source", store.layout.rows, store.layout.block_rows, estimate_variables(model.targets))
    steps = [Step(partial(_estimate_block, model, stored, block)) for block in blocks]
    plan = plan_store(rows, layout, key, lambda _: steps, _sum_flags, derived=True)
    draws = [
        Step(partial(_draw_block, block), [estimated])
        for block, estimated in zip(blocks, plan.blocks, strict=True)
    ]
    about = about | {"spectra": describe_store(store), "model": model.description}
    write = partial(results.write_results, stem, about)
    return plan.seal, Job(
        write, [reduce_steps(Draw.merge, draws)], output=output, name=stem, key=key, derived=True
    )


def _estimate_block(model: Model, stored: Basis, block: Block) -> tuple[Columns, Facts]:
    stars = block.read("source_id", *block.layout.variables.keys() & {"model_hash"})
    flux = convert(block.read("flux")["flux"], stored, model.basis)
    estimates = model.estimate(stars["source_id"], flux, star_marks(stars, flux))
    return estimates, {"flags": results.count_flags(estimates["flag"])}


def _sum_flags(blocks: list[Facts]) -> Facts:
    return {"flags": {name: sum(block["flags"][name] for block in blocks) for name in blocks[0]["flags"]}}


def _draw_block(block: Block, estimated: Block) -> Draw:
    known = block.read(*block.layout.variables.keys() & {"snr", "g_mag"})
    return results.draw_estimates(estimated.read(*estimated.layout.variables), known, block.layout.rows)


def _report_held_out(
    recipe: Recipe, about: Facts, files: Files, sample: Receipt, held_out: HeldOut, _kept: list[Receipt]
) -> None:
    about = about | {"model": describe_model(recipe, sample)}
    estimates = held_out.estimates | {"fold": held_out.stars["fold"].astype(np.int16)}
    _report(
        about,
        files,
        sample,
        held_out.stars,
        estimates,
        held_out.hot,
        results.with_labels(held_out.stars, estimates),
    )


def _evaluate(model: Model, about: Facts, files: Files, sample: Receipt) -> None:
    """Stars that the model was trained on are estimated and flagged, but would flatter the metrics."""
    stars, hot = read_sample(sample), read_sample(sample, hot=True)
    estimates = model.estimate(stars["source_id"], stars.pop("flux"), stars["mark"])
    hot_flag = model.estimate(hot["source_id"], hot.pop("flux"), hot["mark"])["flag"]
    hot = take(
        hot | {"flagged": hot_flag & UNLIKE_TRAINING > 0}, np.flatnonzero(hot_flag & USED_IN_TRAINING == 0)
    )
    unseen = np.flatnonzero(estimates["flag"] & USED_IN_TRAINING == 0)
    if not len(unseen):
        path = sample.facts["spectra"]["path"]
        raise GannError(
            f"the model was trained on every usable star of {path}; use `gann spectra cv`, or other stars"
        )
    about = about | {
        "model": model.description,
        "left_out_as_trained_on": len(estimates["flag"]) - len(unseen),
    }
    table = results.with_labels(stars, estimates)
    _report(about, files, sample, take(stars, unseen), take(estimates, unseen), hot, table)


def _report(
    about: Facts,
    files: Files,
    sample: Receipt,
    stars: Columns,
    estimates: Columns,
    hot: Columns,
    table: Columns,
) -> None:
    from gann_dist.runtime.tables.write import write_table

    declared = VARIABLES | estimate_variables(about["model"]["targets"]) | _BESIDE_ESTIMATES
    variables = {name: declared[name] for name in table}
    with files.create(PREDICTIONS) as draft, draft.open("wb") as file:
        write_table(file, ".fits", [table], len(table["flag"]), variables, {})
    about = about | {name: sample.facts[name] for name in ("spectra", "cuts")}
    about |= {
        "metrics": results.metric_rows(stars, estimates),
        "flags": results.flag_rows(estimates, hot),
    }
    about |= {"nodes": [], "indirect": []}
    if about["spectra"]["synthetic"]:
        about["nodes"] = node_rows(stars, estimates, about["model"]["hulls"].get("kiel"))
    else:  # in a grid, alpha follows from no other label
        about["indirect"] = results.indirect_rows(stars, estimates, read_sample(sample))
    results.write_results(
        RESULTS, about, files, results.draw_estimates(results.with_labels(stars, estimates), stars)
    )
