"""Find a study's stages by what they are, since their names are the user's."""

from typing import NamedTuple

from gann_dist.report.spectra.wording import is_grid
from gann_dist.report.subject import Facts


class Stage(NamedTuple):
    name: str
    results: Facts


def find(study: Facts, *commands: str, on_grid: bool, from_grid: bool | None = None) -> list[Stage]:
    """In the study's order. `on_grid` is of the tested spectra, and `from_grid` of the model's own."""
    return [
        Stage(name, results)
        for name, results in study["results"].items()
        if results["command"] in commands
        and is_grid(results) == on_grid
        and from_grid in (None, results["model"]["synthetic"])
    ]


def like_the_paper(stages: list[Stage], label: str = "alpha_fe", labels: int = 4) -> list[Stage]:
    """Those that estimate `label`, the most like the paper's first: forests, of so many `labels`."""

    def unlike(stage: Stage) -> tuple[bool, ...]:
        model, settings = stage.results["model"], stage.results["settings"]
        return (
            model["model"] != "extra-trees",
            len(model["targets"]) != labels,
            settings.get("folds_by") == "atmosphere",
        )

    return sorted((stage for stage in stages if label in stage.results["model"]["targets"]), key=unlike)


def has_columns(stage: Stage, *names: str) -> bool:
    """Whether the labels of its observed stars have these."""
    tables = stage.results["spectra"]["labels"]["tables"]
    return all(any(name in table["mapping"] for table in tables) for name in names)


def no_stage(*wanted: str) -> str:
    return f"The study has no {', and no '.join(wanted)}." if wanted else ""
