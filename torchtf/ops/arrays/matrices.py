"""Identity matrices, triangles, and the diagonal of a tensor of any rank."""

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, snapshot, to_tensor
from torchtf._core.devices import DeviceLike
from torchtf._core.dtypes import SIGNED_TWIN, DTypeLike, as_dtype_of, as_signed, to_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike, checked_shape, to_int, to_ints
from torchtf._core.tracing import known, same_shape
from torchtf._native import accelerate
from torchtf.ops.arrays.diagonals import require_rank
from torchtf.ops.arrays.rules import is_dense


@export("eye")
def eye(
    num_rows: IntLike,
    num_columns: IntLike | None = None,
    batch_shape: IntsLike | None = None,
    dtype: DTypeLike = torch.float32,
    name: str | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return identity matrices of shape `batch_shape + [num_rows, num_columns]`.

    >>> tf.eye(2, 3)
    tensor([[1., 0., 0.],
            [0., 1., 0.]])
    """
    rows = to_int("eye", "num_rows", num_rows)
    columns = rows if num_columns is None else to_int("eye", "num_columns", num_columns)
    batch = [] if batch_shape is None else to_ints("eye", "batch_shape", batch_shape)
    shape = checked_shape("eye", "the result", [*batch, rows, columns])
    dtype = to_dtype("eye", "dtype", dtype)
    if torch.compiler.is_compiling():
        # A comparison fuses, and takes sizes that were read from a tensor.
        ones = torch.arange(rows, device=device)[:, None] == torch.arange(columns, device=device)
        return ones.expand(shape).to(dtype, copy=True, memory_format=torch.contiguous_format)
    if not batch and dtype not in SIGNED_TWIN:
        return torch.eye(rows, columns, dtype=dtype, device=device)
    result = torch.zeros(shape, dtype=dtype, device=device)
    result.diagonal(0, -2, -1).fill_(1)
    return result


def _banded(x: Tensor, lower: int, upper: int) -> Tensor:
    op = "linalg.band_part"
    require_rank(op, "input", x, 2)
    rows, columns = x.shape[-2:]
    if known(lower > rows) or known(upper > columns):
        raise InvalidArgumentError(
            f"{op}: num_lower and num_upper must be at most {rows} and {columns}, not {lower} and {upper}"
        )
    bits = as_signed(x)
    if known(lower < 0):
        return as_dtype_of(bits.tril(columns if known(upper < 0) else upper), x)
    if known(upper < 0):
        return as_dtype_of(bits.triu(-lower), x)
    return as_dtype_of(bits.triu(-lower).tril(upper), x)


_band_part = accelerate("band_part(Tensor x, int lower, int upper) -> Tensor", _banded, is_dense)


@export("linalg.band_part", "array_ops.matrix_band_part")
def band_part(input: TensorLike, num_lower: IntLike, num_upper: IntLike, name: str | None = None) -> Tensor:
    """Zero all of `[..., M, N]` but the main diagonal, `num_lower` diagonals below it and `num_upper` above.

    A negative count keeps that whole triangle: `(-1, 0)` is `torch.tril`, and `(0, -1)` is `torch.triu`.

    >>> tf.linalg.band_part(torch.ones(2, 3), 0, 1)
    tensor([[1., 1., 0.],
            [0., 1., 1.]])
    """
    op = "linalg.band_part"
    x = to_tensor(op, "input", input)
    lower, upper = to_int(op, "num_lower", num_lower), to_int(op, "num_upper", num_upper)
    return _band_part(x, lower, upper)


@export("linalg.tensor_diag", "array_ops.diag")
def tensor_diag(diagonal: TensorLike, name: str | None = None) -> Tensor:
    """Return zeros of shape `S + S`, with `diagonal`, of shape S, where both halves of an index agree.

    >>> tf.linalg.tensor_diag([1.0, 2.0])
    tensor([[1., 0.],
            [0., 2.]])
    """
    op = "linalg.tensor_diag"
    x = to_tensor(op, "diagonal", diagonal)
    require_rank(op, "diagonal", x, 1)
    shape = checked_shape(op, "the result", [*x.shape] * 2)
    if len(shape) == 2:
        return as_dtype_of(torch.diag_embed(as_signed(x)), x)
    return as_dtype_of(torch.diag_embed(as_signed(x).flatten()).view(shape), x)


@export("linalg.tensor_diag_part", "array_ops.tensor_diag_part")
def tensor_diag_part(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the elements of a tensor of shape `S + S` where both halves of the index agree, with shape S.

    >>> tf.linalg.tensor_diag_part([[1.0, 2.0], [3.0, 4.0]])
    tensor([1., 4.])
    """
    op = "linalg.tensor_diag_part"
    result = x = to_tensor(op, "input", input)
    sizes = x.shape
    if len(sizes) == 2 and not known(sizes[0] != sizes[1]):
        return snapshot(x, x.diagonal())
    half = len(sizes) // 2
    if not same_shape(sizes[:half], sizes[half:]):
        raise InvalidArgumentError(f"{op}: the two halves of input's shape {tuple(x.shape)} must be equal")
    for left in range(half, 0, -1):
        result = result.diagonal(0, 0, left)
    return snapshot(x, result)
