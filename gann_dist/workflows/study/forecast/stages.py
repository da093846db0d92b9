"""Forecast a study's stages in order, each from what the earlier ones leave."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gann_dist.errors import GannError
from gann_dist.runtime.output import Output
from gann_dist.runtime.store import is_whole
from gann_dist.workflows.study.file import Stage, Study
from gann_dist.workflows.study.forecast import accreted, spectra, stars
from gann_dist.workflows.study.forecast.inputs import Inputs
from gann_dist.workflows.study.forecast.sizes import MB, Forecast, Size, total
from gann_dist.workflows.study.ledger import outputs_at

FINISHED, BEGUN, TO_DO, TO_BE_REDONE = "finished", "begun", "to do", "to be redone"

FORECASTS: dict[str, Callable[[Stage, Any, Inputs], Forecast]] = {
    "stars mock": stars.mock,
    "stars ingest": stars.ingest,
    "accreted run": accreted.run,
    "accreted train": accreted.train,
    "accreted predict": accreted.predict,
    "accreted compare": accreted.compare,
    "spectra ingest": spectra.ingest,
    "spectra grid": spectra.grid,
    "spectra cv": spectra.fit,
    "spectra train": spectra.fit,
    "spectra predict": spectra.predict,
    "spectra evaluate": spectra.evaluate,
    "spectra importance": spectra.importance,
    "spectra map": spectra.galaxy_map,
}
_TENSORFLOW = 650 * MB
_RECEIPT_BYTES = 2000


@dataclass(frozen=True)
class Row:
    """In bytes. `peak` is the disk with scratch, and `held` what the stage has there already."""

    stage: Stage
    state: str
    size: Size
    jobs: int
    memory: float
    kept: float
    peak: float
    held: int


def forecast_stages(study: Study, again: set[str]) -> list[Row]:
    inputs, rows, loaded = Inputs(), [], False
    for stage in study.stages:
        try:
            forecast = FORECASTS[stage.command](stage, stage.settings, inputs)
            outputs = outputs_at(stage.out)
            state, held = _state(stage, forecast, outputs, again), sum(map(_bytes, outputs))
            size, kept = forecast.size, forecast.kept + _RECEIPT_BYTES * forecast.jobs
            peak = kept + forecast.scratch + held * (state == TO_BE_REDONE)  # the old output goes last
            if state == FINISHED:
                written = list(filter(None, map(inputs.written, forecast.leaves)))
                size, kept, peak = total(written) if written else size, held, held
            else:
                inputs.coming |= forecast.leaves
        except (GannError, OSError) as error:
            raise GannError(f"stage {stage.name}: {error}") from None
        # The stages share their workers, which never unload TensorFlow.
        memory = forecast.memory + _TENSORFLOW * (loaded or forecast.networks)
        loaded |= forecast.networks and state != FINISHED
        rows.append(Row(stage, state, size, forecast.jobs, memory, kept, peak, held))
    return rows


def _state(stage: Stage, forecast: Forecast, outputs: list[Output], again: set[str]) -> str:
    if not outputs:
        return TO_DO
    if stage.name in again:
        return TO_BE_REDONE
    there = all(path.exists() for path in (*forecast.leaves, *forecast.awaited))
    return FINISHED if there and all(map(is_whole, outputs)) else BEGUN


def _bytes(output: Output) -> int:
    """By the receipts, since a folder may hold the user's files too."""
    files = {name: length for _, receipt in output.receipts() for name, (length, _) in receipt.files.items()}
    return sum(files.values()) + sum(map(_bytes, output.children()))
