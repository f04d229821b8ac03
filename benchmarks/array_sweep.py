"""The forms of the array ops that their records' samples leave out: other axes, broadcasts and short rows.

`python -m benchmarks ops --as ...` varies the size, dtype and strides of the usual form.
"""

import statistics
from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, randint, randn

from benchmarks.arrays import Function, compare
from benchmarks.timing import Table, read_bandwidth

# The name, the call on either library, its tensors, and the same in plain torch.
Case = tuple[str, Function, list[Tensor], Function | None]
ROWS, COLUMNS = 3001, 301


def _op(name: str, *args: Any, **options: Any) -> Function:
    return lambda tf, *tensors: getattr(tf, name)(*tensors, *args, **options)


def _flags(*shape: int, share: float = 0.5) -> Tensor:
    return torch.rand(shape) < share


def _selecting(x: Tensor, pixels: Tensor) -> Iterator[Case]:
    where, mask = _op("where"), _op("boolean_mask")
    yield "where, by rows", where, [_flags(ROWS, 1), x, -x], torch.where
    yield "where, a broadcast side", where, [_flags(ROWS, COLUMNS), x, x[0]], torch.where
    yield "where, by pixels", where, [_flags(*pixels.shape[:-1], 1), pixels, randn(())], torch.where
    yield "where, coordinates", where, [_flags(ROWS, COLUMNS)], torch.nonzero
    yield "boolean_mask, few elements", mask, [x, _flags(ROWS, COLUMNS, share=0.01)], lambda x, m: x[m]
    yield "boolean_mask, columns", _op("boolean_mask", 1), [x, _flags(COLUMNS)], lambda x, m: x[:, m]


def _copying(x: Tensor, pixels: Tensor) -> Iterator[Case]:
    labels, sides = randint(3, [100 * ROWS]), [[0, 0], [2, 1], [1, 2], [0, 0]]
    yield "one_hot, depth 3", _op("one_hot", 3), [labels], None
    yield "one_hot, axis 0", _op("one_hot", 3, axis=0), [labels], None
    yield "pad, pixels", _op("pad", sides), [pixels], lambda x: F.pad(x, (0, 0, 1, 2, 2, 1))
    yield "reverse, pixels", _op("reverse", [2]), [pixels], lambda x: x.flip(2)
    yield "roll, channels", _op("roll", 1, 3), [pixels], lambda x: x.roll(1, 3)
    yield "concat, channels", lambda tf, *a: tf.concat(a, 3), [pixels, -pixels], lambda *a: torch.cat(a, 3)
    yield "stack, last axis", lambda tf, *a: tf.stack(a, 2), [x, -x], lambda *a: torch.stack(a, 2)


def _indexing(x: Tensor) -> Iterator[Case]:
    tensors, select = [randn(ROWS, 3), randint(ROWS, [100 * ROWS])], lambda x, i: x.index_select(0, i)
    yield "gather, short rows", _op("gather"), tensors, select
    yield "gather, elements", _op("gather"), [x.flatten(), randint(x.numel(), [100 * ROWS])], select
    tensors = [x, randint(COLUMNS, [200])]
    yield "gather, columns", _op("gather", axis=1), tensors, lambda x, i: x.index_select(1, i)
    tensors = [x, randint(COLUMNS, [ROWS, 99])]
    yield "gather, by batch", _op("gather", batch_dims=1), tensors, lambda x, i: x.gather(1, i)
    points = torch.stack([randint(ROWS, [100 * ROWS]), randint(COLUMNS, [100 * ROWS])], 1)
    yield "gather_nd, elements", _op("gather_nd"), [x, points], lambda x, i: x[i.unbind(1)]
    tensors, add = [x, points, randn(100 * ROWS)], lambda x, i, u: x.index_put(i.unbind(1), u, True)
    yield "tensor_scatter_nd_add, elements", _op("tensor_scatter_nd_add"), tensors, add
    tensors = [randn(100 * ROWS), randint(4, [100 * ROWS], dtype=torch.int32)]
    parts = lambda x, labels: [x[labels == k] for k in range(4)]  # noqa: E731
    yield "dynamic_partition, elements", _op("dynamic_partition", 4), tensors, parts


def main() -> None:
    """Print the table."""
    torch.manual_seed(0)
    table, ratios = Table("Array kernels, in other forms", 0.02), {}
    read_bandwidth()  # Wakes the threads.
    x, pixels = randn(ROWS, COLUMNS), randn(33, 95, 97, 3)
    cases = chain(_selecting(x, pixels), _copying(x, pixels), _indexing(x))
    for name, call, tensors, plain in cases:
        # XLA takes minutes over a partition.
        compilers = [] if name.startswith("dynamic_") else ["XLA"]
        for backward in (False, True)[: 1 + any(each.is_floating_point() for each in tensors)]:
            work = name + ", with backward" * backward
            if row := compare(table, work, call, tensors, plain, backward=backward, compilers=compilers):
                ratios[work] = min(row.values())
    worst = "; ".join(f"{work} {ratios[work]:.2f}x" for work in sorted(ratios, key=ratios.__getitem__)[:5])
    mean = statistics.geometric_mean(ratios.values())
    print(f"\nThe fastest peer: {len(ratios)} rows, geometric mean {mean:.2f}x. Worst: {worst}.")
