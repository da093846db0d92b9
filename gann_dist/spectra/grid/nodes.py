"""Which model stands for each node of the grid, and which nodes have none."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import product

from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.files import public
from gann_dist.spectra.grid.settings import NodeSettings

Node = tuple[float, ...]  # Teff, log g, [Fe/H], [alpha/Fe]

AXES = ("Teff", "log g", "[Fe/H]", "[alpha/Fe]")
_PAPER_STEPS = (
    (*range(3500, 4000, 100), *range(4000, 6500, 250)),
    tuple(step / 2 for step in range(2, 12)),
    (-2, -1.5, -1, -0.75, -0.5, -0.25, 0, 0.25),
)
_CN_CYCLED = ("mc", "hc")
_DWARF_LOGG = 3.5
_REASONS = ("composition", "geometry", "microturbulence", "mass", "name", "copy")


@dataclass(frozen=True)
class Variant:
    """What else a MARCS model's name says."""

    name: str
    composition: str
    spherical: bool
    microturbulence: float
    mass: float


@dataclass(frozen=True)
class Model:
    """A MARCS file with its `variant`, or a `row` of an array grid."""

    node: Node
    path: UPath
    row: int | None = None
    variant: Variant | None = None

    def __str__(self) -> str:
        return public(self.path) + ("" if self.row is None else f" row {self.row}")


@dataclass(frozen=True)
class Choice:
    models: list[Model]  # one a node, in order
    outside: int
    duplicates: dict[str, int]  # those left out, by what decided
    missing: list[Node]
    notes: list[str]


def as_node(*values: float) -> Node:
    """Rounded, so that single precision's 0.4 is 0.4 and -0.00 is 0."""
    return tuple(round(float(value), 3) + 0.0 for value in values)


def describe(node: Node) -> str:
    return ", ".join(f"{axis} {value:g}" for axis, value in zip(AXES, node, strict=True))


def choose(models: list[Model], settings: NodeSettings, source: str) -> Choice:
    alphas = as_node(*settings.alpha_fe)
    in_range = [model for model in models if _in_range(model.node, settings)]
    rivals = defaultdict(list)
    for model in in_range:
        if model.node[3] in alphas:
            rivals[model.node].append(model)
    if not rivals:
        spans = zip(AXES, zip(*(model.node for model in models), strict=True), strict=True)
        held = ", ".join(f"{axis} {min(values):g} to {max(values):g}" for axis, values in spans)
        raise GannError(
            f"{source}: no model is within the ranges, since the grid has {held}; "
            "set --box, --fe-h and --alpha-fe"
        )
    chosen, duplicates = [], Counter[str]()
    for node in sorted(rivals):
        best, reasons = _prefer(rivals[node], settings)
        chosen.append(best)
        duplicates.update(reasons)

    # The grid's own steps say what it should hold: PHOENIX lacks no model at 4250 K, having no such step.
    steps = [sorted({model.node[axis] for model in in_range}) for axis in range(3)]
    notes = _mixtures(chosen)
    missing = []
    if len(steps[0]) * len(steps[1]) * len(steps[2]) > max(20 * len(in_range), 10_000):
        notes.append("the models are not on a regular grid, so no node counts as missing")
    else:
        expected = (node for node in product(*steps, alphas) if _in_range(node, settings))
        missing = [node for node in expected if node not in rivals]
        notes += _absent_steps(steps, settings)
    outside = len(models) - len(chosen) - duplicates.total()
    return Choice(chosen, outside, dict(sorted(duplicates.items())), missing, notes)


def _in_range(node: Node, settings: NodeSettings) -> bool:
    teff, logg, fe_h = node[:3]
    boxed = any(cool <= teff <= hot and low <= logg <= high for cool, hot, low, high in settings.box)
    return boxed and settings.fe_h[0] <= fe_h <= settings.fe_h[1]


def _prefer(rivals: list[Model], settings: NodeSettings) -> tuple[Model, list[str]]:
    """The best of one node's models, and why each of the others lost."""
    if len(rivals) == 1:
        return rivals[0], []
    ranks = []
    for index, model in enumerate(rivals):
        if (variant := model.variant) is None:
            raise GannError(
                f"{rivals[0]} and {rivals[1]} are both the model of {describe(model.node)}; keep one of them"
            )
        ranks.append(
            (
                (None, *_CN_CYCLED).index(variant.composition if variant.composition in _CN_CYCLED else None),
                variant.spherical != (model.node[1] < _DWARF_LOGG),
                (abs(variant.microturbulence - settings.microturbulence), variant.microturbulence),
                (abs(variant.mass - settings.mass), variant.mass),
                variant.name,
                index,
            )
        )
    best, *others = sorted(ranks)
    reasons = [
        next(reason for reason, won, lost in zip(_REASONS, best, other, strict=True) if won != lost)
        for other in others
    ]
    return rivals[best[-1]], reasons


def _mixtures(chosen: list[Model]) -> list[str]:
    """Differences among the chosen models that a learner could take for a difference in their labels."""
    variants = [model.variant for model in chosen if model.variant]
    notes = []
    if cycled := sum(variant.composition in _CN_CYCLED for variant in variants):
        notes.append(f"nodes that have only a CN-cycled model, which was taken: {cycled:,}")
    speeds = Counter(variant.microturbulence for variant in variants)
    masses = Counter(variant.mass for variant in variants if variant.spherical)
    for name, unit, counts in (("microturbulence", "km/s", speeds), ("mass", "Msun", masses)):
        if len(counts) > 1:
            shares = ", ".join(f"{count:,} at {value:g}" for value, count in sorted(counts.items()))
            notes.append(f"the models differ in {name}: {shares} {unit}")
    return notes


def _absent_steps(steps: list[list[float]], settings: NodeSettings) -> list[str]:
    """A whole plane that was never downloaded leaves no hole, so it is named apart."""
    wanted = [node for node in product(*_PAPER_STEPS) if _in_range(node, settings)]
    absent = {
        AXES[axis]: sorted({node[axis] for node in wanted} - set(values)) for axis, values in enumerate(steps)
    }
    named = [f"{axis} {', '.join(f'{v:g}' for v in values)}" for axis, values in absent.items() if values]
    return [f"steps of the paper's grid that this one lacks: {'; '.join(named)}"] if named else []
