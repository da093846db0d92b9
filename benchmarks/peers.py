"""The same work in plain Keras, as a user would write it. Nothing here imports gann_dist.

Each function runs in a fresh process, so that none of the product's TensorFlow settings touches it.
"""

import time
from pathlib import Path

import numpy as np

WIDTHS = (64, 256, 64, 32)


def network(momentum: float = 0.99, widths=WIDTHS):
    import keras

    hidden = [keras.layers.Dense(width, "selu", kernel_initializer="lecun_normal") for width in widths]
    norm = keras.layers.BatchNormalization(momentum=momentum)
    return keras.Sequential([keras.Input((4,)), norm, *hidden, keras.layers.Dense(1, "sigmoid")])


def authors_recipe(inputs, labels, disc):
    import keras

    model = network()
    model.compile(keras.optimizers.Adam(0.001), "binary_crossentropy")
    best = keras.callbacks.EarlyStopping(patience=25, restore_best_weights=True)
    model.fit(inputs, labels, batch_size=32, epochs=25, validation_split=0.1, callbacks=[best], verbose=0)
    return model, model.predict(disc, verbose=0)


def tuned_xla(inputs, labels, disc):
    """Large batches of one shape, cosine decay, a compiled step, and no idle input pipeline."""
    import keras
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False

    def batches(x, y):
        shaped = x[: len(x) // 500 * 500].reshape(-1, 500, 4), y[: len(y) // 500 * 500].reshape(-1, 500)
        return tf.data.Dataset.from_tensor_slices(shaped).with_options(options)

    split = len(inputs) * 9 // 10
    training, validation = batches(inputs[:split], labels[:split]), batches(inputs[split:], labels[split:])
    model = network(momentum=0.9)
    rate = keras.optimizers.schedules.CosineDecay(0.004, 8 * len(training))
    model.compile(
        keras.optimizers.Adam(rate), "binary_crossentropy", jit_compile=True, steps_per_execution=16
    )
    best = keras.callbacks.EarlyStopping(patience=8, restore_best_weights=True)
    shuffled = training.shuffle(len(training))
    model.fit(shuffled, epochs=8, validation_data=validation, callbacks=[best], shuffle=False, verbose=0)
    padded = np.resize(disc, (-(-len(disc) // 1024), 1024, 4))
    score = tf.function(lambda x: tf.map_fn(lambda batch: model(batch, training=False), x), autograph=False)
    return model, score(padded).numpy().reshape(-1, 1)[: len(disc)]


def train(recipe, inputs, labels, disc, seeds: int, folder: Path) -> tuple[list[float], list[np.ndarray]]:
    """Seconds and disc scores for each seed. Importing TensorFlow is not timed."""
    import keras

    keras.ops.matmul(np.ones((2, 2)), np.ones((2, 2)))
    seconds, scores = [], []
    for seed in range(seeds):
        start = time.perf_counter()
        keras.utils.set_random_seed(seed)
        order = np.random.default_rng(seed).permutation(len(inputs))
        model, score = recipe(inputs[order], labels[order], disc)
        np.savez(folder / "peer.npz", score, *model.get_weights())
        seconds.append(time.perf_counter() - start)
        scores.append(score[:, 0])
    return seconds, scores


def step_seconds(widths) -> float:
    """One step of the author's recipe, once traced."""
    rng, model = np.random.default_rng(0), network(widths=widths)
    inputs = rng.normal(size=(1000 * 32, 4)).astype(np.float32)
    model.compile("adam", "binary_crossentropy")
    model.fit(inputs[:320], inputs[:320, 0] > 0, batch_size=32, verbose=0)
    start = time.perf_counter()
    model.fit(inputs, inputs[:, 0] > 0, batch_size=32, verbose=0)
    return (time.perf_counter() - start) / 1000


def predict_rate(inputs) -> float:
    model = network()
    model.predict(inputs[:1000], verbose=0)
    start = time.perf_counter()
    model.predict(inputs, verbose=0)
    return len(inputs) / (time.perf_counter() - start)


def matrix_product_limit() -> float:
    """Stars a second if the network's multiplications ran at the best rate of large float32 products."""
    import tensorflow as tf

    size, best = 2048, np.inf
    matrix = np.ones((size, size), np.float32)
    tensor, compiled = tf.constant(matrix), tf.function(tf.matmul, jit_compile=True)
    for product in [lambda: matrix @ matrix, lambda: compiled(tensor, tensor).numpy()] * 8:
        start = time.perf_counter()
        product()
        best = min(best, time.perf_counter() - start)
    return size**3 / best / sum(a * b for a, b in zip((4, *WIDTHS), (*WIDTHS, 1), strict=True))
