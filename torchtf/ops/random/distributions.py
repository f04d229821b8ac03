"""The distributions, shared by the stateful and the stateless ops."""

import math
import operator
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import to_tensor
from torchtf._core.devices import DeviceLike, common_device, move
from torchtf._core.dtypes import FLOATING, HALF, INDEX, SIGNED_TWIN, dtype_name, require_dtype, to_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.shapes import broadcast_shape, checked_shape, to_int, to_shape
from torchtf._core.tracing import known, readable
from torchtf._native import accelerate
from torchtf.ops.random.seeding import Key, draw

# torch cannot trace the gradient of its gamma sampler with symbolic sizes, nor in 2.10 the sampler.
_SYMBOLIC_GAMMA = torch._C._dispatch_has_kernel_for_dispatch_key("aten::_standard_gamma", "Meta")
_INT64 = torch.iinfo(torch.int64)
_MASS_WITHIN_TWO_SIGMA = math.erf(math.sqrt(2))


def _shape(op: str, shape: Any) -> list[int]:
    if not isinstance(shape, (list, tuple)):
        shape = to_tensor(op, "shape", shape, device="cpu")
        if shape.dim() != 1:
            raise InvalidArgumentError(f"{op}: shape must be a vector, not of shape {tuple(shape.shape)}")
    return to_shape(op, "shape", shape)


def _parameters(
    op: str, dtype: torch.dtype, device: DeviceLike, **values: Any
) -> tuple[list[Tensor], torch.device]:
    """Convert a distribution's parameters. Host tensors, such as sizes, leave the device to the default."""
    tensors = {arg: to_tensor(op, arg, x, dtype, "cpu") for arg, x in values.items()}
    if device is None:
        device = common_device([x for x in tensors.values() if x.requires_grad or not x.is_cpu])
    target = torch.empty(0, device=device).device
    return [move(op, arg, x, target) for arg, x in tensors.items()], target


def _plain(*values: Any) -> bool:
    return all([type(value) in (int, float) for value in values])  # noqa: C419


def _rescale(x: Tensor, scale: float, shift: float) -> Tensor:
    x = x if scale == 1 else x.mul_(scale)
    return x if shift == 0 else x.add_(shift)


def uniform(op: str, key: Key, shape: Any, low: Any, high: Any, dtype: Any, device: DeviceLike) -> Tensor:
    """Draw from `[low, high)`. A float's `high` defaults to 1."""
    dtype = to_dtype(op, "dtype", dtype)
    if dtype not in FLOATING:
        require_dtype(op, "dtype", dtype, FLOATING | INDEX, ValueError)
        return _integers(op, key, shape, low, high, dtype, device)
    high = 1 if high is None else high
    if _plain(low, high):
        return _rescale(draw(key, "uniform", _shape(op, shape), dtype, device), high - low, low)
    (low, high), device = _parameters(op, dtype, device, minval=low, maxval=high)
    sizes = _shape(op, shape)
    broadcast_shape(op, shape=sizes, minval=low.shape, maxval=high.shape)
    return torch.addcmul(low, draw(key, "uniform", sizes, dtype, device), high - low)


def _integers(
    op: str, key: Key, shape: Any, low: Any, high: Any, dtype: torch.dtype, device: DeviceLike
) -> Tensor:
    if high is None:
        raise ValueError(f"{op}: maxval must be given for dtype {dtype_name(dtype)}")
    if (
        type(low) is int
        and type(high) is int
        and torch.iinfo(dtype).min <= low < high <= torch.iinfo(dtype).max
    ):
        return draw(key, "integer", _shape(op, shape), dtype, device, (low, high))
    (low, high), device = _parameters(op, dtype, device, minval=low, maxval=high)
    sizes = _shape(op, shape)
    if low.dim() or high.dim():
        raise InvalidArgumentError(
            f"{op}: integer minval and maxval must be scalars, not of shapes "
            f"{tuple(low.shape)} and {tuple(high.shape)}"
        )
    if readable(low) and readable(high) and all(sizes):
        if low >= high:
            raise InvalidArgumentError(f"{op}: minval = {int(low)} must be below maxval = {int(high)}")
        return draw(key, "integer", sizes, dtype, device, (int(low), int(high)))
    bits = draw(key, "integer", sizes, torch.int64, device, (_INT64.min, _INT64.max))
    span = torch.maximum(low, high).long() - low
    # A span of 2^63 or more has wrapped to a negative number, and compares as an unsigned one.
    wide = torch.where((bits >= 0) | (bits < span), bits, bits - span)
    return (low + torch.where(span < 0, wide, bits % span.clamp(min=1))).to(dtype)


def full_range(op: str, key: Key, shape: Any, dtype: torch.dtype, device: DeviceLike) -> Tensor:
    """Draw from all the values of an integer type of 32 or 64 bits."""
    signed = SIGNED_TWIN.get(dtype, dtype)
    limits = torch.iinfo(signed)
    bounds = (limits.min, min(limits.max + 1, _INT64.max))
    return draw(key, "integer", _shape(op, shape), signed, device, bounds).view(dtype)


