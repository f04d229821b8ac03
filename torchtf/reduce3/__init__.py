"""ND4J's reduce3 ops: distances and similarities between the sub-tensors of two tensors.

Each function takes the same arguments.

- `x`, `y`: real or bool tensors of one dtype. Their shapes are equal; or all of one has the shape of one
  sub-tensor of the other; or they broadcast. A broadcast is never stored.
- `axis`: the axes of a sub-tensor, counted on the operand of higher rank. `None` or `[]` means all.
- `keepdims`: whether those axes stay in the result, with size 1.
- `all_distances`: compare every sub-tensor of x with every one of y, giving `[those of x, those of y]`.
- `out`: a tensor of the result's shape, dtype and device, to write to and return.

The result has the operands' dtype if that is floating, else torch's default float.
"""

import numbers

from torch import Tensor

from torchtf._core.convert import TensorLike
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.shapes import IntsLike
from torchtf.reduce3 import _formulas
from torchtf.reduce3._call import call as _call

__all__ = [
    "cosine_distance",
    "cosine_similarity",
    "dot",
    "equals_with_eps",
    "euclidean_distance",
    "hamming_distance",
    "jaccard_distance",
    "manhattan_distance",
]


def manhattan_distance(
    x: TensorLike,
    y: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    *,
    all_distances: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The sum of `abs(x - y)` over each sub-tensor. The gradient is 0 at ties.

    `[N, D]` and `[N, D]` with `axis=1` give `[N]`. Unlike `torch.cdist(p=1)`, it takes any axes and dtype.

    >>> tf.reduce3.manhattan_distance([[1.0, 2.0], [3.0, 4.0]], [1.0, 0.0], axis=1)
    tensor([2., 6.])
    """
    return _call("manhattan_distance", _formulas.MANHATTAN, x, y, axis, keepdims, all_distances, out)


def euclidean_distance(
    x: TensorLike,
    y: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    *,
    all_distances: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The root of the sum of `(x - y) ** 2` over each sub-tensor.

    `[N, D]` and `[M, D]` with `axis=1, all_distances=True` give `[N, M]`. Unlike `torch.cdist`, it stays
    accurate for close points far from the origin: equal inputs give exactly 0, with gradient 0.

    >>> points = torch.tensor([[0.0, 0.0], [3.0, 4.0]])
    >>> tf.reduce3.euclidean_distance(points, points, axis=1, all_distances=True)
    tensor([[0., 5.],
            [5., 0.]])
    """
    return _call("euclidean_distance", _formulas.EUCLIDEAN, x, y, axis, keepdims, all_distances, out)


def dot(
    x: TensorLike,
    y: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    *,
    all_distances: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The sum of `x * y` over each sub-tensor.

    `[A, B, C]` and `[A, B]` with `axis=(0, 1)` give `[C]`. Unlike `torch.matmul`, it is as accurate under
    autocast and TF32, and integers do not wrap.

    >>> tf.reduce3.dot([[1, 2], [3, 4]], [[5, 6], [7, 8]], axis=0)
    tensor([26., 44.])
    """
    return _call("dot", _formulas.DOT, x, y, axis, keepdims, all_distances, out)


def cosine_similarity(
    x: TensorLike,
    y: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    *,
    all_distances: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The cosine of the angle between each pair of sub-tensors, within [-1, 1].

    `[N, D]` and `[N, D]` with `axis=1` give `[N]`. Unlike `F.cosine_similarity`, it reduces all axes by
    default and has no epsilon: tiny vectors keep their angle, and a zero vector gives 0 with gradient 0.

    >>> tf.reduce3.cosine_similarity([[3e-25, 4e-25], [0.0, 0.0]], [1.0, 0.0], axis=1)
    tensor([0.6000, 0.0000])
    """
    return _call("cosine_similarity", _formulas.COSINE_SIMILARITY, x, y, axis, keepdims, all_distances, out)


def cosine_distance(
    x: TensorLike,
    y: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    *,
    all_distances: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """One minus `cosine_similarity`, within [0, 2]. A zero vector gives 1.

    `[B, N, 1, D]` and `[B, 1, M, D]` with `axis=-1` give `[B, N, M]`.

    >>> tf.reduce3.cosine_distance([1.0, 0.0], [[2.0, 0.0], [0.0, 3.0], [-1.0, 0.0]], axis=1)
    tensor([0., 1., 2.])
    """
    return _call("cosine_distance", _formulas.COSINE_DISTANCE, x, y, axis, keepdims, all_distances, out)


def jaccard_distance(
    x: TensorLike,
    y: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    *,
    all_distances: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """`1 - sum(minimum(x, y)) / sum(maximum(x, y))` over each sub-tensor. Two zero vectors give 0.

    `[N, D]` and `[N, D]` with `axis=1` give `[N]`. Ties share the gradient, as in `torch.minimum`.

    >>> tf.reduce3.jaccard_distance([1, 1, 0, 1], [1, 0, 1, 0])
    tensor(0.7500)
    """
    return _call("jaccard_distance", _formulas.JACCARD, x, y, axis, keepdims, all_distances, out)


def hamming_distance(
    x: TensorLike,
    y: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    *,
    all_distances: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The fraction of the positions of each sub-tensor at which x and y differ. It has no gradient.

    `[N, D]` and `[N, D]` with `axis=1` give `[N]`. `torch.cdist(p=0)` gives the count instead.

    >>> tf.reduce3.hamming_distance([1, 2, 3, 4], [1, 2, 0, 4])
    tensor(0.2500)
    """
    return _call("hamming_distance", _formulas.HAMMING, x, y, axis, keepdims, all_distances, out)


def equals_with_eps(
    x: TensorLike,
    y: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    *,
    all_distances: bool = False,
    out: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """1 for each sub-tensor in which `abs(x - y) <= eps * max(1, abs(x), abs(y))` everywhere, else 0.

    `[N, D]` and `[N, D]` with `axis=1` give `[N]`, with no gradient. NaN equals nothing, and an infinity only
    itself. Unlike `torch.allclose`, it is symmetric, and returns a floating tensor.

    >>> tf.reduce3.equals_with_eps([[1.0, 2.0], [1.0, 2.1]], [1.0, 2.000001], axis=1)
    tensor([1., 0.])
    """
    if not isinstance(eps, (float, numbers.Real)):
        raise TypeError(f"equals_with_eps: eps must be a number, not {type(eps).__name__}")
    if not eps >= 0:
        raise InvalidArgumentError(f"equals_with_eps: eps must be at least 0, but is {eps}")
    return _call("equals_with_eps", _formulas.EQUALS, x, y, axis, keepdims, all_distances, out, float(eps))
