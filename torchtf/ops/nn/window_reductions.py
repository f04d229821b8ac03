"""The maximum and the mean of each window. Padding takes no part in either."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtf._core.dtypes import HALF
from torchtf.ops.nn.windows import Windows, crop_planes, pad_planes, unfold_planes


def _even_padding(windows: Windows) -> tuple[list[int], list[int], bool]:
    """Return the even padding, the windows to skip and the `ceil_mode` that stand for `SAME`, with no copy.

    With a stride, rounding the count up adds the window that overhangs. Without, the start is padded as
    much as the end, and the first window is dropped.
    """
    if windows.before == windows.after:
        return windows.before, [0] * len(windows.size), False
    axes = list(zip(windows.stride, windows.before, windows.after, strict=True))
    skip = [after - before if step == 1 else 0 for step, before, after in axes]
    return [before + extra for before, extra in zip(windows.before, skip, strict=True)], skip, True


def _window_axes(windows: Windows) -> list[int]:
    return list(range(-len(windows.size), 0))


def window_maxima(x: Tensor, windows: Windows, explicit: bool) -> Tensor:
    """Return the maxima over planes. `explicit` says that the padding is neither `SAME` nor `VALID`."""
    if not x.is_floating_point():
        # torch pools integers on some devices and sizes only.
        wide = x.int() if x.dtype is torch.uint16 else x
        lowest = torch.iinfo(wide.dtype).min
        return unfold_planes(wide, windows, lowest).amax(_window_axes(windows)).to(x.dtype)
    pool = torch.max_pool2d if x.dim() == 4 else torch.max_pool3d
    if explicit:
        return pool(pad_planes(x, windows.before, windows.after, -math.inf), windows.size, windows.stride)
    pad, skip, ceil = _even_padding(windows)
    y = pool(x, windows.size, windows.stride, pad, windows.dilation, ceil)
    return crop_planes(y, skip, windows.count) if ceil else y


def window_means(x: Tensor, windows: Windows) -> Tensor:
    """Return the means over planes, with `SAME` or `VALID` padding."""
    volume = x.dim() == 5
    if volume and x.dtype in HALF:
        return window_means(x.float(), windows).to(x.dtype)
    # torch has no dilated mean, and none over a volume that is smaller than the window.
    if max(windows.dilation) > 1 or (volume and any(x.shape[2 + i] < windows.size[i] for i in range(3))):
        axes = _window_axes(windows)
        counts = unfold_planes(x.new_ones([1, 1, *x.shape[2:]]), windows).sum(axes)
        return unfold_planes(x, windows).sum(axes) / counts
    pad, skip, ceil = _even_padding(windows)
    y = (F.avg_pool3d if volume else F.avg_pool2d)(x, windows.size, windows.stride, pad, ceil, False)
    return crop_planes(y, skip, windows.count) if ceil else y
