"""Settings of `gann spectra map`. The cuts' defaults are those of Gavel et al. 2021, section 3.3."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gann_dist.settings import PathText, Repeated, Settings
from gann_dist.spectra.settings import refuse_idle

_MOST_CELLS = 250_000


class GaiaCutSettings(Settings):
    cuts: Literal["paper", "none"] = Field("paper", description="Whether to apply the paper's Gaia cuts.")
    max_parallax_error: float = Field(0.2, gt=0, description="Greatest relative error of the parallax.")
    min_transits: int = Field(5, ge=0, description="Fewest transits in each of BP and RP.")
    colour_range: tuple[float, float] = Field((0.5, 2.1), description="Equation 1: the bounds of BP - RP.")
    magnitude_range: tuple[float, float] = Field(
        (0.0, 9.0), description="Equation 2: the bounds of G + 5 (log10 parallax/arcsec + BP - RP)."
    )


class PositionSettings(Settings):
    where: Annotated[tuple[str, ...], Repeated] = Field(
        (), description='Leave out the stars whose row of positions fails this, as "ruwe < 1.4".'
    )
    columns: dict[str, str] = Field(
        {}, description="Take a position's variable from a column, as parallax=PLX."
    )
    distance_unit: Literal["pc", "kpc"] | None = Field(
        None, description="The unit of a distance column that states none."
    )


class MapSettings(GaiaCutSettings, PositionSettings):
    members: PathText | None = Field(
        None, description="A table of Gaia-Enceladus members. Default: chosen by the positions' orbits."
    )
    members_where: Annotated[tuple[str, ...], Repeated] = Field(
        (), description='Which of its rows are members, as "group == GSE". Default: all.'
    )
    max_logg: float = Field(3.3, description="Giants have an estimated log g below this.")
    bin_size: float = Field(0.25, gt=0, description="The side of a cell, in kpc.")
    max_radius: float = Field(20.0, gt=0, description="The map's edge in R, in kpc.")
    max_height: float = Field(10.0, gt=0, description="Its edge in z, above and below the plane, in kpc.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cuts == "none":
            refuse_idle(self, set(GaiaCutSettings.model_fields) - {"cuts"}, "--cuts none")
        if self.members_where and not self.members:
            raise ValueError("--members-where selects from a table; give one with --members")
        for name in ("colour_range", "magnitude_range"):
            if getattr(self, name)[0] >= getattr(self, name)[1]:
                raise ValueError(f"--{name.replace('_', '-')} takes its lower bound first")
        if 2 * self.max_radius * self.max_height > _MOST_CELLS * self.bin_size**2:
            raise ValueError(f"a map has at most {_MOST_CELLS:,} cells; raise --bin-size, or map less")
        return self
