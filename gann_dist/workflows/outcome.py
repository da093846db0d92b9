"""What a workflow returns, and how it takes charge of its output."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.cluster import Cluster, open_cluster
from gann_dist.runtime.files import public
from gann_dist.runtime.output import Output
from gann_dist.runtime.settings import ClusterSettings


@dataclass(frozen=True, repr=False)
class Outcome:
    """Where the result is, and what the command would print. It can be passed wherever a path can."""

    path: UPath
    summary: list[str]
    report: UPath | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return "\n".join([*self.summary, *([f"Report: {public(self.report)}"] if self.report else [])])


@contextmanager
def writing(output: Output, settings: ClusterSettings, overwrite: bool) -> Iterator[Cluster]:
    """Enter once the inputs have been found, so that a mistyped path never costs the old output."""
    with open_cluster(settings) as cluster:
        if overwrite and output.ledger.exists():
            cluster.client  # noqa: B018 - nor does an unreachable scheduler
            output.clear()
        try:
            yield cluster
        except GannError:
            if not (output.ledger / "plan.json").exists() and not any(output.receipts()):
                output.discard()
            raise
