"""A Keras model, compiled once in a process and reused for every fit and every score.

Compiling costs as much as a fit, and a fresh model for each job leaks memory. Batches have one shape and
run on one thread, because either would otherwise change the last bits of a result.
"""

import contextlib
import math
import os
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")

import keras
import tensorflow as tf

from gann_dist.errors import GannError

if keras.backend.backend() != "tensorflow":
    raise GannError(f"Keras is set to use {keras.backend.backend()}; set KERAS_BACKEND=tensorflow for gann")

tf.get_logger().setLevel("ERROR")
with contextlib.suppress(RuntimeError):  # too late if the caller's own code has started TensorFlow
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

# A compiled call scores 8 batches of 512. One large batch is no faster, and its working memory is large
# enough that the allocator may fetch it from the system anew for every call, which halves the speed.
_SCORING_SHAPE = (8, 512)
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_one_at_a_time = threading.Lock()


def selu(x: tf.Tensor) -> tf.Tensor:
    """SELU by way of exp. TensorFlow's own uses expm1, which makes scoring a third slower."""
    negative = _SELU_SCALE * _SELU_ALPHA * (tf.exp(tf.minimum(x, 0.0)) - 1.0)
    return tf.where(x > 0, _SELU_SCALE * x, negative)


def gelu(x: tf.Tensor) -> tf.Tensor:
    """GELU in its sigmoid form, which is the cheapest."""
    return x * tf.sigmoid(1.702 * x)


class Engine:
    def __init__(
        self, model: keras.Model, loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], decays: bool = False
    ) -> None:
        self.model = model
        self._loss = loss
        self._decay = tf.Variable(0.0)
        self._optimizer = keras.optimizers.Adam(weight_decay=self._decay if decays else None)
        self._optimizer.build(model.trainable_variables)
        self._step = tf.function(self._take_step, jit_compile=True, autograph=False)
        self._epoch = cache(self._trace_epoch)
        infer = partial(model, training=False)
        forward = tf.function(lambda x: tf.map_fn(infer, x), jit_compile=True, autograph=False)
        self._forward = tf.function(
            lambda batches: tf.map_fn(forward, batches, parallel_iterations=1),
            input_signature=[tf.TensorSpec((None, *_SCORING_SHAPE, model.input_shape[1]))],
            autograph=False,
        )

    def reset(self, rng: np.random.Generator, weight_decay: float = 0.0) -> None:
        """Fresh weights, and nothing left of the last fit."""
        self._decay.assign(weight_decay)
        for variable in self._optimizer.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        for layer in self.model.layers:
            if isinstance(layer, keras.layers.Dense):
                initializer = type(layer.kernel_initializer)(seed=int(rng.integers(2**31)))
                layer.set_weights([initializer(layer.kernel.shape), np.zeros(layer.units)])

    def weights(self) -> dict[str, np.ndarray]:
        return dict(zip(self._names(), self.model.get_weights(), strict=True))

    def load(self, weights: dict[str, np.ndarray]) -> None:
        self.model.set_weights([weights[name] for name in self._names()])

    def train(self, inputs: np.ndarray, targets: np.ndarray, rates: np.ndarray) -> float:
        """Take a step for each of `inputs` (steps, batch, features), and return the mean loss."""
        epoch = self._epoch(inputs.shape[1])
        return float(epoch(inputs, targets, rates.astype(np.float32))) / len(rates)

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        rows, features = inputs.shape
        calls = max(1, math.ceil(rows / math.prod(_SCORING_SHAPE)))
        padded = np.zeros((calls, *_SCORING_SHAPE, features), np.float32)
        padded.reshape(-1, features)[:rows] = inputs
        return self._forward(padded).numpy().reshape(-1, self.model.output_shape[1])[:rows]

    def loss(self, inputs: np.ndarray, targets: np.ndarray) -> float:
        return float(self._loss(targets, self.outputs(inputs)))

    def _names(self) -> list[str]:
        """As the GANN author's weights are named: batch norm's plainly, and dense layers' by number."""
        dense = [layer for layer in self.model.layers if isinstance(layer, keras.layers.Dense)]
        return [
            f"{weight.name}_{dense.index(layer)}" if layer in dense else weight.name
            for layer in self.model.layers
            for weight in layer.weights
        ]

    def _take_step(self, inputs: tf.Tensor, targets: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        self._optimizer.learning_rate.assign(rate)
        with tf.GradientTape() as tape:
            loss = self._loss(targets, self.model(inputs, training=True))
        variables = self.model.trainable_variables
        self._optimizer.apply(tape.gradient(loss, variables), variables)
        return loss

    def _trace_epoch(self, batch: int) -> Callable[..., tf.Tensor]:
        # Only the step is compiled: XLA would compile a whole loop again for each number of steps.
        def epoch(inputs: tf.Tensor, targets: tf.Tensor, rates: tf.Tensor) -> tf.Tensor:
            return tf.while_loop(
                lambda i, total: i < tf.size(rates),
                lambda i, total: (i + 1, total + self._step(inputs[i], targets[i], rates[i])),
                (0, 0.0),
                parallel_iterations=1,
            )[1]

        shapes = [
            (None, batch, self.model.input_shape[1]),
            (None, batch, self.model.output_shape[1]),
            (None,),
        ]
        return tf.function(epoch, input_signature=[tf.TensorSpec(shape) for shape in shapes], autograph=False)


def _cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits))


def _pseudo_huber(targets: tf.Tensor, estimates: tf.Tensor) -> tf.Tensor:
    """Linear beyond a quarter of a target's spread, so that a wrong label has little pull."""
    return tf.reduce_mean(0.25 * tf.sqrt(0.25**2 + tf.square(targets - estimates)))


@cache
def classifier(inputs: int, widths: tuple[int, ...]) -> Engine:
    """GANN, ending in a logit.

    Batch norm acts on the inputs, so its statistics are known exactly: they are set, and never averaged.
    """
    hidden = [keras.layers.Dense(width, selu, kernel_initializer="lecun_normal") for width in widths]
    norm = keras.layers.BatchNormalization(momentum=1.0, epsilon=1e-3)
    return Engine(
        keras.Sequential([keras.Input((inputs,)), norm, *hidden, keras.layers.Dense(1)]), _cross_entropy
    )


@cache
def regressor(inputs: int, widths: tuple[int, ...], outputs: int) -> Engine:
    layers = [*(keras.layers.Dense(width, gelu) for width in widths), keras.layers.Dense(outputs)]
    return Engine(keras.Sequential([keras.Input((inputs,)), *layers]), _pseudo_huber, decays=True)


@contextlib.contextmanager
def borrow(build: Callable[..., Engine], *shape: object) -> Iterator[Engine]:
    """This process's engine of one shape. Its weights are shared, and a worker may have many threads."""
    with _one_at_a_time:
        yield build(*shape)
