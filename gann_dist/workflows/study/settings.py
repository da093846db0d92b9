"""Settings of `gann run`, and of a study file's first lines."""

from typing import Annotated, Any, Literal

from pydantic import Field

from gann_dist.settings import PathText, Repeated, Settings


class StudySettings(Settings):
    out: PathText | None = Field(
        None, description="The study's folder. Default: the file's `out`, or else its name, here."
    )
    inputs: dict[str, PathText] = Field(
        {}, description="Give one of the file's [inputs] another path.", examples=["NAME=PATH"]
    )
    redo: Annotated[tuple[str, ...], Repeated] = Field(
        (), description="Start this stage again, and those that use it. Repeat for more."
    )
    dry_run: bool = Field(False, description="Check the file, and print each stage's jobs, memory and disk.")


class StudyFile(Settings):
    title: str | None = None
    out: str | None = None
    paper: Literal["gavel2021"] | None = None  # whose figures the report gathers
    inputs: dict[str, str | list[str]] = Field({})
    cluster: dict[str, Any] = Field({})
    stage: dict[str, dict[str, Any]] = Field({})
