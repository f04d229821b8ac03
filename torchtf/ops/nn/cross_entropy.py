"""Cross-entropies from logits. Labels come first, and nothing is averaged, unlike in torch."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtf._core.arguments import either
from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import same_device
from torchtf._core.dtypes import FLOATING, HALF, INDEX, require_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, broadcast_shape, to_axis
from torchtf._core.tracing import known, same_shape
from torchtf.ops.arrays.indices import to_indices
from torchtf.ops.math.casts import cast
from torchtf.ops.math.elementwise import fused
from torchtf.ops.math.operands import differentiated, narrowed, operand, pair, widened
from torchtf.ops.math.softmax_rows import cross_entropy_rows, dense_loss, has_kernel, sparse_loss
from torchtf.ops.math.summaries import spared


def require_same_shape(op: str, /, **tensors: Tensor) -> None:
    """Refuse two operands of a loss that would broadcast by accident."""
    (a, x), (b, y) = tensors.items()
    if not same_shape(x.shape, y.shape):
        raise ValueError(f"{op}: {b} must have the shape of {a}, {tuple(x.shape)}, not {tuple(y.shape)}")


def _binary(op: str, labels: TensorLike | None, logits: TensorLike | None) -> tuple[Tensor, Tensor]:
    x, y = pair(op, logits, labels, FLOATING, ("logits", "labels"))
    require_same_shape(op, logits=x, labels=y)
    return x, y


def _weighted_formula(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    negative = 1 - y
    return torch.addcmul(negative * x, torch.addcmul(negative, y, weight), F.logsigmoid(x), value=-1)


def _binary_formula(x: Tensor, y: Tensor) -> Tensor:
    positive = torch.relu(x)
    # This is -abs(x), in a form whose slope at 0 agrees with that of `positive`.
    tail = torch.sub(x, positive, alpha=2)
    if differentiated(x, y):
        return torch.addcmul(positive, x, y, value=-1) + F.softplus(tail)
    return positive.addcmul_(x, y, value=-1).add_(tail.exp_().log1p_())


_binary_loss = fused("binary_loss", _binary_formula, least=0)
_weighted_loss = fused("weighted_loss", _weighted_formula, least=0, gradient=False)


@export("nn.sigmoid_cross_entropy_with_logits", "compat.v1.nn.sigmoid_cross_entropy_with_logits")
def sigmoid_cross_entropy_with_logits(
    labels: TensorLike | None = None, logits: TensorLike | None = None, name: str | None = None
) -> Tensor:
    """Return the binary cross-entropy of each element. `labels` and `logits` have one shape.

    A confident, right answer keeps its small loss, which torch's function rounds to 0.

    >>> tf.nn.sigmoid_cross_entropy_with_logits([1.0, 0.0], [0.0, -20.0])
    tensor([6.9315e-01, 2.0612e-09])
    """
    return _binary_loss(*_binary("sigmoid_cross_entropy_with_logits", labels, logits))


@export("nn.weighted_cross_entropy_with_logits")
def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike, name: str | None = None
) -> Tensor:
    """Return `sigmoid_cross_entropy_with_logits`, with the loss of positive labels times `pos_weight`.

    >>> tf.nn.weighted_cross_entropy_with_logits([1.0, 0.0], [0.0, 0.0], 2.0)
    tensor([1.3863, 0.6931])
    """
    op = "weighted_cross_entropy_with_logits"
    x, y = _binary(op, labels, logits)
    y, weight = pair(op, y, pos_weight, FLOATING, ("labels", "pos_weight"))
    broadcast_shape(op, labels=y.shape, pos_weight=weight.shape)
    return _weighted_loss(x.to(y.dtype), y, weight)


@export("compat.v1.nn.weighted_cross_entropy_with_logits")
def weighted_cross_entropy_with_logits_v1(
    labels: TensorLike | None = None,
    logits: TensorLike | None = None,
    pos_weight: TensorLike | None = None,
    name: str | None = None,
    targets: TensorLike | None = None,
) -> Tensor:
    """`tf.nn.weighted_cross_entropy_with_logits` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.weighted_cross_entropy_with_logits(targets=[1.0], logits=[0.0], pos_weight=2.0)
    tensor([1.3863])
    """
    labels = either("weighted_cross_entropy_with_logits", labels=labels, targets=targets)
    return weighted_cross_entropy_with_logits(labels, logits, pos_weight)  # type: ignore[arg-type]


def _dense(labels: TensorLike | None, logits: TensorLike | None, axis: IntLike | None, train: bool) -> Tensor:
    op = "softmax_cross_entropy_with_logits"
    x = operand(op, logits, FLOATING, "logits")  # type: ignore[arg-type]
    y = labels if type(labels) is Tensor else to_tensor(op, "labels", labels, device=x.device)
    dtype = torch.float32 if x.dtype in HALF else x.dtype
    y = y if y.dtype is dtype else cast(y, dtype)
    y = y if train else y.detach()
    if not (x.is_cpu and y.is_cpu):
        x, y = same_device(op, logits=x, labels=y)
    axis = to_axis(op, "axis", -1 if axis is None else axis, x.dim())
    if axis != x.dim() - 1:
        x, y = x.movedim(axis, -1), y.movedim(to_axis(op, "axis", axis, y.dim()), -1)
    if not same_shape(x.shape, y.shape):
        x, y = _rows_in_step(op, x, y)
    return cross_entropy_rows(spared(x, y), y) if has_kernel(x) else narrowed(dense_loss(widened(x), y), x)


def _rows_in_step(op: str, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Match labels to logits row by row, whatever their outer shapes. One row, or one class, is repeated."""
    rows, classes = math.prod(y.shape[:-1]), y.shape[-1:]
    if not classes or 1 != rows != math.prod(x.shape[:-1]) or 1 != classes[0] != x.shape[-1] != 1:
        raise InvalidArgumentError(
            f"{op}: labels must have the shape of logits, {tuple(x.shape)}, not {tuple(y.shape)}"
        )
    x, y = torch.broadcast_tensors(x, y.reshape(classes if rows == 1 else (*x.shape[:-1], *classes)))
    return x, y


