# isort: skip_file
"""Box and sequence helpers for a detector."""

import numpy as np
import tensorflow as tf

PIXEL_MEAN = np.array([0.485, 0.456, 0.406])


def preprocess(image: tf.Tensor) -> tf.Tensor:
    """Scale an RGB image of any dtype, centre it, and return it as BGR."""
    image.set_shape([None, None, 3])
    if not image.dtype.is_floating:
        image = tf.cast(image, tf.float32) / image.dtype.max
    image -= PIXEL_MEAN
    return image[..., ::-1]


def move_boxes(boxes: tf.Tensor, offset: tf.Tensor, height: int, width: int) -> tf.Tensor:
    """Shift [..., 4] boxes by a (y, x) offset, and scale them to the unit square."""
    boxes += tf.tile(offset, [2])  # the caller's boxes must not move
    return tf.clip_by_value(boxes / [height, width, height, width], 0.0, 1.0)


def sequence_loss(logits: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> dict[str, tf.Tensor]:
    """The mean cross entropy over the real steps of a padded batch, and the share of steps that are real."""
    _, steps, classes = logits.shape.as_list()
    real = tf.range(steps) < lengths[:, tf.newaxis]
    losses = -tf.reduce_sum(tf.one_hot(labels, classes) * tf.nn.log_softmax(logits), axis=-1)
    return {
        "loss": tf.reduce_mean(tf.boolean_mask(losses, real)),
        "filled": tf.reduce_sum(lengths) / tf.size(labels),
    }
