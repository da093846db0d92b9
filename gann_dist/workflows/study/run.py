"""`gann run`."""

from contextlib import suppress
from functools import partial
from typing import Any

from gann_dist.errors import ChangedError, GannError, HaltError
from gann_dist.runtime.files import PathLike, locate
from gann_dist.runtime.jobs import scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.progress import say
from gann_dist.runtime.settings import part_options
from gann_dist.workflows.outcome import Outcome, in_charge
from gann_dist.workflows.reports import SOLE, plan_report, subject, summarise
from gann_dist.workflows.study.commands import COMMANDS
from gann_dist.workflows.study.file import Stage, Study, read_study
from gann_dist.workflows.study.ledger import (
    DONE,
    STUDY,
    WAITING,
    is_being_overwritten,
    left_to_redo,
    record_redone,
    record_stages,
    recorded_stages,
)
from gann_dist.workflows.study.results import plan_results
from gann_dist.workflows.study.settings import StudySettings


def run_study(file: PathLike, *, overwrite: bool = False, **options: Any) -> Outcome:
    """Run the stages of a TOML study file. Repeating the call resumes it.

    `options` are those of `gann run`, such as `dry_run=True` or `inputs={"library": "library.fits"}`.
    """
    own, cluster_options = part_options(options)
    settings = StudySettings.parse(own)
    study = read_study(locate(file), settings)
    output = Output.reserve(study.out, STUDY)
    where = study.cluster.overridden(cluster_options)
    again = study.downstream({stage.name for stage in study.stages} if overwrite else set(settings.redo))
    if settings.dry_run:
        from gann_dist.workflows.study.forecast import forecast_lines

        return Outcome(output.path, forecast_lines(study, where, again))
    inputs = [path for stage in study.stages for path in stage.reads if study.out not in path.parents]
    with in_charge(output, where, inputs) as cluster:
        outcomes = _run_stages(output, study, again)
        report = plan_report(output, {SOLE: subject(plan_results(output, study, outcomes))})
        scatter(cluster, output, [report], "Writing the study's report")
    return summarise(output)


def _run_stages(output: Output, study: Study, again: set[str]) -> dict[str, Outcome]:
    """A failure stops only the stages that need it."""
    left = left_to_redo(output, again) & {stage.name for stage in study.stages}
    done = {name for name, (_, state) in recorded_stages(output).items() if state == DONE} - left
    states = {stage.name: (stage.out, DONE if stage.name in done else WAITING) for stage in study.stages}
    outcomes, failed = dict[str, Outcome](), dict[str, str]()
    record_stages(output, states)
    for number, stage in enumerate(study.stages, 1):
        if stage.name in study.downstream(set(failed)):
            continue
        say(f"Stage {number} of {len(study.stages)}, {stage.name}: gann {stage.command}")
        try:
            outcomes[stage.name] = _run(stage, stage.name in again, stage.name in left)
            record_redone(output, left := left - {stage.name})
        except HaltError:
            raise
        except ChangedError as error:
            failed[stage.name] = f"{error.args[0]}; add --redo {stage.name} to start it again"
        except GannError as error:
            failed[stage.name] = str(error)
        states[stage.name] = stage.out, failed.get(stage.name, DONE)
        record_stages(output, states)
    if failed:
        causes = [f"stage {name}: {cause}" for name, cause in failed.items()]
        rest = ["`gann status` lists the rest"] if causes[3:] else []
        raise GannError(" | ".join([*causes[:3], *rest, f"{len(outcomes)} of {len(states)} stages are done"]))
    return outcomes


def _run(stage: Stage, asked: bool = False, left: bool = False) -> Outcome:
    """A stage to be redone goes on from any new start that it has made, unless it has changed since."""
    command = COMMANDS[stage.command]
    inputs = [paths if command.inputs[key] else paths[0] for key, paths in stage.inputs.items()]
    run = partial(command.function, *inputs, stage.out, **stage.options)
    if not left or is_being_overwritten(stage.out):
        with suppress(*[ChangedError] * (asked or left)):
            return run()
    return run(overwrite=True)