def _standard_normal(key: Key, sizes: list[int], dtype: torch.dtype, device: DeviceLike, cut: bool) -> Tensor:
    if not cut:
        return draw(key, "normal", sizes, dtype, device)
    x = draw(key, "uniform", sizes, torch.float32 if dtype in HALF else dtype, device)
    x = _rescale(x, 2 * _MASS_WITHIN_TWO_SIGMA, -_MASS_WITHIN_TWO_SIGMA).erfinv_().mul_(math.sqrt(2))
    return x.clamp_min_(-2).clamp_max_(2).to(dtype)


def normal(
    op: str, key: Key, shape: Any, mean: Any, stddev: Any, dtype: Any, device: DeviceLike, cut: bool = False
) -> Tensor:
    """Draw from a normal distribution, if `cut` then within two deviations of the mean."""
    dtype = to_dtype(op, "dtype", dtype)
    if dtype in FLOATING and _plain(mean, stddev):
        return _rescale(_standard_normal(key, _shape(op, shape), dtype, device, cut), stddev, mean)
    (mean, stddev), device = _parameters(op, dtype, device, mean=mean, stddev=stddev)
    require_dtype(op, "dtype", dtype, FLOATING)
    sizes = _shape(op, shape)
    broadcast_shape(op, shape=sizes, mean=mean.shape, stddev=stddev.shape)
    return torch.addcmul(mean, _standard_normal(key, sizes, dtype, device, cut), stddev)


def gamma(op: str, key: Key, shape: Any, alpha: Any, beta: Any, dtype: Any, device: DeviceLike) -> Tensor:
    """Draw `shape` samples from each gamma distribution of shape `alpha` and rate `beta`."""
    dtype = to_dtype(op, "dtype", dtype)
    (alpha, beta), device = _parameters(op, dtype, device, alpha=alpha, beta=1 if beta is None else beta)
    require_dtype(op, "dtype", dtype, FLOATING)
    sizes = _shape(op, shape) + broadcast_shape(op, alpha=alpha.shape, beta=beta.shape)
    if is_compiling() and (alpha.requires_grad or not _SYMBOLIC_GAMMA):
        sizes = [operator.index(size) for size in sizes]
    alpha = alpha.float() if dtype in HALF else alpha
    # torch's sampler gives a number for some negative alphas.
    alpha = torch.where(alpha < 0, math.nan, alpha).expand(checked_shape(op, "shape", sizes))
    if isinstance(key, Tensor) and alpha.requires_grad:
        fixed = alpha.detach()
        x = draw(key, "gamma", sizes, alpha.dtype, device, alpha=fixed)
        x = x + (alpha - fixed) * torch._standard_gamma_grad(fixed, x)
    else:
        x = draw(key, "gamma", sizes, alpha.dtype, device, alpha=alpha)
    x = torch.where(alpha.isnan(), math.nan, x)
    return (x / beta).to(dtype).clamp(min=torch.finfo(dtype).tiny)


def _inverse_distribution(logits: Tensor, points: Tensor) -> Tensor:
    logits = logits.nan_to_num(-math.inf, -math.inf, -math.inf)
    weights = logits.softmax(1, dtype=torch.float32 if logits.dtype in HALF else None)
    # In float32 a rare class after a common one would add nothing to the total.
    totals = weights.cumsum(1, dtype=torch.float64).contiguous()
    return torch.searchsorted(totals, points * totals[:, -1:], right=True)


# Beyond this size torch's vectorised softmax and its threads win.
_classes = accelerate(
    "categorical(Tensor logits, Tensor points) -> Tensor",
    _inverse_distribution,
    lambda logits, points: logits.dtype not in HALF and logits.numel() + points.numel() <= 2048,
)


def categorical(op: str, key: Key, logits: Any, num_samples: Any, dtype: Any) -> Tensor:
    """Draw class indices for each row of `logits`, by inverting the cumulative distribution."""
    dtype = torch.int64 if dtype is None else to_dtype(op, "dtype", dtype)
    require_dtype(op, "dtype", dtype, INDEX, ValueError)
    logits = to_tensor(op, "logits", logits)
    require_dtype(op, "logits", logits.dtype, FLOATING)
    if logits.dim() != 2 or known(logits.shape[1] == 0):
        raise InvalidArgumentError(
            f"{op}: logits must be a matrix with at least one class, not of shape {tuple(logits.shape)}"
        )
    sizes = checked_shape(op, "num_samples", [logits.shape[0], to_int(op, "num_samples", num_samples)])
    logits = logits.detach() if logits.requires_grad else logits
    classes = _classes(logits, draw(key, "uniform", sizes, torch.float64, logits.device))
    return classes if dtype is torch.int64 else classes.to(dtype)
