"""Settings of `gann stars ingest`."""

from typing import Final, Literal

from pydantic import Field, field_validator

from gann_dist.settings import PathText, Settings
from gann_dist.stars.schema import TRUTH

DEFAULT_POTENTIAL: Final = "MWPotential2014"


class CatalogueSettings(Settings):
    columns: dict[str, str] = Field(
        {}, description="Catalogue: take a variable from a column, as fe_h=FEH_MINE."
    )
    quality_flags: bool = Field(
        True, description="Catalogue: blank the abundances that the survey flags as bad."
    )
    potential: Literal["MWPotential2014", "McMillan17", "Irrgang13I"] = Field(
        DEFAULT_POTENTIAL, description="Catalogue: the galpy potential of derived energies and circularities."
    )
    distance_unit: Literal["pc", "kpc"] | None = Field(
        None, description="Catalogue: the unit of a distance column that states none."
    )

    @field_validator("columns")
    @classmethod
    def _truth_keeps_its_name(cls, columns: dict[str, str]) -> dict[str, str]:
        for variable, column in columns.items():
            if column.lower() in TRUTH and variable not in (*TRUTH, "id", "name"):
                raise ValueError(f"{column} is truth, which under another name could train a network")
        return columns


class HaloSettings(Settings):
    group: int = Field(0, ge=0, description="Snapshot: the friends-of-friends group to take.")
    aperture: float = Field(1.0, gt=0, le=100, description="Snapshot: keep stars within this many R200.")
    frame_radius: float = Field(
        0.1, gt=0, le=1, description="Snapshot: take bulk velocity and spin from stars within this many R200."
    )


class SnapshotSettings(HaloSettings):
    snapshot: int | None = Field(None, ge=0, description="Snapshot: its number. Default: the last one found.")
    groups: PathText | None = Field(
        None, description="Snapshot: the group catalogue's folder, if not beside it."
    )
    lists: PathText | None = Field(
        None, description="Snapshot: the accreted-particle lists' folder, if not beside it."
    )
    tree: PathText | None = Field(None, description="Snapshot: the merger tree's file, if not beside it.")
    truth: bool = Field(True, description="Snapshot: read the accreted-particle lists, where there are any.")


class IngestSettings(SnapshotSettings, CatalogueSettings):
    block_size: int | None = Field(
        None,
        ge=1,
        le=2**24,
        description="Stars in a task, rounded up to a multiple of 4,096. Changes no result.",
    )
