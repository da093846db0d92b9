"""Galactic archaeology on Dask. Each function here mirrors a `gann` command."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gann_dist.errors import GannError
from gann_dist.version import __version__

if TYPE_CHECKING:
    from gann_dist.workflows.accreted import predict_accreted, run_accreted, train_accreted
    from gann_dist.workflows.demo import demo
    from gann_dist.workflows.health import status, verify
    from gann_dist.workflows.reports import write_report
    from gann_dist.workflows.stars import ingest_stars, mock_stars, open_stars

__all__ = [
    "GannError",
    "__version__",
    "demo",
    "ingest_stars",
    "mock_stars",
    "open_stars",
    "predict_accreted",
    "run_accreted",
    "status",
    "train_accreted",
    "verify",
    "write_report",
]

# Imported on first use, so that `gann --help` does not wait for Dask and NumPy.
_WORKFLOWS = {
    "accreted": ("predict_accreted", "run_accreted", "train_accreted"),
    "demo": ("demo",),
    "health": ("status", "verify"),
    "reports": ("write_report",),
    "stars": ("ingest_stars", "mock_stars", "open_stars"),
}


def __getattr__(name: str) -> Any:
    for module, names in _WORKFLOWS.items():
        if name in names:
            return getattr(import_module(f"gann_dist.workflows.{module}"), name)
    raise AttributeError(f"module 'gann_dist' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
