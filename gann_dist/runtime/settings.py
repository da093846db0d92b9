"""Where work runs. None of this changes a result, so none of it keys a piece."""

from typing import Any, Self, TypeVar

from pydantic import Field, model_validator

from gann_dist.settings import Settings

S = TypeVar("S", bound=Settings)


class ClusterSettings(Settings):
    workers: int | None = Field(
        None, ge=1, description="Start this many local workers. Default: a core each, as memory allows."
    )
    scheduler: str | None = Field(None, description="Use a running Dask scheduler: its address or its file.")
    dashboard: bool = Field(False, description="Serve Dask's dashboard on loopback (needs bokeh).")

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.scheduler and (self.workers or self.dashboard):
            raise ValueError("--scheduler uses a cluster that exists; leave out --workers and --dashboard")
        return self


def split_options(model: type[S], options: dict[str, Any]) -> tuple[S, ClusterSettings]:
    """Part a workflow's keywords into its own settings and the cluster's."""
    cluster = {name: value for name, value in options.items() if name in ClusterSettings.model_fields}
    own = {name: value for name, value in options.items() if name not in cluster}
    return model.parse(own), ClusterSettings.parse(cluster)
