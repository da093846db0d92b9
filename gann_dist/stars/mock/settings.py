"""What a user can choose about a mock galaxy. Kept light, because --help imports it."""

from pydantic import Field

from gann_dist.settings import Settings


class MockSettings(Settings):
    """The same settings always give the same galaxy."""

    stars: int = Field(200_000, ge=5_000, le=1_000_000_000, description="Star particles to write.")
    seed: int = Field(0, ge=0, lt=2**63, description="Chooses the galaxy's shape, tilt and merger history.")
    accreted_fraction: float = Field(
        0.12, ge=0.01, le=0.5, description="Share of the disc's stars, by number, that were accreted."
    )
    chemistry: float = Field(
        1.0, ge=0, le=3, description="How distinct accreted chemistry is; at 0 dwarfs enrich like the host."
    )
    gradient: float = Field(
        0.02, ge=0, le=0.1, description="Outward fall of the disc's [Fe/H], in dex per kpc."
    )
    scatter: float = Field(
        1.0, ge=0, le=3, description="Factor on the abundance scatter at a given age and birthplace."
    )
    heating: float = Field(
        1.0, ge=0, le=3, description="Factor on the disc's random energy and on the in-situ halo's mass."
    )
    sunken_merger: bool = Field(
        False, description="Let one massive merger supply the accreted disc and leave no stars past 20 kpc."
    )
    scale_factor: float = Field(1.0, ge=0.5, le=1, description="Scale factor of the snapshot.")
