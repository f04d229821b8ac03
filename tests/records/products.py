"""Matrix and tensor products."""

import torch

from tests.harness import ALL, INDEX, INEXACT, NUMERIC, REAL, Difference, DType, T, call, floats, record

# Sums of up to 16 products of size up to 2 round in another order, and TensorFlow rounds halves each step.
SUM_ULPS = 16
PRODUCT = INEXACT + INDEX


def factor(d, shape, dtype):
    return d.tensor(shape, dtype, *((-1, 1) if dtype in INEXACT else (-9, 9)), special=dtype in INDEX)


def matrix(d, batch, rows, columns, dtype, arg):
    flag = d.choice([None, None, "transpose", "adjoint"])
    shape = [*d.broadcastable(batch), *((columns, rows) if flag else (rows, columns))]
    return factor(d, shape, dtype), {f"{flag}_{arg}": True} if flag else {}


def spoil(d, b):
    """Return `b`, or rarely one whose shape or dtype cannot fit."""
    if not d.rarely():
        return d.spell(b) if b.array.size else b
    return d.choice([d.tensor([5, 5], b.dtype), d.tensor([5, *b.shape], b.dtype), d.tensor(b.shape, "bool")])


@record(
    "matmul",
    sample=lambda n: call(floats(n, n), floats(n, n, seed=1)),
    torch=torch.matmul,
    ulps=SUM_ULPS,
    large=384,
)
def matmul(d):
    dtype = d.choice(["bool", "int8", "uint32"]) if d.rarely() else d.dtype(PRODUCT)
    batch, inner = d.shape(max_rank=3, high=3), d.size()
    (a, left), (b, right) = (
        matrix(d, batch, d.size(), inner, dtype, "a"),
        matrix(d, batch, inner, d.size(), dtype, "b"),
    )
    if d.rarely():
        byte = [d.tensor([2, 2], d.choice(["int8", "uint8"]), special=True) for _ in range(2)]
        return d.choice(
            [
                call(*byte, output_type=DType("int32")),
                call(d.tensor([2, 2], "bfloat16"), d.tensor([2, 2], "float32")),
                call(d.tensor([2], dtype), b),
                call(a, b, transpose_a=True, adjoint_a=True),
                call(d.tensor([2, 2], "float32"), d.tensor([2, 2], "float32"), a_is_sparse=True),
            ]
        )
    return call(a, spoil(d, b), **left, **right)


@record("linalg.matvec", sample=lambda n: call(floats(n, n), floats(n)), torch=torch.mv, ulps=SUM_ULPS)
def matvec(d):
    dtype, batch, inner = d.dtype(PRODUCT), d.shape(max_rank=3, high=3), d.size()
    a, flags = matrix(d, batch, d.size(), inner, dtype, "a")
    shape = d.choice([[], [5], [5, 5, 5, inner]]) if d.rarely() else [*d.broadcastable(batch), inner]
    return call(a, factor(d, shape, dtype), **flags)


@record(
    "tensordot",
    sample=lambda n: call(floats(n, 2, n), floats(n, n), [[0], [1]]),
    torch=torch.tensordot,
    ulps=SUM_ULPS,
    large=256,
)
def tensordot(d):
    dtype, shared = d.dtype(PRODUCT), d.shape(max_rank=2)
    shapes = [d.shape(max_rank=2) + shared, shared + d.shape(max_rank=2)]
    if d.rarely():
        return call(
            factor(d, [2, 3], dtype), factor(d, [2, 3], dtype), d.choice([-1, 1, 3, [0], [[0], [0, 1]]])
        )
    if d.bool():
        return call(*[factor(d, shape, dtype) for shape in shapes], len(shared))
    operands, axes = [], []
    for shape, first in zip(shapes, [len(shapes[0]) - len(shared), 0], strict=True):
        order = d.permutation(range(len(shape)))
        operands.append(factor(d, [shape[axis] for axis in order], dtype))
        axes.append([order.index(first + k) - d.choice([0, len(shape)]) for k in range(len(shared))])
    if len(shared) == 1 and d.bool():
        return call(*operands, (axes[0][0], axes[1][0]))
    return call(*operands, d.choice([axes, T(torch.tensor(axes, dtype=torch.int32).numpy())]))


