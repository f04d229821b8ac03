"""The indexing and data-movement ops off their tuned sizes: odd shapes, dtypes, axes, strides, backward.

TensorFlow has no strides, so in a transposed row it gets a dense copy that is made beforehand.
"""

import statistics
from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, randint, randn

from benchmarks.arrays import Function, compare
from benchmarks.timing import Table

# The name, the call on either library, its tensors, and the same in plain torch.
Case = tuple[str, Function, list[Tensor], Function | None]


def _op(name: str, *args: Any, **options: Any) -> Function:
    def call(tf: Any, *tensors: Any) -> Any:
        return getattr(tf if hasattr(tf, name) else tf.nn, name)(*tensors, *args, **options)

    return call


def _flags(*shape: int, share: float = 0.5) -> Tensor:
    return torch.rand(shape) < share


def _selecting(n: int) -> Iterator[Case]:
    x, y, where, mask = randn(n, 301), randn(n, 301), _op("where"), _op("boolean_mask")
    yield "where", where, [_flags(n, 301), x, y], torch.where
    yield "where, by rows", where, [_flags(n, 1), x, y], torch.where
    yield "where, by columns", where, [_flags(301), x, y], torch.where
    yield "where, a broadcast side", where, [_flags(n, 301), x, y[0]], torch.where
    yield "where, short rows", where, [_flags(100 * n, 1), randn(100 * n, 3), randn(())], torch.where
    yield "where, transposed", where, [_flags(n, 301).T, x.T, y.T], torch.where
    yield "where, coordinates", where, [_flags(n, 301)], torch.nonzero
    yield "where, few coordinates", where, [_flags(n * 301, share=0.01)], torch.nonzero
    yield "boolean_mask, elements", mask, [x, _flags(n, 301)], lambda x, m: x[m]
    yield "boolean_mask, few elements", mask, [x, _flags(n, 301, share=0.01)], lambda x, m: x[m]
    yield "boolean_mask, rows", mask, [x, _flags(n, share=0.3)], lambda x, m: x[m]
    yield "boolean_mask, columns", _op("boolean_mask", 1), [x, _flags(301)], lambda x, m: x[:, m]
    yield "boolean_mask, transposed", mask, [x.T, _flags(301, n)], lambda x, m: x[m]


