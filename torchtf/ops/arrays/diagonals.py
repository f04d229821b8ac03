"""Diagonals and bands of batches of matrices.

`k` is one diagonal (positive above the main one) or a range `(low, high)`. A range is stored as
`[..., high - low + 1, L]`, highest first, where L is the longest diagonal's length. `align` says at which
end the shorter ones lie: its first word for those above the main diagonal, its second for those below.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active

from torchtf._core.convert import TensorLike, snapshot, to_tensor, to_tensors
from torchtf._core.devices import from_host, move
from torchtf._core.dtypes import as_dtype_of, as_signed
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, IntsLike, checked_shape, same_shape, to_int, to_ints
from torchtf._core.tracing import known

_ALIGNMENTS = ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")


class _Band(NamedTuple):
    low: int
    high: int
    align: str


_MAIN = _Band(0, 0, _ALIGNMENTS[0])


def _to_band(op: str, k: Any, align: str) -> _Band:
    if type(k) is int and k == 0 and align in _ALIGNMENTS:
        return _MAIN
    ends = to_ints(op, "k", k)
    if len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise InvalidArgumentError(f"{op}: k must be one integer, or a pair with low <= high, not {ends}")
    if align not in _ALIGNMENTS:
        raise InvalidArgumentError(f"{op}: align must be one of {', '.join(_ALIGNMENTS)}, not {align!r}")
    return _Band(ends[0], ends[-1], align)


def require_rank(op: str, arg: str, x: Tensor, rank: int) -> None:
    if x.dim() < rank:
        raise InvalidArgumentError(f"{op}: {arg} must have rank {rank} or more, not shape {tuple(x.shape)}")


def _stored_shape(op: str, x: Tensor, band: _Band) -> tuple[int, ...]:
    """Return the shape that holds a band of the matrices `x`, which must have those diagonals."""
    require_rank(op, "input", x, 2)
    *batch, rows, columns = x.shape
    if band is _MAIN:
        return (*batch, min(rows, columns))
    for k in (band.low, band.high):
        if k and (known(k <= -rows) or known(k >= columns)):
            raise InvalidArgumentError(
                f"{op}: k = {k} is outside ({-rows}, {columns}) for input {tuple(x.shape)}"
            )
    longest = min(rows + min(band.high, 0), columns - max(band.low, 0))
    return (*batch, longest) if band.low == band.high else (*batch, band.high - band.low + 1, longest)


def _layout(band: _Band, rows: int, columns: int, longest: int) -> list[tuple[int, int, int]]:
    """Return each diagonal's k, the gap before it in its row of the store, and its length."""
    above, below = band.align.startswith("RIGHT"), band.align.endswith("RIGHT")
    layout = []
    for k in range(band.high, band.low - 1, -1):
        length = max(0, min(rows, columns - k) if k > 0 else min(rows + k, columns))
        layout.append((k, longest - length if (above if k > 0 else below) else 0, length))
    return layout


def _is_narrow(band: _Band) -> bool:
    """Whether copying the diagonals one by one beats indexing. vmap cannot always write in place."""
    return band.high - band.low < 5 and not _are_functorch_transforms_active()


def _positions(
    band: _Band, rows: int, columns: int, longest: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return where each element of the band lies in its flattened store, and in the flattened matrix."""
    starts, lengths, total = [], [], 0
    for k, gap, length in _layout(band, rows, columns, longest):
        corner = max(-k, 0) * columns + max(k, 0)
        # Less what the running count, added below, has reached when this diagonal begins.
        starts.append([(band.high - k) * longest + gap - total, corner - total * (columns + 1)])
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
    if _is_narrow(band):
        x = x if own else x.clone()
        if band.low == band.high:
            x.diagonal(band.low, -2, -1).copy_(stored)
            return x
        for row, (k, gap, length) in enumerate(_layout(band, x.shape[-2], x.shape[-1], stored.shape[-1])):
            x.diagonal(k, -2, -1).copy_(stored[..., row, gap : gap + length])
        return x
    stored = stored.unsqueeze(-2) if band.low == band.high else stored
    origin, to = _positions(band, x.shape[-2], x.shape[-1], stored.shape[-1], x.device)
    return _copied(x, to, stored, origin)


def _padding(op: str, value: Any, like: Tensor, shape: Any) -> Tensor:
    if type(value) is int and value == 0:
        return like.new_zeros(shape)
    padding = to_tensor(op, "padding_value", value, like.dtype, like.device)
    if padding.dim():
        raise InvalidArgumentError(
            f"{op}: padding_value must be a scalar, not of shape {tuple(padding.shape)}"
        )
    padding = move(op, "padding_value", padding.detach(), like.device)
    return padding.expand(shape).clone(memory_format=torch.contiguous_format)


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
    stored, band = to_tensor(op, "diagonal", diagonal), _to_band(op, k, align)
    kept = 1 if band.low == band.high else 2
    require_rank(op, "diagonal", stored, kept)
    if kept == 2 and known(stored.shape[-2] != band.high - band.low + 1):
        raise InvalidArgumentError(
            f"{op}: k = {band[:2]} needs {band.high - band.low + 1} diagonals, "
            f"not shape {tuple(stored.shape)}"
        )
    least_rows, least_columns = stored.shape[-1] - min(band.high, 0), stored.shape[-1] + max(band.low, 0)
    rows, columns = to_int(op, "num_rows", num_rows), to_int(op, "num_cols", num_cols)
    free_rows, free_columns = known(rows == -1), known(columns == -1)
    if free_rows and free_columns:
        rows = columns = max(least_rows, least_columns)
    else:
        rows, columns = least_rows if free_rows else rows, least_columns if free_columns else columns
    if known(torch.sym_min(rows - least_rows, columns - least_columns) != 0):
        raise InvalidArgumentError(
            f"{op}: num_rows and num_cols must be at least {least_rows} and {least_columns}, and one of them "
            f"exactly so, not {rows} and {columns}"
        )
    shape = checked_shape(op, "the result", [*stored.shape[:-kept], rows, columns])
    return _with_band(_padding(op, padding_value, stored, shape), stored, band, own=True)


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
    band = _to_band(op, k, align)
    expected = _stored_shape(op, x, band)
    if not same_shape(stored.shape, expected):
        raise InvalidArgumentError(
            f"{op}: diagonal must have shape {expected} for input {tuple(x.shape)}, not {tuple(stored.shape)}"
        )
    return _with_band(x, stored, band, own=False)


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
    x, band = to_tensor(op, "input", input), _to_band(op, k, align)
    shape = _stored_shape(op, x, band)
    if band.low == band.high:
        if type(padding_value) is not int:
            _padding(op, padding_value, x, ())
        return snapshot(x, x.diagonal(band.low, -2, -1))
    stored = _padding(op, padding_value, x, shape)
    if _is_narrow(band):
        for row, (k, gap, length) in enumerate(_layout(band, x.shape[-2], x.shape[-1], shape[-1])):
            stored[..., row, gap : gap + length] = x.diagonal(k, -2, -1)
        return stored
    to, origin = _positions(band, x.shape[-2], x.shape[-1], shape[-1], x.device)
    return _copied(stored, to, x, origin)
