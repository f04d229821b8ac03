"""Every metric class, with its options and a way to draw a batch for it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch

from torchtf import metrics

CLASSES = 4


def reals(rng, shape):
    return rng.normal(size=shape).astype(np.float32)


def chances(rng, shape):
    # Some are exactly 0 or 1, where the clipping shows.
    return np.clip(rng.uniform(-0.1, 1.1, size=shape), 0, 1).astype(np.float32)


def distribution(rng, shape):
    return (chances(rng, shape) + np.eye(shape[-1], dtype=np.float32)[0] * np.float32(0.1)) / np.float32(2)


def tied(rng, shape):
    return rng.integers(0, 3, size=shape).astype(np.float32)


def bits(rng, shape):
    return rng.integers(0, 2, size=shape)


def signs(rng, shape):
    return bits(rng, shape) * 2 - 1


def labels(rng, shape):
    return rng.integers(0, shape[-1], size=shape[:-1])


def label_column(rng, shape):
    return labels(rng, shape)[..., None]


def float_labels(rng, shape):
    return labels(rng, shape).astype(np.float32)


def one_hot(rng, shape):
    return np.eye(shape[-1], dtype=np.float32)[labels(rng, shape)]


def scaled_gap(y_true, y_pred, scale):
    return scale * abs(y_true - y_pred) * y_pred


@dataclass
class Case:
    name: str
    makers: tuple[Callable, ...]
    options: dict = field(default_factory=dict)

    @property
    def is_pair(self):
        return len(self.makers) == 2

    def build(self, module=metrics, **extra):
        return getattr(module, self.name)(**self.options, **extra)

    def draw(self, rng, size, middle=()):
        size = 3 if self.name == "MeanTensor" else size
        return [make(rng, (size, *middle, CLASSES)) for make in self.makers]

    def tensors(self, rng, size, device="cpu"):
        return [torch.from_numpy(array).to(device) for array in self.draw(rng, size)]

    def keywords(self, batch):
        return dict(zip(("y_true", "y_pred") if self.is_pair else ("values",), batch, strict=True))


CASES = [
    Case("Sum", (reals,)),
    Case("Mean", (reals,)),
    Case("SumOverBatchSize", (reals,)),
    Case("MeanTensor", (reals,)),
    Case("MeanMetricWrapper", (bits, reals), {"fn": scaled_gap, "scale": 2.0}),
    Case("Accuracy", (tied, tied)),
    Case("BinaryAccuracy", (bits, chances), {"threshold": 0.7}),
    Case("CategoricalAccuracy", (one_hot, tied)),
    Case("SparseCategoricalAccuracy", (labels, tied)),
    Case("TopKCategoricalAccuracy", (one_hot, tied), {"k": 2}),
    Case("SparseTopKCategoricalAccuracy", (labels, tied), {"k": 2}),
    Case("MeanAbsoluteError", (reals, reals)),
    Case("MeanSquaredError", (reals, reals)),
    Case("RootMeanSquaredError", (reals, reals)),
    Case("MeanAbsolutePercentageError", (reals, reals)),
    Case("MeanSquaredLogarithmicError", (reals, reals)),
    Case("MeanRelativeError", (reals, reals), {"normalizer": [1.0, 0.0, -2.0, 4.0]}),
    Case("LogCoshError", (reals, reals)),
    Case("CosineSimilarity", (tied, reals)),
    Case("BinaryCrossentropy", (bits, chances)),
    Case("CategoricalCrossentropy", (one_hot, distribution)),
    Case("SparseCategoricalCrossentropy", (labels, distribution)),
    Case("KLDivergence", (chances, distribution)),
    Case("Poisson", (tied, chances)),
    Case("Hinge", (bits, reals)),
    Case("SquaredHinge", (signs, reals)),
    Case("CategoricalHinge", (one_hot, reals)),
]
PAIR_CASES = [case for case in CASES if case.is_pair]

VARIANTS = [
    Case("Accuracy", (bits, bits)),
    Case("SparseCategoricalAccuracy", (label_column, reals)),
    Case("SparseCategoricalAccuracy", (float_labels, reals)),
    Case("SparseTopKCategoricalAccuracy", (label_column, reals), {"k": 1}),
    Case("MeanSquaredError", (bits, reals)),
    Case("MeanAbsolutePercentageError", (bits, reals)),
    Case("CosineSimilarity", (reals, reals), {"axis": 1}),
    Case("BinaryCrossentropy", (bits, reals), {"from_logits": True, "label_smoothing": 0.2}),
    Case(
        "CategoricalCrossentropy", (one_hot, reals), {"from_logits": True, "label_smoothing": 0.1, "axis": 1}
    ),
    Case("SparseCategoricalCrossentropy", (label_column, reals), {"from_logits": True}),
    Case("SparseCategoricalCrossentropy", (float_labels, distribution), {"ignore_class": 1}),
    Case("Hinge", (tied, reals)),
]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


class Holder(metrics.Mean):
    """The variance, from a metric that this one holds."""

    def __init__(self):
        super().__init__()
        self.squares = metrics.Mean()

    def update_state(self, values, sample_weight=None):
        self.squares.update_state(torch.as_tensor(values) ** 2)
        super().update_state(values, sample_weight)

    def result(self):
        return self.squares.result() - super().result() ** 2
