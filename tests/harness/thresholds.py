"""Sending small tensors down the paths that otherwise start at a size."""

import contextlib
from importlib import import_module

from torchtf.ops.math import elementwise

# By module, each size from which a quicker path starts, and what lets any tensor with an element take it.
_LOWEST = {
    "arrays.gathering": {"_TRAINED_ELEMENTS": 1, "SMALL_ELEMENTS": 1},
    "arrays.joining": {"SMALL_ELEMENTS": 0},
    "arrays.rules": {"_FRESH_BYTES": 1},
    "arrays.slicing": {"SMALL_ELEMENTS": 0},
    "arrays.tiling": {"_FEW": 1},
    "filling": {"_KERNEL_BYTES": 1},
    "image.blending": {"_SMALL": 0},
    "math.complex_numbers": {"LARGE": 1},
    "math.ranking": {"_SMALL": 1},
    "math.reductions": {"_MANY_BOOLS": 1},
    "math.sorting": {"_VECTOR_SORT_SIZE": 1},
    "math.summaries": {"_LARGE": 0},
    "nn.convolving": {"_DIRECT_WORK": 0},
    "nn.dropout": {"BULK": 1},
    "nn.softmax": {"_FEW": 0},
    "random.seeding": {"BULK": 1},
}
_CHANGES = [
    *((vars(import_module(f"torchtf.ops.{module}")), sizes) for module, sizes in _LOWEST.items()),
    *((limits, dict.fromkeys(limits, 0)) for limits in elementwise._LEAST.values()),
]
_USUAL = [(place, {key: place[key] for key in sizes}) for place, sizes in _CHANGES]


@contextlib.contextmanager
def as_if_large():
    """Take the paths for large tensors, also the kernels that do not pay on this instruction set."""
    for place, sizes in _CHANGES:
        place.update(sizes)
    try:
        yield
    finally:
        for place, sizes in _USUAL:
            place.update(sizes)
