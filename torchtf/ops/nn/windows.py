"""Where a sliding window goes: TensorFlow's data formats, strides and padding, in torch's terms."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import torch.nn.functional as F
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.errors import ArgumentTypeError, InvalidArgumentError, UnimplementedError
from torchtf._core.shapes import to_ints, to_pairs
from torchtf._core.tracing import known
from torchtf.ops.math.operands import differentiated

Padding: TypeAlias = str | Sequence[Sequence[int]]

_CHANNELS_FIRST = {
    1: {None: False, "NWC": False, "NCW": True, "NHWC": False, "NCHW": True},
    2: {None: False, "NHWC": False, "NCHW": True},
    3: {None: False, "NDHWC": False, "NCDHW": True},
}


class Windows(NamedTuple):
    """One entry for each spatial axis of `to_planes(x)`."""

    size: list[int]
    stride: list[int]
    dilation: list[int]
    before: list[int]
    after: list[int]
    count: list[int]  # type: ignore[assignment]

    def covered(self) -> list[int]:
        """Return the distance from the start of the first window to the end of the last."""
        axes = zip(self.size, self.stride, self.dilation, self.count, strict=True)
        return [(count - 1) * step + (size - 1) * gap + 1 for size, step, gap, count in axes]

    def flat(self) -> list[int]:
        """Return the six lists as one, for a kernel."""
        return [*self.size, *self.stride, *self.dilation, *self.before, *self.after, *self.count]


def unflattened(geometry: list[int]) -> Windows:
    """Undo `Windows.flat`."""
    n = len(geometry) // 6
    return Windows(*[geometry[start : start + n] for start in range(0, 6 * n, n)])


def channels_first(op: str, data_format: str | None, n: int) -> bool:
    """Whether `data_format`, for `n` spatial axes, has the channels before them."""
    formats = _CHANNELS_FIRST[n]
    if data_format not in formats:
        names = ", ".join([name for name in formats if name])
        raise InvalidArgumentError(f"{op}: data_format must be one of {names}, not {data_format!r}")
    return formats[data_format]


def require_rank(op: str, arg: str, shape: Sequence[int], rank: int) -> None:
    """Refuse a shape of another rank."""
    if len(shape) != rank:
        raise InvalidArgumentError(f"{op}: {arg} must have rank {rank}, but has shape {tuple(shape)}")


def spatial_rank(op: str, arg: str, rank: int) -> int:
    """Return the number of spatial axes among `rank`, two of which are not spatial."""
    if not 3 <= rank <= 5:
        raise ValueError(f"{op}: {arg} must describe 3, 4 or 5 axes, not {rank}")
    return rank - 2


def fixed(sizes: Sequence[int]) -> list[int]:
    """Return sizes as constants. With a symbolic window or stride, compiling can take minutes."""
    return [operator.index(size) for size in sizes]


def per_axis(
    op: str, arg: str, value: Any, n: int, first: bool, error: type[Exception] = UnimplementedError
) -> list[int]:
    """Return `n` positive ints from 1, `n` or `n + 2`. `error` is for a batch or channel entry but 1."""
    if value is None:
        return [1] * n
    values = fixed(to_ints(op, arg, value))
    for each in values:
        if each < 1:
            raise InvalidArgumentError(f"{op}: {arg} must be positive, not {values}")
    if len(values) == n + 2:
        if values[0] != 1 or values[1 if first else -1] != 1:
            raise error(f"{op}: {arg} must be 1 along the batch and the channels, not {values}")
        return values[2:] if first else values[1:-1]
    if len(values) == n:
        return values
    if len(values) != 1:
        raise InvalidArgumentError(f"{op}: {arg} must have 1, {n} or {n + 2} entries, not {values}")
    return values * n


def require_named_padding(op: str, padding: Any) -> None:
    """Refuse explicit padding, for an op that has none."""
    if padding not in ("SAME", "VALID"):
        raise ArgumentTypeError(f"{op}: padding must be 'SAME' or 'VALID', not {padding!r}")


def explicit_padding(op: str, padding: Any, n: int, first: bool) -> list[list[int]] | None:
    """Return a pair for each spatial axis, or None for `SAME` and `VALID`."""
    if padding == "SAME" or padding == "VALID":
        return None
    if not isinstance(padding, (list, tuple)) or len(padding) != n + 2:
        raise ArgumentTypeError(f"{op}: padding must be 'SAME', 'VALID' or {n + 2} pairs, not {padding!r}")
    pairs = to_pairs(op, "padding", padding, n + 2)
    if min([min(pair) for pair in pairs]) < 0:
        raise ArgumentTypeError(f"{op}: padding must not be negative, but is {padding}")
    if pairs[0] != [0, 0] or pairs[1 if first else -1] != [0, 0]:
        raise ArgumentTypeError(f"{op}: padding must be 0 along the batch and the channels, not {padding}")
    return pairs[2:] if first else pairs[1:-1]


def place_windows(
    op: str,
    shape: Sequence[int],
    size: list[int],
    stride: list[int],
    dilation: list[int],
    padding: Any,
    first: bool,
) -> Windows:
    """Lay windows over an input of `shape`. `SAME` puts the odd element of its padding at the end."""
    n = len(size)
    pairs = explicit_padding(op, padding, n, first)
    before, after, count = [], [], []
    for axis in range(n):
        length, step = shape[axis + (2 if first else 1)], stride[axis]
        span = (size[axis] - 1) * dilation[axis] + 1
        if padding == "SAME":
            windows = (length + step - 1) // step
            total = max((windows - 1) * step + span - length, 0)
            low, high = total // 2, total - total // 2
        else:
            low, high = pairs[axis] if pairs else (0, 0)
            room = length + low + high - span + step
            # TensorFlow divides towards zero, so a window that is a little too large gives an empty result.
            if known(room <= -step):
                raise InvalidArgumentError(
                    f"{op}: a window that spans {span} does not fit an input of shape {tuple(shape)}"
                )
            windows = 0 if known(room < 0) else room // step
        before.append(low)
        after.append(high)
        count.append(windows)
    if n == 1:
        return Windows([1, *size], [1, *stride], [1, *dilation], [0, *before], [0, *after], [1, *count])
    return Windows(size, stride, dilation, before, after, count)


def is_empty(sizes: Sequence[int]) -> bool:
    """Whether a size is known to be 0."""
    return any(known(size == 0) for size in sizes) if is_compiling() else 0 in sizes


def result_shape(batch: int, channels: int, windows: Windows, n: int, first: bool) -> list[int]:
    """Return the shape that has one pixel for each window over `n` spatial axes."""
    return [batch, channels, *windows.count[-n:]] if first else [batch, *windows.count[-n:], channels]


def zeros_from(shape: Sequence[int], *inputs: Tensor) -> Tensor:
    """Return the zeros that an empty operand or result stands for, through which gradients still pass."""
    zeros = inputs[0].new_zeros(shape)
    for each in inputs:
        if each.is_floating_point() and differentiated(each):
            zeros = zeros + each[:0].sum(dtype=zeros.dtype)
    return zeros


def to_planes(x: Tensor, first: bool) -> Tensor:
    """View `x` as `[batch, channels, ...]`. One spatial axis becomes two, as torch's 1-d ops copy."""
    if x.dim() == 3:
        x = x.unsqueeze(2 if first else 1)
    return x if first else x.movedim(-1, 1)