@record(
    "einsum",
    sample=lambda n: call("bij,bkj->bik", floats(2, n, n), floats(2, n, n, seed=1)),
    torch=torch.einsum,
    ulps=2 * SUM_ULPS,
    large=256,
)
def einsum(d):
    dtype, batch = d.dtype(PRODUCT), d.shape(max_rank=2, high=2)
    sizes = {label: d.size(high=3) for label in "aBc"}
    terms, operands = [], []
    for _ in range(d.int(1, 3)):
        labels = [d.choice("aBc") for _ in range(d.int(0, 3))]
        shape = [sizes[label] for label in labels]
        if d.int(0, 2) == 1:
            at = d.int(0, len(labels))
            labels[at:at], shape[at:at] = ["..."], d.broadcastable(batch)
        if shape and all([*sizes.values(), *batch]) and d.rarely() and d.bool():
            shape = d.choice([[1, *shape[1:]], shape[1:]])
        terms.append("".join(labels))
        operands.append(factor(d, shape, dtype))
    equation = d.choice([",", ", "]).join(terms)
    kept = [label for label in ["...", *sizes] if label in equation and (label == "..." or d.bool())]
    output = "->" + "".join(d.permutation(kept))
    output = output if equation.count("...") > 1 else d.choice(["", output])
    if d.rarely():
        output = d.choice(["->z", "->aa", ",a", "->1", "->" if len(terms) < 3 else "-"])
    return call(equation + output, *operands, **d.choice([{}, {}, {"optimize": "optimal"}]))


@record(
    "linalg.cross",
    sample=lambda n: call(floats(n, n, 3), floats(n, n, 3, seed=1)),
    torch=torch.linalg.cross,
    ulps=4,
    large=256,
)
def cross(d):
    dtype, shape = d.dtype(ALL if d.rarely() else REAL), [*d.shape(max_rank=3), d.size() if d.rarely() else 3]
    return call(factor(d, shape, dtype), factor(d, shape[1:] if d.rarely() else shape, dtype))


@record("linalg.trace", sample=lambda n: call(floats(n, n)), ulps=8)
def trace(d):
    return call(
        d.operand(d.shape(0 if d.rarely() else 2), d.dtype(ALL if d.rarely() else NUMERIC), -1, 1, True)
    )


Difference(
    "tf.tensordot([1, 2], tf.constant([1.0, 1.0]), 1)",
    "InvalidArgumentError",
    "3.0",
    "In the products and assertions too, a literal takes the dtype of the tensor beside it.",
)
Difference(
    "tf.einsum('i,i', [1, 2], [3, 4])",
    "AttributeError",
    "11",
    "`einsum` and `linalg.eig` take lists, and `use_norm` may be a number.",
)
Difference(
    "tf.einsum('i,i', tf.ones([0]), tf.ones([2]))",
    "0.0",
    "InvalidArgumentError",
    "A label has one size. TensorFlow misses a conflict if it meets a size of 0 first.",
)
Difference(
    "tf.matmul(tf.constant([[2]], tf.int16), tf.constant([[3]], tf.int16))",
    "InvalidArgumentError",
    "[[6]]",
    "TensorFlow multiplies int16 matrices only in batches.",
)
Difference(
    "tf.tensordot([1], [1], [2, 0])",
    "IndexError",
    "InvalidArgumentError",
    "A bad axis or rank in `tensordot` or `linalg.lstsq` raises as it does in other ops.",
)
Difference(
    "x = tf.ones([1]); tf.einsum('...,...', x, x)",
    "InvalidArgumentError",
    "[1.0]",
    "An implicit output keeps `...` also where several inputs have it.",
)
