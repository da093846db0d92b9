"""The GANN classifier: fit it, and score with it. A network is a dictionary of plain arrays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gann_dist.errors import GannError
from gann_dist.models.settings import NetworkSettings

if TYPE_CHECKING:
    from gann_dist.models.engine import Engine

Weights = dict[str, np.ndarray]

_MOST_EPOCHS = 25
_SAMPLES_TO_CONVERGE = 360_000


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float

    @classmethod
    def choose(cls, rows: int, settings: NetworkSettings) -> "Schedule":
        """Large batches use a core well, but a small training set needs small ones to get enough steps."""
        batch = settings.batch_size or (256 if rows >= 16_000 else 64 if rows >= 1000 else 32)
        epochs = settings.epochs or int(np.clip(round(_SAMPLES_TO_CONVERGE / rows), 5, _MOST_EPOCHS))
        return cls(epochs, batch, settings.learning_rate or 0.001 * (batch / 32) ** 0.5)


@dataclass(frozen=True)
class Fit:
    """The best epoch's weights, and the losses of every epoch."""

    weights: Weights
    schedule: Schedule
    loss: list[float]
    validation_loss: list[float]


def fit(inputs: np.ndarray, labels: np.ndarray, settings: NetworkSettings, rng: np.random.Generator) -> Fit:
    """Fit `inputs` (stars, features) to labels of 0 and 1."""
    from gann_dist.models.engine import gann_engine

    order = rng.permutation(len(inputs))
    inputs, labels = inputs[order].astype(np.float32), labels[order, None].astype(np.float32)
    held_out = max(1, round(settings.validation_share * len(inputs)))
    training, features = inputs[held_out:].astype(np.float64), inputs.shape[1]
    with gann_engine(features, settings.widths) as engine:
        engine.reset(rng)
        norm = [np.ones(features), np.zeros(features), training.mean(axis=0), training.var(axis=0)]
        engine.model.layers[0].set_weights(norm)
        return _descend(engine, inputs, labels, held_out, Schedule.choose(len(training), settings), rng)


def score(weights: Weights, inputs: np.ndarray) -> np.ndarray:
    """The sigmoid's output, from 0 to 1, for each row of `inputs`."""
    from scipy.special import expit

    from gann_dist.models.engine import gann_engine

    layers = sum(name.startswith("bias_") for name in weights)
    widths = tuple(len(weights[f"bias_{layer}"]) for layer in range(layers - 1))
    with gann_engine(inputs.shape[1], widths) as engine:
        engine.model.set_weights([weights[name] for name in _names(layers)])
        return expit(engine.outputs(inputs)[:, 0])


def _descend(
    engine: "Engine",
    inputs: np.ndarray,
    targets: np.ndarray,
    held_out: int,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Fit:
    """Cosine decay, keeping the weights that do best on the first `held_out` rows."""
    rows = len(inputs) - held_out
    steps = max(1, rows // schedule.batch_size)
    elapsed = np.linspace(0, 1, schedule.epochs * steps, endpoint=False).reshape(schedule.epochs, steps)
    losses, validation_losses, best, least = [], [], None, np.inf
    for rates in schedule.learning_rate * (1 + np.cos(np.pi * elapsed)) / 2:
        batches = held_out + np.resize(rng.permutation(rows), (steps, schedule.batch_size))
        losses.append(engine.train(inputs.take(batches, axis=0), targets.take(batches, axis=0), rates))
        validation_losses.append(engine.loss(inputs[:held_out], targets[:held_out]))
        if validation_losses[-1] < least:
            best, least = engine.model.get_weights(), validation_losses[-1]
    if best is None:
        raise GannError("the network's loss is not finite; lower --learning-rate, or check the inputs' sizes")
    weights = dict(zip(_names(len(best) // 2 - 2), best, strict=True))
    return Fit(weights, schedule, losses, validation_losses)


def _names(layers: int) -> list[str]:
    dense = [f"{part}_{layer}" for layer in range(layers) for part in ("kernel", "bias")]
    return ["gamma", "beta", "moving_mean", "moving_variance", *dense]
