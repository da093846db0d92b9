"""The paper's selections in a simulated galaxy (Tronrud et al. 2022, section 3.3)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gann_dist.accreted.settings import RegionSettings
from gann_dist.runtime.blocks import Columns
from gann_dist.stars.conditions import Condition

REGION_VARIABLES = ("radius", "height", "subhalo")
POOL_VARIABLES = (*REGION_VARIABLES, "circularity")


def pool_names(settings: RegionSettings) -> list[str]:
    """The disc, which is label 0, and then the five pools of label 1."""
    edges = [
        f"{mass:.3g}".replace("e+0", "e").replace("e+", "e") for mass in sorted(settings.satellite_masses)
    ]
    bins = [f"below {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"above {edges[-1]}"]
    return ["disc", "halo", *(f"satellites {masses} Msun" for masses in bins)]


@dataclass(frozen=True)
class Regions:
    settings: RegionSettings
    r200: float
    bulge_radius: float
    satellite_ranks: list[int]
    satellite_masses: list[float]

    def pools(self, stars: Columns) -> np.ndarray:
        """Each star's index in `pool_names`, or -1."""
        settings, radius = self.settings, stars["radius"]
        pool = np.where((radius > settings.halo_radius) & (radius < self.r200), 1, -1).astype(np.int8)
        pool[
            self._disc(settings.disc_height).holds(stars) & (stars["circularity"] > settings.disc_circularity)
        ] = 0
        satellite = np.flatnonzero(stars["subhalo"] > 0)
        mass_bin = np.searchsorted(sorted(settings.satellite_masses), self.satellite_masses)
        member = np.searchsorted(self.satellite_ranks, stars["subhalo"][satellite])
        pool[satellite] = np.where(radius[satellite] < self.r200, 2 + mass_bin[member], -1)
        return pool

    def evaluation(self) -> list[str]:
        """The disc at any circularity, in which the network is judged, as a selection."""
        return [self._disc(self.settings.evaluation_height).text]

    def evaluated(self, stars: Columns) -> np.ndarray:
        return self._disc(self.settings.evaluation_height).holds(stars)

    def _disc(self, height: float) -> Condition:
        between = f"radius > {self.bulge_radius} and radius < {self.settings.disc_radius * self.r200}"
        return Condition.parse(f"{between} and abs(height) < {height} and subhalo <= 0")
