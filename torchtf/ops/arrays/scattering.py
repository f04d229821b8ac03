"""Writing slices at given coordinates.

A coordinate that is out of range raises on the CPU. On other devices, or with
`bad_indices_policy="IGNORE"`, its update is dropped.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensors
from torchtf._core.devices import move
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.tracing import known, readable
from torchtf._native import accelerate
from torchtf.ops.arrays.coordinates import KERNEL_DTYPES, add_rows, locate, read_slices, spread
from torchtf.ops.arrays.indices import ignores_bad_indices, to_indices
from torchtf.ops.math.unsigned import from_ordered, to_ordered

# (table [R, ...], rows [N], updates [N, ...]) to the new table.
_Combine = Callable[[Tensor, Tensor, Tensor], Tensor]


def _distinct(rows: Tensor, count: int) -> bool:
    numbers = torch.arange(rows.shape[0], device=rows.device)
    return torch.equal(rows.new_empty(count).scatter_(0, rows, numbers).index_select(0, rows), numbers)


def _replace(table: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
    bits, new = as_signed(table), as_signed(updates)
    # scatter writes in order on the CPU, so that the last duplicate wins. index_put is faster on long rows.
    if readable(rows) and new.numel() > 16 * rows.numel() + 2**14 and _distinct(rows, table.shape[0]):
        return as_dtype_of(bits.index_put((rows,), new), table)
    return as_dtype_of(bits.scatter(0, spread(rows, updates), new), table)


def _subtract(table: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
    if table.dtype is torch.bool:
        raise InvalidArgumentError("tensor_scatter_nd_sub: tensor must be numeric, not bool")
    return add_rows(table, rows, updates, -1)


def _extreme(kind: str) -> _Combine:
    def combine(table: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
        if table.is_complex():
            raise InvalidArgumentError(f"tensor_scatter_nd_{kind}: tensor must be real, not complex")
        keys = to_ordered(table).scatter_reduce(0, spread(rows, updates), to_ordered(updates), f"a{kind}")
        return from_ordered(keys, table)

    return combine


# In the order of the kernel's rules.
_UPDATE, _ADD, _SUB, _MAX, _MIN = range(5)
_NAMES = tuple(f"tensor_scatter_nd_{rule}" for rule in ("update", "add", "sub", "max", "min"))
_COMBINERS: tuple[_Combine, ...] = (_replace, add_rows, _subtract, _extreme("max"), _extreme("min"))


def _combined(x: Tensor, index: Tensor, values: Tensor, rule: int, ignore: bool = False) -> Tensor:
    combine = _COMBINERS[rule]
    rows, values, count, spare = locate(_NAMES[rule], x.shape, index, values, ignore)
    if not spare and known(index.shape[-1] == 1):
        return combine(x, rows, values)
    table = x.reshape(count, *values.shape[1:])
    if spare:
        table = torch.cat([table, table.new_zeros(1, *table.shape[1:])])
    table = combine(table, rows, values)
    return (table[:-1] if spare else table).view(x.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, index, values, ctx.rule = inputs
    # A copy, as in `keep_copies`.
    ctx.save_for_backward(index.clone(), *((x, values, output) if ctx.rule >= _MAX else ()))


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (index, *saved), (for_x, _, for_values, _) = ctx.saved_tensors, ctx.needs_input_grad
    if ctx.rule >= _MAX:
        # Ties share the gradient.
        x, values, result = [each.detach() for each in saved]
        kept, won = (x == result).to(x.dtype), (values == read_slices(result, index)).to(x.dtype)
        share = grad / _scatter_into(kept, index, won, _ADD)
        return share * kept, None, read_slices(share, index) * won, None
    picked = read_slices(grad, index) if for_values else None
    if ctx.rule == _UPDATE and for_x:
        zeros = grad.new_zeros(()).expand(*index.shape[:-1], *grad.shape[index.shape[-1] :])
        grad = _scatter_into(grad, index, zeros, _UPDATE)
    return grad, None, -picked if picked is not None and ctx.rule == _SUB else picked, None


_scatter_into: Callable[..., Tensor] = accelerate(
    "scatter_into(Tensor x, Tensor indices, Tensor updates, int rule) -> Tensor",
    _combined,
    lambda x, index, values, rule: rule == _UPDATE or x.dtype in KERNEL_DTYPES,
    setup=_save,
    backward=_backward,
)


def _scatter(rule: int, tensor: TensorLike, indices: TensorLike, updates: TensorLike, policy: str) -> Tensor:
    op = _NAMES[rule]
    x, values = to_tensors(op, tensor=tensor, updates=updates)
    index, x = to_indices(op, "indices", indices, x)
    values = values if x.is_cpu else move(op, "updates", values, x.device)
    if policy and ignores_bad_indices(op, policy):
        return _combined(x, index, values, rule, ignore=True)
    return _scatter_into(x, index, values, rule)


@export("tensor_scatter_nd_update", "array_ops.tensor_scatter_nd_update")
def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """Return a copy of `tensor` with slices replaced. On the CPU, the last of duplicates wins.

    `indices` is `[..., K]`, and `updates` is `indices.shape[:-1] + tensor.shape[K:]`.

    >>> tf.tensor_scatter_nd_update(torch.zeros(3), [[2], [0]], [1.0, 2.0])
    tensor([2., 0., 1.])
    """
    return _scatter(_UPDATE, tensor, indices, updates, "")


@export("tensor_scatter_nd_add")
def tensor_scatter_nd_add(
    tensor: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """Return a copy of `tensor` with the updates added. Shapes are as in `tensor_scatter_nd_update`.

    >>> tf.tensor_scatter_nd_add(torch.ones(3), [[2], [0]], [4.0, -2.0])
    tensor([-1.,  1.,  5.])
    """
    return _scatter(_ADD, tensor, indices, updates, bad_indices_policy)


@export("tensor_scatter_nd_sub")
def tensor_scatter_nd_sub(
    tensor: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """Return a copy of `tensor` with the updates subtracted. Shapes are as in `tensor_scatter_nd_update`.

    >>> tf.tensor_scatter_nd_sub(torch.ones(3), [[2], [0]], [4.0, -2.0])
    tensor([ 3.,  1., -3.])
    """
    return _scatter(_SUB, tensor, indices, updates, bad_indices_policy)


@export("tensor_scatter_nd_max")
def tensor_scatter_nd_max(
    tensor: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """Return a copy of `tensor` raised to any larger update. Shapes are as in `tensor_scatter_nd_update`.

    >>> tf.tensor_scatter_nd_max(torch.ones(3), [[2], [0]], [4.0, -2.0])
    tensor([1., 1., 4.])
    """
    return _scatter(_MAX, tensor, indices, updates, bad_indices_policy)


@export("tensor_scatter_nd_min")
def tensor_scatter_nd_min(
    tensor: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """Return a copy of `tensor` lowered to any smaller update. Shapes are as in `tensor_scatter_nd_update`.

    >>> tf.tensor_scatter_nd_min(torch.ones(3), [[2], [0]], [4.0, -2.0])
    tensor([-2.,  1.,  1.])
    """
    return _scatter(_MIN, tensor, indices, updates, bad_indices_policy)
