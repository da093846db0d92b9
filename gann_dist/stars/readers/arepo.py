"""What the AREPO suites share."""

from gann_dist.errors import GannError
from gann_dist.runtime.files import public
from gann_dist.stars.readers.gadget import Header
from gann_dist.stars.readers.subfind import Group
from gann_dist.stars.snapshot import Choice

DATASETS = {
    "id": ["ParticleIDs"],
    "place": ["Coordinates"],
    "velocity": ["Velocities"],
    "mass": ["Masses"],
    "born": ["GFM_StellarFormationTime"],
    "metals": ["GFM_Metals"],
    "potential": ["Potential"],
}


def check_fits(group: Group, stars: int, *, exactly: bool) -> None:
    """Without its groups, a catalogue gives offsets only if its subhalos hold every star."""
    if group.stars_listed > stars or ((exactly or group.r200 is None) and group.stars_listed != stars):
        raise GannError(
            f"{public(group.files[0].parent)} is not this snapshot's group catalogue; check --groups"
        )


def refuse_choice(header: Header, choice: Choice) -> None:
    if choice.group or choice.subhalo:
        raise GannError(
            f"{public(header.path)} has no group catalogue beside it to choose from; give its folder with "
            "--groups, or the galaxy's place with --centre"
        )
