"""The last jobs of a run, a model or a prediction: its figures, its tables, its page and its seal."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from upath import UPath

from gann_dist.accreted.ensemble import Model
from gann_dist.report.answer import cautions, model_answer, scores_answer, store_lines
from gann_dist.report.tables import tidy_tables
from gann_dist.runtime.cluster import open_cluster
from gann_dist.runtime.files import PathLike, locate, remove, replacing
from gann_dist.runtime.jobs import Job, Step, digest, given, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.provenance import environment
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.settings import ClusterSettings
from gann_dist.runtime.store import Facts
from gann_dist.workflows.outcome import Outcome

RUN, MODEL, PREDICTION = "run", "model", "prediction"
ANNEX_SUFFIX = "_files"


def write_report(path: PathLike, **options: Any) -> Outcome:
    """Draw the figures and the page of a run or a model again, from its stored results alone."""
    output = Output.find(locate(path), RUN, MODEL, PREDICTION)
    if not (seal := output.read_seal()):
        output.open()  # refuses, and says why
    assert seal is not None
    subjects = {}
    for name, key in seal.facts["subjects"].items():
        files = {file: seal.files[file] for file in _result_files(output, name)}
        subjects[name] = (given(Receipt(output.path, files)), key)
        for file, fault in Receipt(output.path, files).faults(deep=True):
            raise seal.damaged(file, fault)
    with open_cluster(ClusterSettings.parse(options)) as cluster:
        cluster.client  # noqa: B018 - connect before anything is given up
        for name in subjects:
            remove(output.receipt_path(f"figures/{name}"))
        scatter(cluster, output, [plan_report(output, subjects)], "Drawing the report")
    return summarise(output)


def plan_report(output: Output, subjects: dict[str, tuple[Step, str]], after: list[Job] | None = None) -> Job:
    """`subjects` gives, by name, a step for the receipt of each one's results, and a digest of their key."""
    job = partial(Job, output=output, derived=True)
    keys = {name: key for name, (_, key) in sorted(subjects.items())}
    figures = [
        job(partial(_draw, output, name), [subjects[name][0]], name=f"figures/{name}", key={"results": key})
        for name, key in keys.items()
    ]
    needs: list[Sequence[Step]] = [[subjects[name][0] for name in keys], figures, after or []]
    return job(partial(_publish, output, keys), needs, name="report", key=keys, last=True)


def subject(results: Job) -> tuple[Step, str]:
    return results, digest(results.key)


def results_stem(output: Output, name: str) -> str:
    return f"{output.annex}/results" if output.annex else f"results/{name}"


def page_path(output: Output) -> UPath:
    """A prediction's page lies beside its table, with the same stem."""
    if output.annex:
        return (output.path / output.annex.removesuffix(ANNEX_SUFFIX)).with_suffix(".html")
    return output.path / "report.html"


def summarise(output: Output) -> Outcome:
    seal, lines = output.open(), []
    for name in seal.facts["subjects"]:
        results = _read_results(output, name, seal)
        if output.kind == MODEL:
            model = results["model"]
            for stars, pool in zip(model["stars"], model["pools"], strict=True):
                lines.append(
                    "{pool}: label {label}, {drawn:,} of {usable:,} usable stars drawn".format(**pool)
                )
                lines += [f"  {line}" for line in (*store_lines(stars), *stars["notes"])]
            lines.append(model_answer(model))
            continue
        lines.append(f"{name}: {scores_answer(results)}")
        if region := results.get("region"):
            how = "fitted" if region["bulge_fitted"] else "given"
            lines.append(
                f"  The disc runs from the bulge's {region['bulge_radius']:.2f} kpc ({how}) "
                f"to {region['outer_radius']:.1f} kpc."
            )
        elif results["stars"]["mapping"]:
            lines += [f"  {line}" for line in store_lines(results["stars"])]
        lines += [f"  Note: {caution}" for caution in cautions(results)]
    return Outcome(output.path / output.annex.removesuffix(ANNEX_SUFFIX), lines, page_path(output))


def _result_files(output: Output, name: str) -> list[str]:
    if output.kind == MODEL:
        return ["model.json", "sample.npz"]
    return [f"{results_stem(output, name)}.{suffix}" for suffix in ("json", "npz")]


def _read_results(output: Output, name: str, receipt: Receipt) -> Facts:
    if output.kind == MODEL:
        return {"name": output.path.name, "model": Model(receipt, "").description()}
    return json.loads(receipt.read(_result_files(output, name)[0]))


def _figure_folder(output: Output, name: str) -> str:
    return output.annex or ("figures" if output.kind == MODEL else f"figures/{name}")


def _draw(output: Output, name: str, files: Files, results: Receipt) -> None:
    from gann_dist.report.figures import figure_files

    prefix = "sample/" if output.kind == MODEL else ""
    arrays = {
        prefix + what: values for what, values in results.arrays(_result_files(output, name)[1]).items()
    }
    for file, content in figure_files(_read_results(output, name, results), arrays).items():
        files.write(f"{_figure_folder(output, name)}/{file}", content)


def _publish(
    output: Output,
    keys: dict[str, str],
    files: Files,
    results: list[Receipt],
    figures: list[Receipt],
    _after: list[Receipt],
) -> None:
    from gann_dist.report.page import Subject, render_page
    from gann_dist.runtime.tables.write import write_csv

    subjects = [
        Subject(
            _read_results(output, name, found),
            {UPath(file).stem: drawn.read(file) for file in drawn.files if file.endswith(".png")},
            _figure_folder(output, name),
        )
        for name, found, drawn in zip(keys, results, figures, strict=True)
    ]
    everything = [each.results for each in subjects]
    for table, rows in tidy_tables(everything).items() if output.kind != MODEL else ():
        if rows:
            with files.create(f"{output.annex}/{table}.csv".lstrip("/")) as draft, draft.open("wb") as file:
                write_csv(file, rows)
    if output.kind == RUN:
        record = {
            "galaxies": {each["name"]: each["settings"] for each in everything},
            "provenance": environment(),
        }
        files.write("settings.json", json.dumps(record, indent=1).encode())
    title = output.annex.removesuffix(ANNEX_SUFFIX) or output.path.name
    page = render_page(output.kind, title, subjects, environment()).encode()
    if output.annex:
        # Tables that differ only in extension share this page, so no one receipt can vouch for it.
        with replacing(page_path(output)) as draft:
            draft.write_bytes(page)
        for child in output.children():
            if output.name_of(child).startswith(f"{output.annex}/"):
                output.disown(child)
    else:
        files.write("report.html", page)
    output.seal({"subjects": keys}, files.written)
