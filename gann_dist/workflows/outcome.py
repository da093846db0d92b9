"""What a workflow returns, and how it takes charge of its output."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.aside import restore, set_aside
from gann_dist.runtime.cluster import Cluster, open_cluster
from gann_dist.runtime.files import public
from gann_dist.runtime.jobs import was_refused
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
def writing(
    output: Output, settings: ClusterSettings, overwrite: bool, *, cheap: bool = False
) -> Iterator[Cluster]:
    """A command that fails before it has written anything leaves all as it was, even with `overwrite`.

    `cheap` pieces only rearrange the input. They are not kept from an input that is refused, since they
    would refuse the corrected command in turn.
    """
    with open_cluster(settings) as cluster:
        if overwrite and output.ledger.exists():
            set_aside(output)
        try:
            yield cluster
        except GannError as error:
            if cheap and was_refused(output) and not output.receipt("results"):
                output.discard()
            if not any(receipt.files for _, receipt in output.receipts()):
                if overwrite and output.previous.exists():
                    restore(output)
                elif not (output.ledger / "plan.json").exists():
                    output.discard()
            elif output.previous.exists():
                raise GannError(
                    f"{error} (to resume, leave out --overwrite; "
                    f"the old {output.kind} is in {public(output.previous)})"
                ) from None
            raise
