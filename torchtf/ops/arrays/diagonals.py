"""Diagonals and bands of batches of matrices.

`k` is one diagonal (positive above the main one) or a range `(low, high)`. A range is stored as
`[..., high - low + 1, L]`, highest first, where L is the longest diagonal's length. `align` says at which
end the shorter ones lie: its first word for those above the main diagonal, its second for those below.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active

from torchtf._core.convert import TensorLike, snapshot, to_tensor, to_tensors
from torchtf._core.devices import from_host, move
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike, checked_shape, require_scalar, to_int, to_ints
from torchtf._core.tracing import known, same_shape
from torchtf._native import accelerate
from torchtf.ops.arrays.rules import is_dense

# Bit 0 puts the shorter diagonals above the main one on the right, and bit 1 those below it.
_ALIGNMENTS = {"LEFT_LEFT": 0, "RIGHT_LEFT": 1, "LEFT_RIGHT": 2, "RIGHT_RIGHT": 3, None: 1}

# The lowest diagonal, the highest, and the alignment.
_Band = tuple[int, int, int]


def _to_band(op: str, k: Any, align: str) -> _Band:
    if align not in _ALIGNMENTS:
        raise InvalidArgumentError(
            f"{op}: align must be LEFT_LEFT, LEFT_RIGHT, RIGHT_LEFT or RIGHT_RIGHT, not {align!r}"
        )
    if type(k) is int:
        return k, k, _ALIGNMENTS[align]
    ends = to_ints(op, "k", k)
    if len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise InvalidArgumentError(f"{op}: k must be one integer, or a pair with low <= high, not {ends}")
    return ends[0], ends[-1], _ALIGNMENTS[align]


def require_rank(op: str, arg: str, x: Tensor, rank: int) -> None:
    if x.dim() < rank:
        raise InvalidArgumentError(f"{op}: {arg} must have rank {rank} or more, not shape {tuple(x.shape)}")


def _stored_shape(op: str, x: Tensor, low: int, high: int) -> tuple[int, ...]:
    """Return the shape that holds a band of the matrices `x`, which must have those diagonals."""
    require_rank(op, "input", x, 2)
    *batch, rows, columns = x.shape
    for k in (low, high):
        if k and (known(k <= -rows) or known(k >= columns)):
            raise InvalidArgumentError(
                f"{op}: k = {k} is outside ({-rows}, {columns}) for input {tuple(x.shape)}"
            )
    longest = min(rows + min(high, 0), columns - max(low, 0))
    return (*batch, longest) if low == high else (*batch, high - low + 1, longest)


def _layout(band: _Band, rows: int, columns: int, longest: int) -> list[tuple[int, int, int]]:
    """Return each diagonal's k, the gap before it in its row of the store, and its length."""
    low, high, alignment = band
    layout = []
    for k in range(high, low - 1, -1):
        length = max(0, min(rows, columns - k) if k > 0 else min(rows + k, columns))
        layout.append((k, longest - length if alignment & (1 if k > 0 else 2) else 0, length))
    return layout


def _is_narrow(low: int, high: int) -> bool:
    """Whether copying the diagonals one by one beats indexing. vmap cannot always write in place."""
    return high - low < 5 and not _are_functorch_transforms_active()


