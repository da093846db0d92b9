"""`gann accreted compare`."""

from functools import partial
from typing import Any

from gann_dist.accreted.comparison import SCORED, write_comparison
from gann_dist.errors import GannError
from gann_dist.runtime.files import PathLike, locate
from gann_dist.runtime.jobs import Job, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.settings import ClusterSettings
from gann_dist.stars.rows import Rows, open_estimates
from gann_dist.stars.schema import SCORE_STORE
from gann_dist.workflows.accreted import PREDICTION
from gann_dist.workflows.outcome import Outcome, writing
from gann_dist.workflows.reports import SOLE, plan_report, results_behind, results_stem, subject, summarise

COMPARISON = "GANN comparison"


def compare_accreted(
    scores: PathLike,
    reference: PathLike,
    estimates: PathLike,
    out: PathLike,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Outcome:
    """How well `scores`, from `estimates` of abundances, recover the candidates of `reference`.

    `scores` and `reference` are what `predict_accreted` wrote. The rival is a cut on the estimated [Fe/H].
    """
    where, output = ClusterSettings.parse(options), Output.reserve(locate(out), COMPARISON)
    remedy = "give what `gann accreted predict` wrote"
    ours, theirs = (Rows.open(locate(path), SCORE_STORE, SCORED, remedy) for path in (scores, reference))
    estimated = open_estimates(locate(estimates), ["fe_h"])
    scored = results_behind(locate(scores), PREDICTION)
    if scored and scored["stars"].get("estimates") != estimated.digest:
        raise GannError(
            f"{ours.label} was not scored from {estimated.label}; give --estimates those that it came from"
        )
    key = {"input scores": ours.digest, "input reference": theirs.digest, "input estimates": estimated.digest}
    write = partial(
        write_comparison, {"name": output.path.name, "command": "compare"}, ours, theirs, estimated
    )
    results = Job(write, output=output, name=results_stem(output), key=key)
    with writing(output, where, overwrite, map(locate, (scores, reference, estimates))) as cluster:
        scatter(cluster, output, [plan_report(output, {SOLE: subject(results)})], "Comparing")
    return summarise(output)
