"""`gann status` and `gann verify`."""

from gann_dist.errors import GannError
from gann_dist.runtime.files import PathLike, locate, public
from gann_dist.runtime.health import Status, find_damage, read_status
from gann_dist.runtime.output import Output
from gann_dist.workflows.outcome import Outcome

_MOST_NAMED = 10


def status(path: PathLike) -> Status:
    """How far a run, store or model has got, and which jobs failed."""
    return read_status(Output.find(locate(path)))


def verify(path: PathLike) -> Outcome:
    """Read every file of a run, store or model against its checksum. Raises `GannError` on damage."""
    output = Output.find(locate(path))
    checked, damage = find_damage(output)
    if damage:
        named = "; ".join(damage[:_MOST_NAMED]) + ("; and more" if damage[_MOST_NAMED:] else "")
        raise GannError(
            f"{public(locate(path))} is damaged: {named}. Repeat the command that wrote it, to mend it"
        )
    output.require_seal()
    return Outcome(
        locate(path), [f"{public(locate(path))}: a whole {output.kind}; {checked:,} files checked"]
    )
