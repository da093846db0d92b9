"""`gann demo`: mock galaxies, ingest, run and report, offline."""

from typing import Any

from gann_dist.runtime.cluster import open_cluster
from gann_dist.runtime.files import PathLike, locate
from gann_dist.runtime.settings import ClusterSettings
from gann_dist.workflows.accreted import run_accreted
from gann_dist.workflows.outcome import Outcome
from gann_dist.workflows.stars import mock_stars
from gann_dist.workflows.stars_ingest import ingest_stars

_GALAXIES: dict[str, dict[str, Any]] = {
    "mock-quiet": {"seed": 1, "accreted_fraction": 0.03},
    "mock-typical": {"seed": 2, "accreted_fraction": 0.12},
    "mock-merger": {"seed": 3, "accreted_fraction": 0.3, "sunken_merger": True},
}


def demo(folder: PathLike = "gann-demo", *, overwrite: bool = False, **options: Any) -> Outcome:
    """Analyse three mock galaxies, from a quiet one to one after a major merger."""
    root = locate(folder)
    with open_cluster(ClusterSettings.parse(options)):
        stores = [
            ingest_stars(
                mock_stars(root / "mocks" / name, overwrite=overwrite, **settings),
                root / "stores" / f"{name}.zarr",
                overwrite=overwrite,
            )
            for name, settings in _GALAXIES.items()
        ]
        return run_accreted(stores, root / "run", overwrite=overwrite)
