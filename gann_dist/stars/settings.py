"""Settings of `gann stars ingest`."""

from typing import Any

from pydantic import Field, field_validator

from gann_dist.settings import Settings


class CatalogueSettings(Settings):
    columns: dict[str, str] = Field(
        {}, description="Catalogue: take a variable from a column, as fe_h=FEH_MINE."
    )
    quality_flags: bool = Field(
        True, description="Catalogue: blank the abundances that the survey flags as bad."
    )


class HaloSettings(Settings):
    group: int = Field(0, ge=0, description="Snapshot: the friends-of-friends group to take.")
    aperture: float = Field(1.0, gt=0, le=100, description="Snapshot: keep stars within this many R200.")
    frame_radius: float = Field(
        0.1, gt=0, le=1, description="Snapshot: take bulk velocity and spin from stars within this many R200."
    )


class SnapshotSettings(HaloSettings):
    snapshot: int | None = Field(None, ge=0, description="Snapshot: its number. Default: the last one found.")
    groups: str | None = Field(None, description="Snapshot: the group catalogue's folder, if not beside it.")
    lists: str | None = Field(
        None, description="Snapshot: the accreted-particle lists' folder, if not beside it."
    )
    tree: str | None = Field(None, description="Snapshot: the merger tree's file, if not beside it.")
    truth: bool = Field(True, description="Snapshot: read the accreted-particle lists, where there are any.")

    @field_validator("groups", "lists", "tree", mode="before")
    @classmethod
    def _path_as_text(cls, path: Any) -> Any:
        return path and str(path)


class IngestSettings(SnapshotSettings, CatalogueSettings):
    block_size: int | None = Field(
        None,
        ge=1,
        le=2**24,
        description="Stars in a task, rounded up to a multiple of 4,096. Changes no result.",
    )
