"""Settings of `gann spectra grid`. The ranges' defaults are those of Gavel et al. 2021, section 3.1."""

from numbers import Real
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gann_dist.settings import PathText, Repeated, Settings

Box = tuple[float, float, float, float]


def _boxes(value: Any) -> Any:
    """Python may give a lone box."""
    return [value] if isinstance(value, tuple | list) and value and isinstance(value[0], Real) else value


def _ordered(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(sorted(set(values)))


Ordered = AfterValidator(_ordered)


class NodeSettings(Settings):
    """Which models are taken."""

    box: Annotated[tuple[Box, ...], BeforeValidator(_boxes), Ordered] = Field(
        ((3500, 3900, 3, 5.5), (4000, 5500, 1, 3), (4000, 6250, 3, 5)),
        min_length=1,
        validate_default=True,
        description="Take models in this box: least and greatest Teff, then log g. Repeat for more.",
    )
    fe_h: tuple[float, float] = Field((-2.0, 0.25), description="Least and greatest [Fe/H].")
    alpha_fe: Annotated[tuple[float, ...], Repeated, Ordered] = Field(
        (0.0, 0.4), min_length=1, description="Take models with this [alpha/Fe]. Repeat for more."
    )
    microturbulence: float = Field(
        2.0, ge=0, description="Of MARCS models at one node, prefer the nearest to this, in km/s."
    )
    mass: float = Field(
        1.0, gt=0, description="Of spherical MARCS models at one node, prefer the nearest to this, in Msun."
    )

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for box in self.box:
            if box[0] > box[1] or box[2] > box[3]:
                given = " ".join(f"{edge:g}" for edge in box)
                raise ValueError(f"--box {given} is empty; give least and greatest Teff, then log g")
        if self.fe_h[0] > self.fe_h[1]:
            raise ValueError("--fe-h is empty; give the least [Fe/H] first")
        return self


class DustSettings(Settings):
    a0: Annotated[tuple[Annotated[float, Field(ge=0, le=20)], ...], Repeated, Ordered] = Field(
        tuple(step / 10 for step in range(11)),
        min_length=1,
        description="Give every model this extinction at 541.4 nm, in mag. Repeat for more.",
    )
    rv: float = Field(3.1, ge=2, le=6, description="R of Fitzpatrick's 1999 extinction law.")


class GridSettings(DustSettings, NodeSettings):
    wavelengths: PathText | None = Field(
        None, description="MARCS's flx_wavelengths.vac, if it is not beside or above the models."
    )
    block_size: int | None = Field(
        None, ge=1, le=2**18, description="Spectra in a task, rounded up to a multiple of 4,096."
    )
