"""Index operands. One out of range raises on the CPU, and is clamped and masked on other devices."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import to_tensor
from torchtf._core.devices import from_host, same_device
from torchtf._core.dtypes import INDEX, require_dtype
from torchtf._core.errors import InvalidArgumentError, NotFoundError
from torchtf._core.tracing import exporting, readable
from torchtf._native import define

_NARROW = frozenset({torch.int16})


def to_indices(op: str, arg: str, value: Any, data: Tensor) -> tuple[Tensor, Tensor]:
    """Return int32 or int64 indices and `data`, on one device."""
    indices = value if isinstance(value, Tensor) else to_tensor(op, arg, value, device=data.device)
    if indices.dtype not in INDEX:
        if isinstance(value, Tensor) or indices.numel():
            require_dtype(op, arg, indices.dtype, INDEX | _NARROW)
        indices = indices.int()
    if not (indices.is_cpu and data.is_cpu):
        indices, data = same_device(op, **{arg: indices, "the data": data})
    return indices, data


def _bounds(indices: Tensor, limits: Sequence[int]) -> Tensor | int:
    if len(limits) == 1:
        return limits[0]
    return from_host(torch.tensor(limits, dtype=torch.int64, device="cpu"), indices.device)


def require_inside(indices: Tensor, limits: Sequence[int], label: str, context: str) -> Tensor:
    """Raise unless readable `indices` lie in `[0, limits)`: one limit, or one for each of the last axis."""
    if not indices.numel():
        return indices
    least, most = torch.aminmax(indices)
    low = least.item()
    if low >= 0 and most.item() < min(limits):
        return indices
    outside = indices.long() >= _bounds(indices, limits)
    if low < 0 or outside.any():
        where = (outside | (indices < 0)).nonzero()[0].tolist()
        limit = limits[where[-1] if len(limits) > 1 else 0]
        culprit = f"{label}{where or ''} = {indices[tuple(where)].item()}"
        raise InvalidArgumentError(f"{culprit} is outside [0, {limit}) {context}".rstrip()) from None
    return indices


# Opaque, because compiled code wraps a negative index, and aborts the process on a large one.
define(
    "require_inside(Tensor indices, SymInt[] limits, str label, str context) -> Tensor",
    require_inside,
    fake=lambda indices, *_: indices,
)
_opaque_check = torch.ops.torchtf.require_inside.default
torch.library.register_vmap(
    _opaque_check, lambda info, dims, indices, *rest: (_opaque_check(indices.movedim(dims[0], 0), *rest), 0)
)


def bounded(
    indices: Tensor, limits: Sequence[int], label: str, context: str = "", ignore: bool = False
) -> tuple[Tensor, Tensor | None]:
    """Return indices that are safe to use, and which of them were in range (None if all).

    On the CPU a bad index raises, also when compiled, unless `ignore` is set. Elsewhere it becomes 0,
    since reading it would wait for the device and using it would trip a device-side assert.
    """
    checked = indices.is_cpu and not ignore
    if checked and readable(indices):
        return require_inside(indices, limits, label, context), None
    if checked and not (exporting() or torch.jit.is_tracing()):
        return _opaque_check(indices, list(limits), label, context), None
    inside = (indices >= 0) & (indices.long() < _bounds(indices, limits))
    if checked and torch.jit.is_tracing():
        # A trace drops an assertion, but keeps this lookup, which fails if any index is outside.
        return indices[None].index_select(0, (~inside.all()).long())[0], None
    if checked:
        # An exported graph should hold none but torch's own ops.
        torch._assert_async(inside.all(), f"{label} holds an index that is out of range")
    return indices * inside, None if checked else inside


def flat_rows(
    indices: Tensor, sizes: Sequence[int], label: str, context: str, ignore: bool
) -> tuple[Tensor, Tensor | None]:
    """Turn coordinates `[..., len(sizes)]` into int64 C-order positions `[...]`, as `bounded` does."""
    if not sizes:
        return indices.new_zeros(indices.shape[:-1], dtype=torch.int64), None
    indices, inside = bounded(indices, sizes, label, context, ignore)
    columns = indices.unbind(-1)
    rows = columns[0].long()
    for axis in range(1, len(sizes)):
        rows = torch.add(columns[axis], rows, alpha=sizes[axis])
    return rows, None if inside is None else inside.all(-1)


def ignores_bad_indices(op: str, policy: str) -> bool:
    """Whether a `bad_indices_policy` asks for what other devices do by default."""
    if policy not in ("", "DEFAULT", "ERROR", "IGNORE", None):
        raise NotFoundError(
            f"{op}: bad_indices_policy must be '', 'DEFAULT', 'ERROR' or 'IGNORE', not {policy!r}"
        )
    return policy == "IGNORE"