@export("nn.softmax_cross_entropy_with_logits")
def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: IntLike = -1, name: str | None = None
) -> Tensor:
    """Return the cross-entropy of `labels`, a distribution along `axis`, with `softmax(logits)`.

    The gradient is `softmax(logits) - labels`, as in TensorFlow, even for labels that do not sum to 1.

    >>> tf.nn.softmax_cross_entropy_with_logits([[0.0, 1.0]], [[0.0, 1.0]])
    tensor([0.3133])
    """
    return _dense(labels, logits, axis, True)


@export("compat.v1.nn.softmax_cross_entropy_with_logits_v2")
def softmax_cross_entropy_with_logits_v2(
    labels: TensorLike,
    logits: TensorLike,
    axis: IntLike | None = None,
    name: str | None = None,
    dim: IntLike | None = None,
) -> Tensor:
    """`tf.nn.softmax_cross_entropy_with_logits` under its TensorFlow 1 name.

    >>> tf.compat.v1.nn.softmax_cross_entropy_with_logits_v2([[0.0, 1.0]], [[0.0, 1.0]], dim=1)
    tensor([0.3133])
    """
    return _dense(labels, logits, either("softmax_cross_entropy_with_logits_v2", axis=axis, dim=dim), True)


@export("compat.v1.nn.softmax_cross_entropy_with_logits")
def softmax_cross_entropy_with_logits_v1(
    labels: TensorLike | None = None,
    logits: TensorLike | None = None,
    dim: IntLike | None = -1,
    name: str | None = None,
    axis: IntLike | None = None,
) -> Tensor:
    """`tf.nn.softmax_cross_entropy_with_logits`, with no gradient for `labels`.

    >>> tf.compat.v1.nn.softmax_cross_entropy_with_logits(labels=[[0.0, 1.0]], logits=[[0.0, 1.0]])
    tensor([0.3133])
    """
    return _dense(labels, logits, either("softmax_cross_entropy_with_logits", axis=axis, dim=dim), False)


@export("nn.sparse_softmax_cross_entropy_with_logits")
def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Tensor:
    """Return the cross-entropy of class numbers `[...]` with the softmax of `[..., classes]`.

    No label is ignored: one out of range raises on the CPU, and gives NaN on other devices.

    >>> tf.nn.sparse_softmax_cross_entropy_with_logits([1], [[0.0, 1.0]])
    tensor([0.3133])
    """
    op = "sparse_softmax_cross_entropy_with_logits"
    if isinstance(labels, Tensor):
        require_dtype(op, "labels", labels.dtype, INDEX)
    classes, x = to_indices(op, "labels", labels, operand(op, logits, FLOATING, "logits"))
    if not x.dim() or not same_shape(classes.shape, x.shape[:-1]) or known(x.shape[-1] == 0):
        raise InvalidArgumentError(
            f"{op}: logits must have the shape of labels, {tuple(classes.shape)}, and then an axis of at "
            f"least one class, not {tuple(x.shape)}"
        )
    if has_kernel(x):
        # Under autocast, torch's losses are float32.
        widens = x.dtype in HALF and torch.is_autocast_enabled("cpu")
        return cross_entropy_rows(x.float() if widens else spared(x), classes.long())
    return sparse_loss(x, classes.long())


@export("compat.v1.nn.sparse_softmax_cross_entropy_with_logits")
def sparse_softmax_cross_entropy_with_logits_v1(
    labels: TensorLike | None = None, logits: TensorLike | None = None, name: str | None = None
) -> Tensor:
    """`tf.nn.sparse_softmax_cross_entropy_with_logits` with TensorFlow 1's parameters.

    >>> tf.compat.v1.nn.sparse_softmax_cross_entropy_with_logits(labels=[1], logits=[[0.0, 1.0]])
    tensor([0.3133])
    """
    return sparse_softmax_cross_entropy_with_logits(labels, logits)  # type: ignore[arg-type]
