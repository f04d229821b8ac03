"""A Keras layer whose `call` is TensorFlow code, trained by Keras 3 on its torch back end.

Run it with `KERAS_BACKEND=torch python -m examples.porting.keras_layer`. The layer was a subclass of
`tf.keras.layers.Layer`. Only that base and the imports changed.
"""

import keras
import numpy as np

import torchtf as tf


class AttentionPooling(keras.layers.Layer):
    """Average [batch, steps, features] over its steps, with learned weights."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.query = self.add_weight(shape=(input_shape[-1], 1), initializer="zeros")

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        weights = tf.nn.softmax(tf.matmul(inputs, self.query), axis=1)
        return tf.reduce_sum(inputs * weights, axis=1)


def main() -> None:
    """Learn to read the one step of each sequence that is flagged."""
    if keras.backend.backend() != "torch":
        raise SystemExit("Set KERAS_BACKEND=torch")
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    values = random.standard_normal((512, 6), np.float32)
    flags = np.eye(6, dtype=np.float32)[random.integers(0, 6, 512)]
    x, y = np.stack([values, flags], axis=-1), (values * flags).sum(axis=1)

    model = keras.Sequential([keras.Input((6, 2)), AttentionPooling(), keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.1), loss="mse")
    before = model.evaluate(x[384:], y[384:], verbose=0)
    model.fit(x[:384], y[:384], epochs=10, verbose=0)
    print(f"held-out loss: {before:.4f} before, {model.evaluate(x[384:], y[384:], verbose=0):.4f} after")


if __name__ == "__main__":
    main()
