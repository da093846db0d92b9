"""Permutation importance against wavelength (Gavel et al. 2021, sections 4.4 and 5.3), a job a few stars."""

import json
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from gann_dist.runtime.blocks import spans
from gann_dist.runtime.jobs import Job
from gann_dist.runtime.output import SCRATCH, Output
from gann_dist.runtime.receipts import Files, Receipt
from gann_dist.runtime.store import Facts
from gann_dist.spectra import features
from gann_dist.spectra.analyses import RESULTS
from gann_dist.spectra.instrument import sample_wavelengths
from gann_dist.spectra.model import Model
from gann_dist.spectra.permutation import PERMUTERS
from gann_dist.spectra.sample import read_sample
from gann_dist.spectra.settings import PermutationSettings
from gann_dist.stars.draws import priorities, take
from gann_dist.stars.schema import USED_IN_TRAINING

_DRAWN = f"{SCRATCH}/drawn.npz"
STARS_IN_JOB = 500


def plan_importance(
    output: Output, model: Model, settings: PermutationSettings, about: Facts, sample: Job, stars: int
) -> Job:
    job = partial(Job, output=output, key=sample.key)
    drawn = job(partial(_draw, settings), [sample], name="draw")
    parts = [
        job(partial(_permute, model, settings.bands, start, stop), [drawn], name=f"stars-{start}")
        for start, stop in spans(min(stars, settings.stars), STARS_IN_JOB)
    ]
    return job(partial(_write, model, settings.bands, about), [sample, drawn, parts], name=RESULTS)


def groupings(model: Model, bands: int) -> list[np.ndarray]:
    """Each input's group: every one by itself, and then by band."""
    places, size = PERMUTERS[model.description["model"]].places(model.basis), model.basis.size
    return [np.arange(len(places)), *([places * min(bands, size) // size] if bands else [])]


def _draw(settings: PermutationSettings, files: Files, sample: Receipt) -> None:
    stars = read_sample(sample)
    stars = take(stars, np.argsort(priorities(stars["source_id"], settings.seed))[: settings.stars])
    streams = (np.random.default_rng([settings.seed, repeat]) for repeat in range(settings.repeats))
    donors = np.array([each.permutation(len(stars["flux"])) for each in streams])
    files.write_arrays(_DRAWN, stars | {"donors": donors})


def _permute(model: Model, bands: int, start: int, stop: int, files: Files, drawn: Receipt) -> None:
    """Keeps the sum of squared residuals as the stars are, and how much each permutation adds to it."""
    stars, (fitted, parts) = drawn.arrays(_DRAWN), model.load()
    flux, own = stars["flux"][start:stop], slice(start, stop)
    estimates = model.estimate(stars["source_id"][own], flux, stars["mark"][own])
    residuals = np.column_stack([estimates[name] - stars[name][own].astype(float) for name in model.targets])
    shape = features.normalise(flux)
    donors = np.array([features.normalise(stars["flux"][rows[own]]) for rows in stars["donors"]])
    added = []
    with threadpool_limits(1):
        for groups in groupings(model, bands):
            change = PERMUTERS[model.description["model"]].changes(
                parts, fitted, model.basis, groups, shape, donors
            )
            change *= fitted["label_spread"] / model.description["members"]
            added.append(np.einsum("sgrl,sgrl->grl", change, change + 2 * residuals[:, None, None]))
    sums = {
        "squares": (residuals * residuals).sum(axis=0),
        "added": np.concatenate(added),
        "trained_on": np.count_nonzero(estimates["flag"] & USED_IN_TRAINING),
    }
    files.write_arrays(f"{SCRATCH}/stars-{start}.npz", sums)


def _write(
    model: Model,
    bands: int,
    about: Facts,
    files: Files,
    sample: Receipt,
    drawn: Receipt,
    parts: list[Receipt],
) -> None:
    stars, total = drawn.arrays(_DRAWN), dict[str, np.ndarray]()
    for part in parts:
        total = {name: total.get(name, 0) + each for name, each in part.arrays(*part.files).items()}
    count, inputs, rows, baselines = len(stars["flux"]), _describe_inputs(model, bands), [], []
    for index, label in enumerate(model.targets):
        squares, added = total["squares"][index], total["added"][..., index]
        variance = count * stars[label].var(dtype=np.float64) if np.ptp(stars[label]) else np.nan
        rmse = np.sqrt(squares / count)
        rise = np.sqrt(np.maximum(squares + added, 0) / count) - rmse
        baselines.append({"label": label, "r2": float(1 - squares / variance), "rmse": float(rmse)})
        rows += [
            {"label": label}
            | each
            | {
                "importance": float(fall.mean()),
                "scatter": float(fall.std()),
                "rmse_rise": float(more.mean()),
            }
            for each, fall, more in zip(inputs, added / variance, rise, strict=True)
        ]
    about = about | {name: sample.facts[name] for name in ("spectra", "cuts")}
    about |= {
        "model": model.description,
        "counts": {"stars": count, "trained_on": int(total["trained_on"])},
        "baselines": baselines,
        "importance": rows,
    }
    files.write(f"{RESULTS}.json", json.dumps(about, indent=1).encode())
    typical = np.median(features.normalise(stars["flux"]), axis=0)
    files.write_arrays(f"{RESULTS}.npz", {"spectrum": typical, "wavelength": sample_wavelengths(model.basis)})


def _describe_inputs(model: Model, bands: int) -> list[Facts]:
    """A row for each group of each grouping. `first` and `last` count along the model's basis."""
    places, grid = PERMUTERS[model.description["model"]].places(model.basis), sample_wavelengths(model.basis)
    singles, *banded = groupings(model, bands)
    kinds = ["coefficient" if model.basis.name == "coefficients" else "sample"] * model.basis.size
    kinds += ["continuum"] * (len(singles) - len(kinds))
    members = [(kind, places[[index]]) for index, kind in enumerate(kinds)]
    members += [("band", places[groups == band]) for groups in banded for band in np.unique(groups)]
    return [
        {
            "kind": kind,
            "first": int(own.min()),
            "last": int(own.max()),
            "wavelength": float(grid[own.min()] + grid[own.max()]) / 2,
        }
        for kind, own in members
    ]
