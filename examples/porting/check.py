"""Prove that after.py, which `torchtf port before.py -o after.py` wrote, computes what before.py does.

Run it with `python -m examples.porting.check`.
"""

import numpy as np

from examples.porting import after, before
from torchtf.testing import compare


def main() -> None:
    """Compare each function on values, dtypes, shapes and gradients."""
    random = np.random.default_rng(0)
    pixels = random.integers(0, 256, (4, 6, 3), np.uint8)
    boxes = random.random((2, 5, 4), np.float32) * 100
    logits = random.standard_normal((2, 5, 7), np.float32)
    labels = random.integers(0, 7, (2, 5), np.int32)

    compare(before.preprocess, after.preprocess, pixels)
    compare(before.preprocess, after.preprocess, pixels / np.float32(255))
    compare(before.move_boxes, after.move_boxes, boxes, np.float32([3, -4]), 96, 128)
    compare(before.sequence_loss, after.sequence_loss, logits, labels, np.int32([5, 2]))
    print("after.py agrees with before.py")


if __name__ == "__main__":
    main()
