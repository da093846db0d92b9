"""The answer in a few sentences, for the terminal and for the top of the page."""

from typing import Any

from gann_dist.accreted.metrics import DECISION, ratio

Facts = dict[str, Any]

_MUCH_OUTSIDE_RANGE = 0.05


def summary_lines(results: Facts) -> list[str]:
    if "counts" not in results:
        model, lines = results["model"], []
        for stars, pool in zip(model["stars"], model["pools"], strict=True):
            lines.append("{pool}: label {label}, {drawn:,} of {usable:,} usable stars drawn".format(**pool))
            lines += [f"  {line}" for line in (*store_lines(stars), *stars["notes"])]
        return [*lines, model_answer(model)]
    details = store_lines(results["stars"]) if results["stars"]["mapping"] else []
    if region := results.get("region"):
        how = "fitted" if region["bulge_fitted"] else "given"
        details.append(
            f"The disc runs from the bulge's {region['bulge_radius']:.2f} kpc ({how}) "
            f"to {region['outer_radius']:.1f} kpc."
        )
    details += [f"Note: {caution}" for caution in cautions(results)]
    return [f"{results['name']}: {scores_answer(results)}", *(f"  {line}" for line in details)]


def ensemble_row(results: Facts, threshold: float = DECISION) -> Facts:
    return next(
        row for row in results["metrics"] if row["seed"] == "ensemble" and row["threshold"] == threshold
    )


def scores_answer(results: Facts) -> str:
    row, counts = ensemble_row(results), results["counts"]
    stars = "disc stars" if "region" in results else "scored stars"
    if not row["scored"]:
        if not counts["stars"]:
            return "The evaluation region holds no stars."
        return f"None of the {counts['stars']:,} stars has every input, so none was scored."
    share = ratio(row["flagged"], row["scored"])
    answer = f"{row['flagged']:,} of {row['scored']:,} {stars} ({share:.1%}) score above {DECISION}."
    if row["n"]:
        answer += (
            f" Against truth ({ratio(counts['accreted'], row['n']):.1%} accreted), precision is "
            f"{_number(row['precision'])} and recall {_number(row['recall'])}."
        )
    return answer


def cautions(results: Facts) -> list[str]:
    """What a reader should know before trusting the answer."""
    counts, stars = results["counts"], results["stars"]
    found = [*stars["notes"], *results["notes"]]
    if "region" not in results and counts["missing_input"]:
        found.append(f"{counts['missing_input']:,} stars lack an input, and have no score (flag 1).")
    if (outside := ratio(counts["outside_range"], counts["stars"])) > _MUCH_OUTSIDE_RANGE:
        found.append(
            f"{outside:.0%} of stars are outside the training range (flag 2); distrust their scores."
        )
    trained_on = {_scale(each) for each in results["model"]["stars"]} - {None}
    if _scale(stars) and trained_on and _scale(stars) not in trained_on:
        found.append(
            f"The networks were trained on {' and '.join(sorted(map(str, trained_on)))} abundances and these "
            f"are {_scale(stars)}'s. An offset of 0.05 dex between the scales can double the number flagged."
        )
    return found


def model_answer(model: Facts) -> str:
    size = model["pools"][0]["drawn"]
    loss = sum(min(fit["validation_loss"]) for fit in model["fits"]) / len(model["fits"])
    networks = f"{len(model['fits'])} network{'s' if model['fits'][1:] else ''}"
    return (
        f"{networks} on {', '.join(model['features'])}, trained on {size:,} disc and {size:,} environment "
        f"stars to a validation loss of {loss:.3f}."
    )


def store_lines(stars: Facts) -> list[str]:
    """How a store's stars were read."""
    lines = [f"{name} <- {columns}" for name, columns in stars["mapping"].items()]
    lines += [f"dropped {count:,}: {reason}" for reason, count in stars["dropped"].items() if count]
    return lines + [
        f"kept {count:,} with a gap: {reason}" for reason, count in stars["blanked"].items() if count
    ]


def _scale(stars: Facts) -> str | None:
    return stars.get("survey") if stars["origin"] == "catalogue" else stars["origin"]


def _number(value: float) -> str:
    return f"{value:.2f}" if value == value else "undefined"
