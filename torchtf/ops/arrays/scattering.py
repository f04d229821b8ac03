"""Writing slices at given coordinates.

A coordinate that is out of range raises on the CPU. On other devices, or with
`bad_indices_policy="IGNORE"`, its update is dropped.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active

from torchtf._core.convert import TensorLike, to_tensor, to_tensors
from torchtf._core.devices import move
from torchtf._core.dtypes import INDEX, as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntsLike, checked_shape, to_ints
from torchtf._core.tracing import known, readable, same_shape
from torchtf._native import accelerate
from torchtf.ops.arrays.indices import flat_rows, ignores_bad_indices, to_indices
from torchtf.ops.math.unsigned import from_ordered, to_ordered

# (table [R, ...], rows [N], updates [N, ...]) to the new table.
_Combine = Callable[[Tensor, Tensor, Tensor], Tensor]


def _locate(
    op: str, shape: Sequence[int], indices: Tensor, updates: Tensor, ignore: bool
) -> tuple[Tensor, Tensor, int, bool]:
    """Return the updates' rows, the updates as rows, the number of rows, and whether one more is needed.

    That spare row, after the last, takes the updates whose coordinates are out of range.
    """
    if indices.dim() < 2 or indices.shape[-1] > len(shape):
        raise InvalidArgumentError(
            f"{op}: indices must have rank 2 or more, and at most {len(shape)} coordinates along its last "
            f"axis, but its shape is {tuple(indices.shape)}"
        )
    depth = int(indices.shape[-1])
    expected = (*indices.shape[:-1], *shape[depth:])
    if not same_shape(updates.shape, expected):
        raise InvalidArgumentError(
            f"{op}: updates must have shape {expected} for indices {tuple(indices.shape)} and a result "
            f"{tuple(shape)}, not {tuple(updates.shape)}"
        )
    count = math.prod(shape[:depth])
    rows, inside = flat_rows(indices, shape[:depth], f"{op}: indices", "for the result", ignore)
    if inside is not None:
        rows = rows.masked_fill(~inside, count)
    if rows.dim() > 1:
        rows, updates = rows.flatten(), updates.flatten(0, rows.dim() - 1)
    return rows, updates, count, inside is not None


def _spread(rows: Tensor, updates: Tensor) -> Tensor:
    return rows.view(-1, *[1] * (updates.dim() - 1)).expand(updates.shape)


def _distinct(rows: Tensor, count: int) -> bool:
    numbers = torch.arange(rows.shape[0], device=rows.device)
    return torch.equal(rows.new_empty(count).scatter_(0, rows, numbers).index_select(0, rows), numbers)


def _replace(table: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
    bits, new = as_signed(table), as_signed(updates)
    # scatter writes in order on the CPU, so that the last duplicate wins. index_put is faster on long rows.
    if readable(rows) and new.numel() > 16 * rows.numel() + 2**14 and _distinct(rows, table.shape[0]):
        return as_dtype_of(bits.index_put((rows,), new), table)
    return as_dtype_of(bits.scatter(0, _spread(rows, updates), new), table)


def _add(table: Tensor, rows: Tensor, updates: Tensor, sign: int = 1, own: bool = False) -> Tensor:
    if table.is_complex():
        # index_add multiplies by the sign, and a complex product spreads an infinite part as NaN.
        return table.scatter_add(0, _spread(rows, updates), updates if sign > 0 else -updates)
    # vmap cannot add in place if only the indices are batched.
    add = Tensor.index_add_ if own and not _are_functorch_transforms_active() else Tensor.index_add
    return as_dtype_of(add(as_signed(table), 0, rows, as_signed(updates), alpha=sign), table)


def _subtract(table: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
    if table.dtype is torch.bool:
        raise InvalidArgumentError("tensor_scatter_nd_sub: tensor must be numeric, not bool")
    return _add(table, rows, updates, -1)


def _extreme(kind: str) -> _Combine:
    def combine(table: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
        if table.is_complex():
            raise InvalidArgumentError(f"tensor_scatter_nd_{kind}: tensor must be real, not complex")
        keys = to_ordered(table).scatter_reduce(0, _spread(rows, updates), to_ordered(updates), f"a{kind}")
        return from_ordered(keys, table)

    return combine


# In the order of the kernel's rules.
_UPDATE, _ADD, _SUB, _MAX, _MIN = range(5)
_NAMES = tuple(f"tensor_scatter_nd_{rule}" for rule in ("update", "add", "sub", "max", "min"))
_COMBINERS: tuple[_Combine, ...] = (_replace, _add, _subtract, _extreme("max"), _extreme("min"))
_KERNEL_DTYPES = INDEX | {torch.float32, torch.float64}


def _combined(x: Tensor, index: Tensor, values: Tensor, rule: int, ignore: bool = False) -> Tensor:
    combine = _COMBINERS[rule]
    rows, values, count, spare = _locate(_NAMES[rule], x.shape, index, values, ignore)
    if not spare and known(index.shape[-1] == 1):
        return combine(x, rows, values)
    table = x.reshape(count, *values.shape[1:])
    if spare:
        table = torch.cat([table, table.new_zeros(1, *table.shape[1:])])
    table = combine(table, rows, values)
    return (table[:-1] if spare else table).view(x.shape)


def _summed(index: Tensor, values: Tensor, sizes: list[int], ignore: bool = False) -> Tensor:
    checked_shape("scatter_nd", "shape", sizes)
    rows, values, count, spare = _locate("scatter_nd", sizes, index, values, ignore)
    table = _add(values.new_zeros(count + 1 if spare else count, *values.shape[1:]), rows, values, own=True)
    return (table[:-1] if spare else table).view(sizes)


_scatter_into = accelerate(
    "scatter_into(Tensor x, Tensor indices, Tensor updates, int rule) -> Tensor",
    _combined,
    lambda x, index, values, rule: (rule == _UPDATE or x.dtype in _KERNEL_DTYPES) and x.is_contiguous(),
)
_scatter_nd = accelerate(
    "scatter_nd(Tensor indices, Tensor updates, int[] shape) -> Tensor",
    _summed,
    lambda index, values, sizes: values.dtype in _KERNEL_DTYPES,
)


def _scatter(rule: int, tensor: TensorLike, indices: TensorLike, updates: TensorLike, policy: str) -> Tensor:
    op = _NAMES[rule]
    x, values = to_tensors(op, tensor=tensor, updates=updates)
    index, x = to_indices(op, "indices", indices, x)
    values = values if x.is_cpu else move(op, "updates", values, x.device)
    if policy and ignores_bad_indices(op, policy):
        return _combined(x, index, values, rule, ignore=True)
    return _scatter_into(x, index, values, rule)


@export("scatter_nd", "array_ops.scatter_nd")
def scatter_nd(
    indices: TensorLike,
    updates: TensorLike,
    shape: IntsLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """Return zeros of `shape`, plus each update at its coordinates. Duplicates add up.

    `indices` is `[..., K]`, and `updates` is `indices.shape[:-1] + shape[K:]`.

    >>> tf.scatter_nd([[2], [0], [2]], [1.0, 2.0, 3.0], [4])
    tensor([2., 0., 4., 0.])
    """
    op = "scatter_nd"
    index, values = to_indices(op, "indices", indices, to_tensor(op, "updates", updates))
    sizes = to_ints(op, "shape", shape)
    if ignores_bad_indices(op, bad_indices_policy):
        return _summed(index, values, sizes, ignore=True)
    return _scatter_nd(index, values, sizes)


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