def _positions(
    band: _Band, rows: int, columns: int, longest: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return where each element of the band lies in its flattened store, and in the flattened matrix."""
    starts, lengths, total = [], [], 0
    for row, (k, gap, length) in enumerate(_layout(band, rows, columns, longest)):
        corner = max(-k, 0) * columns + max(k, 0)
        # Less what the running count, added below, has reached when this diagonal begins.
        starts.append([row * longest + gap - total, corner - total * (columns + 1)])
        lengths.append(length)
        total = total + length
    first, repeats = (
        from_host(torch.tensor(v, dtype=torch.int64, device="cpu"), device) for v in (starts, lengths)
    )
    stored, placed = first.repeat_interleave(repeats, 0, output_size=total).unbind(1)
    count = torch.arange(total, device=device)
    return stored + count, placed + count * (columns + 1)


def _copied(target: Tensor, to: Tensor, source: Tensor, origin: Tensor) -> Tensor:
    """Return `target` with elements of `source`, both counted over their flattened last two axes."""
    picked = as_signed(source).flatten(-2).index_select(-1, origin)
    flat = as_signed(target).flatten(-2).scatter(-1, to.expand(picked.shape), picked)
    return as_dtype_of(flat, target).view(target.shape)


def _with_band(x: Tensor, stored: Tensor, band: _Band, own: bool) -> Tensor:
    """Return the matrices `x` with a band replaced, writing to `x` itself if it is our `own`."""
    low, high, _ = band
    if _is_narrow(low, high):
        x = x if own else x.clone()
        if low == high:
            x.diagonal(low, -2, -1).copy_(stored)
            return x
        for row, (k, gap, length) in enumerate(_layout(band, x.shape[-2], x.shape[-1], stored.shape[-1])):
            x.diagonal(k, -2, -1).copy_(stored[..., row, gap : gap + length])
        return x
    stored = stored.unsqueeze(-2) if low == high else stored
    origin, to = _positions(band, x.shape[-2], x.shape[-1], stored.shape[-1], x.device)
    return _copied(x, to, stored, origin)


def _to_padding(op: str, value: Any, like: Tensor) -> Tensor | None:
    """Return `padding_value` as a scalar, or None for zeros."""
    if type(value) is int and value == 0:
        return None
    padding = to_tensor(op, "padding_value", value, like.dtype, like.device)
    require_scalar(op, "padding_value", padding)
    return move(op, "padding_value", padding.detach(), like.device)


def _padded(like: Tensor, padding: Tensor | None, shape: Sequence[int]) -> Tensor:
    if padding is None:
        return like.new_zeros(shape)
    return padding.expand(shape).clone(memory_format=torch.contiguous_format)


def _made(stored: Tensor, padding: Tensor | None, shape: list[int], *band: Any) -> Tensor:
    checked_shape("linalg.diag", "the result", shape)
    return _with_band(_padded(stored, padding, shape), stored, band, own=True)


def _replaced(x: Tensor, stored: Tensor, *band: Any) -> Tensor:
    op = "linalg.set_diag"
    expected = _stored_shape(op, x, band[0], band[1])
    if not same_shape(stored.shape, expected):
        raise InvalidArgumentError(
            f"{op}: diagonal must have shape {expected} for input {tuple(x.shape)}, not {tuple(stored.shape)}"
        )
    return _with_band(x, stored, band, own=False)


def _extracted(x: Tensor, padding: Tensor | None, *band: Any) -> Tensor:
    stored = _padded(x, padding, _stored_shape("linalg.diag_part", x, band[0], band[1]))
    sizes = x.shape[-2], x.shape[-1], stored.shape[-1]
    if _is_narrow(band[0], band[1]):
        for row, (k, gap, length) in enumerate(_layout(band, *sizes)):
            stored[..., row, gap : gap + length] = x.diagonal(k, -2, -1)
        return stored
    to, origin = _positions(band, *sizes, x.device)
    return _copied(stored, to, x, origin)


_BAND = "int low, int high, int alignment"
_make_band = accelerate(f"make_band(Tensor stored, Tensor? padding, int[] shape, {_BAND}) -> Tensor", _made)
_set_band = accelerate(f"set_band(Tensor x, Tensor stored, {_BAND}) -> Tensor", _replaced, is_dense)
_get_band = accelerate(f"get_band(Tensor x, Tensor? padding, {_BAND}) -> Tensor", _extracted, is_dense)


@export("linalg.diag", "matrix_diag", "array_ops.matrix_diag")
def diag(
    diagonal: TensorLike,
    name: str | None = "diag",
    k: IntsLike = 0,
    num_rows: IntLike = -1,
    num_cols: IntLike = -1,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Return matrices `[..., num_rows, num_cols]` with the given diagonals, and `padding_value` elsewhere.

    `diagonal` is `[..., L]`, or `[..., high - low + 1, L]` for `k=(low, high)`. With neither size given the
    matrices are square. With one, the other is as small as it can be. Note that `name` precedes `k`.

    >>> tf.linalg.diag([1.0, 2.0], k=1, num_rows=2)
    tensor([[0., 1., 0.],
            [0., 0., 2.]])
    """
    op = "linalg.diag"
    stored, (low, high, alignment) = to_tensor(op, "diagonal", diagonal), _to_band(op, k, align)
    kept, sizes = 1 if low == high else 2, tuple(stored.shape)
    require_rank(op, "diagonal", stored, kept)
    if kept == 2 and known(sizes[-2] != high - low + 1):
        raise InvalidArgumentError(
            f"{op}: k = {low, high} needs {high - low + 1} diagonals, not shape {sizes}"
        )
    least_rows, least_columns = sizes[-1] - min(high, 0), sizes[-1] + max(low, 0)
    rows, columns = to_int(op, "num_rows", num_rows), to_int(op, "num_cols", num_cols)
    free_rows, free_columns = known(rows == -1), known(columns == -1)
    if free_rows and free_columns:
        rows = columns = max(least_rows, least_columns)
    else:
        rows, columns = least_rows if free_rows else rows, least_columns if free_columns else columns
        if known(min(rows - least_rows, columns - least_columns) != 0):
            raise InvalidArgumentError(
                f"{op}: num_rows and num_cols must be at least {least_rows} and {least_columns}, and one of "
                f"them exactly so, not {rows} and {columns}"
            )
    padding = _to_padding(op, padding_value, stored)
    return _make_band(stored, padding, [*sizes[:-kept], rows, columns], low, high, alignment)


@export("linalg.set_diag", "matrix_set_diag", "array_ops.matrix_set_diag")
def set_diag(
    input: TensorLike,
    diagonal: TensorLike,
    name: str | None = "set_diag",
    k: IntsLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Return matrices `[..., M, N]` with diagonals replaced, given as `diag_part` gives them.

    >>> tf.linalg.set_diag(torch.zeros(2, 3), [1.0, 2.0], k=1)
    tensor([[0., 1., 0.],
            [0., 0., 2.]])
    """
    op = "linalg.set_diag"
    x, stored = to_tensors(op, input=input, diagonal=diagonal)
    return _set_band(x, stored, *_to_band(op, k, align))


@export("linalg.diag_part", "array_ops.matrix_diag_part")
def diag_part(
    input: TensorLike,
    name: str | None = "diag_part",
    k: IntsLike = 0,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Return diagonals of matrices `[..., M, N]`: `[..., L]`, or `[..., high - low + 1, L]` for a range `k`.

    A range comes highest first. `align` says where the shorter diagonals lie, above and below the main one.
    Unlike `torch.diagonal`, it works on the last two axes.

    >>> tf.linalg.diag_part([[1.0, 2.0], [3.0, 4.0]], k=(-1, 1))
    tensor([[0., 2.],
            [1., 4.],
            [3., 0.]])
    """
    op = "linalg.diag_part"
    x, (low, high, alignment) = to_tensor(op, "input", input), _to_band(op, k, align)
    padding = _to_padding(op, padding_value, x)
    if low != high:
        return _get_band(x, padding, low, high, alignment)
    if low or x.dim() < 2:
        _stored_shape(op, x, low, high)
    return snapshot(x, x.diagonal(low, -2, -1))