def _filling(n: int) -> Iterator[Case]:
    for depth, axis in [(301, -1), (3, -1), (21, 0)]:
        labels = randint(depth, [n * 301 // depth])
        yield f"one_hot, depth {depth}, axis {axis}", _op("one_hot", depth, axis=axis), [labels], None
    yield (
        "sequence_mask",
        _op("sequence_mask", 301),
        [randint(301, [n])],
        lambda k: torch.arange(301) < k[:, None],
    )
    image, sides = randn(n // 9 + 1, 30, 30, 3), [[0, 0], [2, 1], [1, 2], [0, 0]]
    yield "pad, pixels", _op("pad", sides), [image], lambda x: F.pad(x, (0, 0, 1, 2, 2, 1))
    yield "pad, pixels, reflect", _op("pad", sides, "REFLECT"), [image], None
    x, sides = randn(n, 301), [[0, 0], [100, 100]]
    yield "pad, wide, reflect", _op("pad", sides, "REFLECT"), [x], lambda x: F.pad(x, (100, 100), "reflect")
    yield "pad, short rows", _op("pad", [[0, 0], [0, 1]]), [randn(100 * n, 3)], lambda x: F.pad(x, (0, 1))
    yield "pad, a vector", _op("pad", [[5, 7]]), [x.flatten()], lambda x: F.pad(x, (5, 7))
    yield "pad, transposed", _op("pad", [[1, 1], [1, 1]]), [x.T], lambda x: F.pad(x, (1, 1, 1, 1))


def _gathering(n: int) -> Iterator[Case]:
    x, rows, gather = randn(n, 301), randint(n, [n]), _op("gather")
    select = lambda x, i: x.index_select(0, i)  # noqa: E731
    yield "gather, rows", gather, [x, rows], select
    yield "gather, rows, bfloat16", gather, [x.bfloat16(), rows], select
    yield "gather, short rows", gather, [randn(n, 3), randint(n, [100 * n])], select
    yield "gather, elements", gather, [randn(30 * n), randint(30 * n, [300 * n])], select
    yield (
        "gather, columns",
        _op("gather", axis=1),
        [x, randint(301, [200])],
        lambda x, i: x.index_select(1, i),
    )
    picks = randint(301, [n, 99])
    yield "gather, by batch", _op("gather", batch_dims=1), [x, picks], lambda x, i: x.gather(1, i)
    tensors, plain = [randn(n, 19, 16), randint(19, [n, 11])], lambda x, i: x[torch.arange(n)[:, None], i]
    yield "gather, rows by batch", _op("gather", batch_dims=1), tensors, plain
    tensors = [randn(n, 64), randint(n, [n, 5])]
    yield "embedding_lookup", _op("embedding_lookup"), tensors, lambda x, i: F.embedding(i, x)
    points = torch.stack([randint(n, [100 * n]), randint(301, [100 * n])], 1)
    yield "gather_nd, elements", _op("gather_nd"), [x, points], lambda x, i: x[i[:, 0], i[:, 1]]
    yield (
        "gather_nd, by batch",
        _op("gather_nd", 1),
        [x, picks[..., None]],
        lambda x, i: x.gather(1, i[..., 0]),
    )
    tensors = [randn(n, 19, 16), randint(20, [n])]
    yield "reverse_sequence", _op("reverse_sequence", 1), tensors, None
    yield "reverse_sequence, elements", _op("reverse_sequence", 1), [x, randint(302, [n])], None
    tensors = [randn(30 * n).sort().values, randn(30 * n)]
    yield "searchsorted", _op("searchsorted"), tensors, torch.searchsorted
    yield "searchsorted, rows", _op("searchsorted"), [x.sort().values, randn(n, 30)], torch.searchsorted


def _scattering(n: int) -> Iterator[Case]:
    x = randn(n, 301)
    points = torch.stack([randint(n, [100 * n]), randint(301, [100 * n])], 1)
    for what, index, updates in [
        ("rows", torch.randperm(n)[: n // 2, None], randn(n // 2, 301)),
        ("elements", points, randn(100 * n)),
    ]:
        tensors = [x, index, updates]
        add = lambda x, i, u: x.index_put(i.unbind(1), u, accumulate=True)  # noqa: E731
        add = (lambda x, i, u: x.index_add(0, i[:, 0], u)) if what == "rows" else add
        put = lambda x, i, u: x.index_put(i.unbind(1), u)  # noqa: E731
        yield f"scatter, update, {what}", _op("tensor_scatter_nd_update"), tensors, put
        yield f"scatter, add, {what}", _op("tensor_scatter_nd_add"), tensors, add
        yield f"scatter, max, {what}", _op("tensor_scatter_nd_max"), tensors, None
        yield f"scatter_nd, {what}", _op("scatter_nd", [n, 301]), tensors[1:], None
    for what, data in [("rows", x), ("elements", randn(100 * n))]:
        tensors = [data, randint(4, [len(data)], dtype=torch.int32)]
        plain = lambda x, labels: [x[labels == k] for k in range(4)]  # noqa: E731
        yield f"dynamic_partition, {what}", _op("dynamic_partition", 4), tensors, plain
        tensors = [*torch.randperm(len(data), dtype=torch.int32).chunk(2), *data.chunk(2)]
        yield f"dynamic_stitch, {what}", lambda tf, *a: tf.dynamic_stitch(a[:2], a[2:]), tensors, None
    order = torch.randperm(100 * n, dtype=torch.int32)
    yield "invert_permutation", lambda tf, x: tf.math.invert_permutation(x), [order], None
    yield "unique_with_counts", _op("unique_with_counts"), [randint(10 * n, [100 * n])], None


def _rearranging(n: int) -> Iterator[Case]:
    for depth in (4, 64):
        x, none = randn(n // depth + 1, 18, 18, depth), [[0, 0], [0, 0]]
        yield f"space_to_depth, depth {depth}", _op("space_to_depth", 2), [x], None
        yield f"depth_to_space, depth {depth}", _op("depth_to_space", 2), [x], None
        yield f"space_to_batch, depth {depth}", _op("space_to_batch", [2, 2], [[1, 1], [0, 2]]), [x], None
        yield (
            f"batch_to_space, depth {depth}",
            _op("batch_to_space", [2, 2], none),
            [x.repeat(4, 1, 1, 1)],
            None,
        )


def main() -> None:
    """Print the table. The sizes give tensors of about 10 kB, 1 MB and 40 MB."""
    torch.manual_seed(0)
    table, ratios = Table("Array kernels, off the tuned sizes", 0.02), {}
    families = (_selecting, _filling, _gathering, _scattering, _rearranging)
    for size, n in [("small", 9), ("medium", 901), ("large", 33_001)]:
        for name, call, tensors, plain in chain.from_iterable(family(n) for family in families):
            # XLA's call alone outlasts a small op, and on these it can take minutes.
            slow = size == "small" or name.startswith(("dynamic_", "searchsorted", "unique"))
            compilers = [] if slow else ["XLA"]
            differentiable = any(x.is_floating_point() for x in tensors) and "searchsorted" not in name
            for backward in (False, True)[: 1 + differentiable]:
                work = f"{size}, {'backward' if backward else 'forward'}: {name}"
                if row := compare(table, work, call, tensors, plain, backward=backward, compilers=compilers):
                    ratios[work] = min(row.values())
    worst = "; ".join(f"{work} {ratios[work]:.2f}x" for work in sorted(ratios, key=ratios.__getitem__)[:12])
    mean = statistics.geometric_mean(ratios.values())
    print(f"\nThe fastest peer: {len(ratios)} rows, geometric mean {mean:.2f}x. Worst: {worst}.")
