"""A table of a page, as text, and those that say how a file was read."""

from dataclasses import dataclass

from gann_dist.report.subject import Facts


@dataclass(frozen=True)
class Sheet:
    """The first `labels` columns are words, and the others numbers. `stressed` rows stand out."""

    name: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    stressed: tuple[int, ...] = ()


def dropped(stars: Facts) -> Sheet | None:
    rows = [
        [reason, action, f"{count:,}"]
        for kind, action in (("dropped", "dropped"), ("blanked", "kept, with a gap"))
        for reason, count in stars[kind].items()
        if count
    ]
    return Sheet("dropped", ["Reason", "Outcome", "Rows"], rows, 2) if rows else None


def mapping(stars: Facts) -> Sheet | None:
    rows = [[name, str(columns)] for name, columns in stars["mapping"].items()]
    return Sheet("mapping", ["Variable", "Read from"], rows, 2) if rows else None
