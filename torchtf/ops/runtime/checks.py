"""What the assertions share: testing a condition, and saying why it failed."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active
from torch._subclasses import FakeTensor
from torch.compiler import is_compiling

from torchtf._core.convert import to_tensor
from torchtf._core.dtypes import ALL, INEXACT, INTEGER, REAL, dtype_name
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.shapes import broadcast_shape, to_int
from torchtf.ops.math.comparisons import RELATIONS
from torchtf.ops.math.operands import pair
from torchtf.ops.math.reductions import reduce_all
from torchtf.ops.runtime.printing import as_text


def _prefix(op: str, message: Any) -> str:
    return f"{op}: " if message is None else f"{op}: {message}: "


def _plain(x: Tensor) -> Tensor:
    return torch.func.debug_unwrap(x) if _are_functorch_transforms_active() else x


def _shown(item: Any, summarize: int | None) -> str:
    if not isinstance(item, Tensor):
        return str(item)
    return as_text(_plain(item).detach().cpu(), 3 if summarize is None else summarize)


def verify(
    op: str, holds: Tensor, claim: str, message: Any, data: Sequence[Any], summarize: int | None
) -> None:
    """Raise unless all of `holds` is true. The host does the test: a device's own assert would be fatal."""
    if holds.is_meta:
        return
    if is_compiling():
        text = _prefix(op, message if isinstance(message, str) else None) + claim
        torch._assert_async(holds.all().cpu(), text)
    elif not isinstance(holds := _plain(holds), FakeTensor) and not (
        reduce_all(holds) if holds.dim() else holds
    ):
        details = " ".join(_shown(item, summarize) for item in data)
        where = f", first at {holds.logical_not().nonzero()[0].tolist()}" if holds.dim() else ""
        raise InvalidArgumentError(f"{_prefix(op, message)}{claim}{where}. {details}".rstrip())


def compare(op: str, x: Any, relation: str, y: Any, data: Any, summarize: int | None, message: Any) -> None:
    """Raise unless `x relation y` holds for each pair of elements."""
    equality = relation in ("==", "!=")
    if equality and isinstance(x, (str, bytes)) and isinstance(y, (str, bytes)):
        holds = torch.tensor((x == y) == (relation == "=="), device="cpu")
    else:
        x, y = pair(op, x, y, ALL if equality else REAL)
        if x.dim() and y.dim():
            broadcast_shape(op, x=x.shape, y=y.shape)
        holds = RELATIONS[relation](x, y)
    data = ["x:", x, "y:", y] if data is None else data
    verify(op, holds, f"x {relation} y does not hold", message, data, summarize)


def compare_with_zero(op: str, x: Any, relation: str, data: Any, summarize: int | None, message: Any) -> None:
    """Raise unless `x relation 0` holds for each element."""
    x, zero = pair(op, to_tensor(op, "x", x), False, REAL)
    holds = RELATIONS[relation](x, zero)
    verify(
        op, holds, f"x {relation} 0 does not hold", message, ["x:", x] if data is None else data, summarize
    )


def near(
    op: str, x: Any, y: Any, rtol: Any, atol: Any, data: Any, summarize: int | None, message: Any
) -> None:
    """Raise unless `|x - y| < atol + rtol * |y|`. Both tolerances default to ten epsilons."""
    x, y = pair(op, x, y, INEXACT)
    broadcast_shape(op, x=x.shape, y=y.shape)
    size = y.detach().abs()
    default = 10 * torch.finfo(size.dtype).eps
    rtol = default if rtol is None else pair(op, size, rtol, INEXACT, ("y", "rtol"))[1]
    atol = default if atol is None else pair(op, size, atol, INEXACT, ("y", "atol"))[1]
    holds = RELATIONS["<"]((x.detach() - y.detach()).abs(), atol + rtol * size)
    data = ["x:", x, "y:", y, "rtol:", rtol, "atol:", atol] if data is None else data
    verify(op, holds, "|x - y| < atol + rtol * |y| does not hold", message, data, summarize)


def rank_in(op: str, x: Any, ranks: Any, message: Any, at_least: bool = False) -> None:
    """Raise ValueError unless the rank of `x` is one of `ranks`, or with `at_least`, no lower than one."""
    shape = to_tensor(op, "x", x).shape
    wanted = [to_int(op, "rank", rank) for rank in ranks]
    if not any(len(shape) >= rank if at_least else len(shape) == rank for rank in wanted):
        expected = " or ".join([*map(str, wanted), *["more"] * at_least])
        raise ValueError(f"{_prefix(op, message)}x must have rank {expected}, but has shape {tuple(shape)}")


def integer(op: str, x: Any, message: Any) -> None:
    """Raise TypeError unless `x` has an integer dtype."""
    dtype = to_tensor(op, "x", x).dtype
    if dtype not in INTEGER:
        raise TypeError(f"{_prefix(op, message)}x must have an integer dtype, not {dtype_name(dtype)}")
