"""The commands that a study's stage can be."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import gann_dist
from gann_dist.accreted import settings as accreted
from gann_dist.runtime.files import Paths
from gann_dist.settings import Settings
from gann_dist.spectra import settings as spectra
from gann_dist.spectra.grid.settings import GridSettings
from gann_dist.spectra.map.settings import MapSettings
from gann_dist.stars.mock.settings import MockSettings
from gann_dist.stars.settings import IngestSettings
from gann_dist.workflows.outcome import Outcome


@dataclass(frozen=True)
class Command:
    """`workflow` names a function of the Python API, and `suffix` ends its output's name."""

    workflow: str
    settings: type[Settings]
    suffix: str = ""

    @property
    def function(self) -> Callable[..., Outcome]:
        return getattr(gann_dist, self.workflow)

    @property
    def inputs(self) -> dict[str, bool]:
        """The paths that come before the output, and whether each may be several."""
        given = inspect.signature(self.function).parameters.values()
        paths = [each for each in given if each.kind == each.POSITIONAL_OR_KEYWORD][:-1]
        return {each.name: each.annotation == Paths for each in paths}


COMMANDS = {
    "stars mock": Command("mock_stars", MockSettings),
    "stars ingest": Command("ingest_stars", IngestSettings, ".zarr"),
    "accreted run": Command("run_accreted", accreted.RunSettings),
    "accreted train": Command("train_accreted", accreted.TrainSettings),
    "accreted predict": Command("predict_accreted", accreted.PredictSettings, ".fits"),
    "accreted compare": Command("compare_accreted", Settings),
    "spectra ingest": Command("ingest_spectra", spectra.IngestSettings, ".zarr"),
    "spectra grid": Command("grid_spectra", GridSettings, ".zarr"),
    "spectra cv": Command("cross_validate_spectra", spectra.TrainSettings),
    "spectra train": Command("train_spectra", spectra.TrainSettings),
    "spectra predict": Command("predict_spectra", Settings, ".fits"),
    "spectra evaluate": Command("evaluate_spectra", spectra.EvaluateSettings),
    "spectra importance": Command("spectra_importance", spectra.ImportanceSettings),
    "spectra map": Command("map_spectra", MapSettings),
}