def from_planes(y: Tensor, n: int, first: bool) -> Tensor:
    """Undo `to_planes` on a result with `n` spatial axes."""
    if n == 1:
        y = y.squeeze(2)
    return y if first else y.movedim(1, -1)


def pad_planes(x: Tensor, before: list[int], after: list[int], value: float = 0) -> Tensor:
    """Pad the spatial axes, keeping the order of the axes in memory."""
    if not any(before) and not any(after):
        return x
    sizes = [size for pair in zip(before[::-1], after[::-1], strict=True) for size in pair]
    return F.pad(x, sizes, value=value)


def crop_planes(y: Tensor, start: list[int], size: Sequence[int]) -> Tensor:
    """Return a view of a box within the spatial axes."""
    for axis, (offset, length) in enumerate(zip(start, size, strict=True), 2):
        if not known(y.shape[axis] == length):
            y = y.narrow(axis, offset, length)
    return y


def unfold_planes(x: Tensor, windows: Windows, fill: float = 0) -> Tensor:
    """Return every window, as `[batch, channels, *count, *size]`: a view, but for the padding."""
    x = pad_planes(x, windows.before, windows.after, fill)
    for axis, (size, step, gap) in enumerate(zip(*windows[:3], strict=True), 2):
        x = x.unfold(axis, (size - 1) * gap + 1, step)
        if gap > 1:
            x = x[..., ::gap]
    return x


def require_unstrided(op: str, stride: list[int], dilation: list[int]) -> None:
    """Refuse strides together with dilations, for an op that takes only one of them."""
    if max(dilation) > 1 and max(stride) > 1:
        raise ValueError(f"{op}: strides must be 1 with dilations {dilation}, not {stride}")
