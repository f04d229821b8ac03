"""Which input pixels each resized pixel reads along one axis, and with what weights.

Positions are float32, in TensorFlow's order of operations, since their rounding decides between pixels.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from torchtf._core.tracing import readable

# Where the centre of pixel 0 lies, and whether the last centres of the two images meet as well.
HALF_PIXEL, CORNER, ALIGNED = "half_pixel", "corner", "aligned"

Taps = tuple[Tensor, Tensor]


def _cubic(x: Tensor, a: float) -> Tensor:
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return torch.where(x < 1, near, far) * (x < 2)


def _mitchell(x: Tensor) -> Tensor:
    near, far = (7 / 6 * x - 2) * x * x + 8 / 9, ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return torch.where(x < 1, near, far) * (x < 2)


def _lanczos(x: Tensor, lobes: int) -> Tensor:
    return torch.where(x <= 1e-3, 1, torch.sinc(x) * torch.sinc(x / lobes)) * (x <= lobes)


# Each filter's width, and its weight at a distance.
FILTERS: dict[str, tuple[int, Callable[[Tensor], Tensor]]] = {
    "triangle": (2, lambda x: torch.relu(1 - x)),
    "keyscubic": (4, lambda x: _cubic(x, -0.5)),
    "mitchellcubic": (4, _mitchell),
    "lanczos3": (6, lambda x: _lanczos(x, 3)),
    "lanczos5": (10, lambda x: _lanczos(x, 5)),
    "gaussian": (3, lambda x: torch.exp(-2 * x * x) * (x < 1.5)),
}


def _ratio(top: int, bottom: int, like: Tensor) -> Tensor:
    # Both are tensors, as CUDA would multiply by the reciprocal of a number.
    return like.new_full((), top) / like.new_full((), bottom)


def round_half_up(position: Tensor) -> Tensor:
    """Return the nearest pixel. Adding a half first could round up a position just short of it."""
    low = position.floor()
    return low + (position - low >= 0.5)


def _nearest(steps: Tensor, scale: Tensor, grid: str) -> Taps:
    position = (steps + 0.5 if grid == HALF_PIXEL else steps) * scale
    return round_half_up(position) if grid == ALIGNED else position.floor(), torch.ones_like(steps)


def _interpolated(method: str, steps: Tensor, scale: Tensor, grid: str, old: int) -> Taps:
    position = (steps + 0.5) * scale - 0.5 if grid == HALF_PIXEL else steps * scale
    low = position.floor()
    fraction = position - low
    if method == "bilinear":
        return torch.cat([low, position.ceil()], 1), torch.cat([1 - fraction, fraction], 1)
    offsets = torch.arange(-1, 3, device=steps.device)
    # TensorFlow looks its cubic weights up in a table of 1024 steps.
    distance = (offsets - (fraction * 1024).round() / 1024).abs()
    pixels = low + offsets
    if grid != HALF_PIXEL:
        return pixels, _cubic(distance, -0.75)
    weights = _cubic(distance, -0.5) * ((pixels >= 0) & (pixels < old))
    return pixels, weights / weights.sum(1, True)


def _area(steps: Tensor, scale: Tensor, count: int) -> Taps:
    start, end = steps * scale, (steps + 1) * scale
    pixels = start.floor() + torch.arange(count, device=steps.device)
    covered = torch.relu(torch.minimum(pixels + 1, end) - torch.maximum(pixels, start))
    covered = torch.where((pixels < start) & (pixels + 1 > end), scale, covered)
    return torch.minimum(pixels, end.ceil() - 1), covered / scale


def _filtered(method: str, steps: Tensor, old: int, new: int, antialias: bool) -> Taps:
    width, weight = FILTERS[method]
    scale = _ratio(new, old, steps).reciprocal()
    stretch = scale.clamp(min=1) if antialias else torch.ones_like(scale)
    centre, radius = (steps + 0.5) * scale, width / 2 * stretch
    first = (centre - radius - 0.5).ceil().clamp(0, old - 1)
    last = (centre + radius - 0.5).floor().clamp(0, old - 1)
    count = (width * torch.sym_max(old, new) + new - 1) // new if antialias else width
    pixels = first + torch.arange(torch.sym_min(count + 1, old), device=steps.device)
    weights = weight(((pixels + 0.5 - centre) * stretch.reciprocal()).abs()) * (pixels <= last)
    return torch.minimum(pixels, last), weights / weights.sum(1, True)


def _build(method: str, grid: str, antialias: bool, old: int, new: int, device: torch.device) -> Taps:
    steps = torch.arange(new, dtype=torch.float32, device=device).unsqueeze(1)
    top, bottom = (old - 1, new - 1) if grid == ALIGNED and old > 1 and new > 1 else (old, new)
    scale = _ratio(top, bottom, steps)
    if method in FILTERS:
        pixels, weights = _filtered(method, steps, old, new, antialias)
    elif method == "nearest":
        pixels, weights = _nearest(steps, scale, grid)
    elif method == "area":
        pixels, weights = _area(steps, scale, (top + bottom - 1) // bottom + 1)
    else:
        pixels, weights = _interpolated(method, steps, scale, grid, old)
    return pixels.long().clamp(0, old - 1), weights


@functools.lru_cache(maxsize=32)
def _remembered(method: str, grid: str, antialias: bool, old: int, new: int) -> Taps:
    # A later call may need a gradient, and autograd cannot save a tensor made in inference mode.
    with torch.inference_mode(False):
        return _build(method, grid, antialias, old, new, torch.device("cpu"))


# Tensors hash by identity, and those of `taps` are remembered.
@functools.lru_cache(maxsize=16)
def inverted(pixels: Tensor, weights: Tensor | None, old: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the taps `[old, taps]` that carry a gradient back, and the pixels that nothing reads."""
    weights = torch.ones_like(pixels, dtype=torch.float32) if weights is None else weights
    order = pixels.flatten().argsort(stable=True)
    counts = torch.bincount(pixels.flatten(), minlength=old).unsqueeze(1)
    steps = torch.arange(int(counts.max()), device=pixels.device)
    taken = order[(counts.cumsum(0) - counts + steps.minimum(counts - 1)).clamp(min=0)]
    return (
        taken // pixels.shape[1],
        weights.flatten()[taken] * (steps < counts),
        (counts == 0).nonzero()[:, 0],
    )


def taps(x: Tensor, axis: int, new: int, method: str, grid: str, antialias: bool) -> Taps:
    """Return pixels and weights, both `[new, taps]`, that resize an axis of `x`. Do not write to them.

    A tap without weight repeats a pixel that has some, so that a NaN spreads no further than it must.
    """
    old = x.shape[axis]
    # A dispatch mode could make fake tensors, which must not be kept.
    if readable(x) and not torch._C._len_torch_dispatch_stack() and old + new <= 2**14:
        return _remembered(method, grid, antialias, old, new)
    return _build(method, grid, antialias, old, new, x.device)
