"""Counting values into bins."""

import math

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor
from torchtf._core.devices import same_device
from torchtf._core.dtypes import INDEX, INTEGER, DTypeLike, require_dtype, to_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import IntLike, checked_shape, to_int
from torchtf._core.tracing import known, same_shape
from torchtf._native import accelerate
from torchtf.ops.math.casts import cast
from torchtf.ops.math.grouping import sum_rows
from torchtf.ops.math.operands import KERNEL_DTYPES, operand, pair, plain, require, span


def _count_formula(bins: Tensor, count: int) -> Tensor:
    if plain(bins):
        return torch.bincount(bins, minlength=count)
    bins = bins.long()
    return sum_rows(torch.ones_like(bins), bins, count)


_count = accelerate("tally(Tensor bins, SymInt count) -> Tensor", _count_formula)


def _tally(bins: Tensor, weights: Tensor | None, count: int, dtype: torch.dtype) -> Tensor:
    """Return the total weight in each of `count` bins, given a bin in range for each element."""
    bins = bins.reshape(-1)
    # Counting in integers stays exact past 2^24, whatever the dtype of the result.
    return (_count(bins, count) if weights is None else sum_rows(weights.reshape(-1), bins.long(), count)).to(
        dtype
    )


def _holding(bins: Tensor, count: int) -> Tensor:
    """Return `bins` in a dtype that holds `count`. int32 stays, where it will do, to halve the traffic."""
    return bins if known(count < 2**31) else bins.long()


def _bin_count(
    op: str, values: Tensor, minlength: IntLike | None, maxlength: IntLike | None
) -> tuple[int, bool]:
    """Return the number of bins, and whether every value is known to have one."""
    least = 0 if minlength is None else to_int(op, "minlength", minlength)
    most = None if maxlength is None else to_int(op, "maxlength", maxlength)
    if most is not None and known(most < (0 if minlength is None else least)):
        raise InvalidArgumentError(f"{op}: maxlength = {most} must be at least minlength = {least}")
    if known(values.numel() == 0):
        return max(least, 0), True
    if most is not None and known(most == least) and not plain(values):
        require(values >= 0, f"{op}: arr must not be negative")
        return most, False
    low, high = span(values)
    if known(low < 0):
        raise InvalidArgumentError(f"{op}: arr must not be negative, but holds {low}")
    torch._check(low >= 0)
    count = torch.sym_max(least, high + 1)
    return (
        (count, True)
        if most is None or (known(most > high) and known(most >= count))
        else (torch.sym_min(count, most), False)
    )


@export("math.bincount")
def bincount(
    arr: TensorLike,
    weights: TensorLike | None = None,
    minlength: IntLike | None = None,
    maxlength: IntLike | None = None,
    dtype: DTypeLike = torch.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """Count each value of `arr`, or add up its `weights`, in a vector of length `max(arr) + 1`.

    Unlike `torch.bincount`, it takes any rank, drops values from `maxlength` on, and counts each row of a
    matrix with `axis=-1`. `binary_output` gives 1 for any count. With `minlength == maxlength` the size is
    fixed, so that nothing waits for the device.

    >>> tf.math.bincount([1, 1, 3], maxlength=3)
    tensor([0, 2, 0], dtype=torch.int32)
    """
    op = "bincount"
    values = to_tensor(op, "arr", arr)
    values = values if values.dtype in INTEGER else cast(values, torch.int32)
    require_dtype(op, "arr", values.dtype, INDEX)
    if weights is not None and binary_output:
        raise ValueError(f"{op}: give weights or binary_output, not both")
    if axis is not None and not -1 <= axis <= 0:
        raise ValueError(f"{op}: axis must be None, 0 or -1, not {axis}")
    scale = None
    if weights is not None:
        values, scale = same_device(op, arr=values, weights=operand(op, weights, KERNEL_DTYPES, "weights"))
    dtype = to_dtype(op, "dtype", dtype) if scale is None else scale.dtype
    require_dtype(op, "dtype", dtype, KERNEL_DTYPES)
    if axis != -1:
        values, scale = values.reshape(-1), None if scale is None else scale.reshape(-1)
    if scale is not None and known(scale.numel() == 0):
        scale = None
    if scale is not None and not same_shape(scale.shape, values.shape):
        raise InvalidArgumentError(
            f"{op}: weights must have the shape of arr, {tuple(values.shape)}, not {tuple(scale.shape)}"
        )
    if values.dim() > 2:
        raise InvalidArgumentError(
            f"{op}: with axis=-1, arr must have rank 2 at most, not shape {tuple(values.shape)}"
        )
    count, all_fit = _bin_count(op, values, minlength, maxlength)
    width = count if all_fit else count + 1
    shape = checked_shape(op, "the result", [*values.shape[:-1], width])
    cells = math.prod(shape)
    bins = _holding(values, cells)
    if not all_fit:
        # Values to drop go to one bin more.
        bins = bins.clamp(max=count) if plain(bins) else bins.masked_fill((bins < 0) | (bins > count), count)
    if values.dim() == 2:
        bins = bins + torch.arange(shape[0], dtype=bins.dtype, device=bins.device)[:, None] * width
    counts = _tally(bins, scale, cells, dtype).view(shape)
    counts = counts if all_fit else counts.narrow(-1, 0, count).contiguous()
    return counts.clamp(max=1) if binary_output else counts


def _class_count(op: str, truth: Tensor, guess: Tensor, count: int | None) -> tuple[int, Tensor | None]:
    """Return the number of classes, and which pairs lie outside them if that could not be ruled out."""
    message = f"{op}: labels and predictions must not be negative, and must be below num_classes"
    if count is not None and (not plain(truth) or not truth.numel()):
        outside = (torch.minimum(truth, guess) < 0) | (torch.maximum(truth, guess) >= count)
        require(~outside, message)
        return count, outside
    if known(truth.numel() == 0):
        raise InvalidArgumentError(f"{op}: labels is empty, so num_classes must be given")
    (low, high), (other_low, other_high) = span(truth), span(guess)
    low, high = torch.sym_min(low, other_low), torch.sym_max(high, other_high)
    if known(low < 0) or (count is not None and high >= count):
        raise InvalidArgumentError(f"{message} = {count}, but span [{low}, {high}]")
    torch._check(low >= 0)
    return high + 1 if count is None else count, None


@export("math.confusion_matrix")
def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: IntLike | None = None,
    weights: TensorLike | None = None,
    dtype: DTypeLike = torch.int32,
    name: str | None = None,
) -> Tensor:
    """Count, or weigh, the pairs of two vectors of classes in a square matrix with a row for each label.

    Without `num_classes`, the greatest class sets the size. Weights are cast to `dtype`, then added.

    >>> tf.math.confusion_matrix([0, 1, 1], [0, 0, 1])
    tensor([[1, 0],
            [1, 1]], dtype=torch.int32)
    """
    op = "confusion_matrix"
    dtype = to_dtype(op, "dtype", dtype)
    truth, guess = same_device(
        op, labels=to_tensor(op, "labels", labels), predictions=to_tensor(op, "predictions", predictions)
    )
    if guess.dim() == truth.dim() + 1:
        guess = guess.squeeze(-1)
    elif truth.dim() == guess.dim() + 1:
        truth = truth.squeeze(-1)
    if truth.dim() != 1 or not same_shape(truth.shape, guess.shape):
        raise InvalidArgumentError(
            f"{op}: labels and predictions must be vectors of one length, "
            f"not {tuple(truth.shape)} and {tuple(guess.shape)}"
        )
    truth, guess = (x if x.dtype in INDEX else cast(x, torch.int64) for x in (truth, guess))
    scale = None
    if weights is not None:
        scale = cast(to_tensor(op, "weights", weights), dtype)
        truth, guess, scale = same_device(op, labels=truth, predictions=guess, weights=scale)
        if not same_shape(scale.shape, truth.shape):
            raise ValueError(
                f"{op}: weights must have the shape of labels, {tuple(truth.shape)}, not {tuple(scale.shape)}"
            )
    count, outside = _class_count(
        op, truth, guess, None if num_classes is None else to_int(op, "num_classes", num_classes)
    )
    cells = math.prod(checked_shape(op, "num_classes", [count, count]))
    bins = torch.add(guess, _holding(truth, cells), alpha=count)
    if outside is not None:
        bins = bins.masked_fill(outside, cells)
    return _tally(bins, scale, cells + 1, dtype)[:cells].view(count, count)


def _histogram_formula(x: Tensor, ends: Tensor, count: int) -> Tensor:
    op = "histogram_fixed_width"
    x, direct = x.detach(), plain(x) and plain(ends)
    low, high = ends.tolist() if direct else ends.detach().double().unbind()
    require(low < high, f"{op}: value_range must be [low, high] with low below high")
    if x.is_floating_point() and not known(x.numel() == 0):
        top = x.amax()
        require(top == top, f"{op}: values must not hold NaN")
    offsets = x.to(torch.float64, copy=True).sub_(low) if direct else x.double() - low
    places = offsets.div_(high / count - low / count).nan_to_num_()
    places = places.clamp_(0, count - 1) if direct else places.clamp(0, count - 1)
    return _count((places.int() if known(count < 2**31) else places.long()).reshape(-1), count)


_histogram = accelerate("histogram(Tensor values, Tensor ends, SymInt count) -> Tensor", _histogram_formula)


@export("histogram_fixed_width")
def histogram_fixed_width(
    values: TensorLike,
    value_range: TensorLike,
    nbins: IntLike = 100,
    dtype: DTypeLike = torch.int32,
    name: str | None = None,
) -> Tensor:
    """Count `values` of any shape in `nbins` equal bins over `value_range`, which is `[low, high]`.

    Values outside the range count in the first or last bin, where `torch.histc` drops them. NaN raises.

    >>> tf.histogram_fixed_width([-1.0, 0.2, 0.7, 5.0, 6.0], [0.0, 1.0], nbins=2)
    tensor([2, 3], dtype=torch.int32)
    """
    op = "histogram_fixed_width"
    x, ends = pair(op, values, value_range, KERNEL_DTYPES, ("values", "value_range"))
    count, dtype = to_int(op, "nbins", nbins), to_dtype(op, "dtype", dtype)
    require_dtype(op, "dtype", dtype, INDEX)
    if not same_shape(ends.shape, (2,)):
        raise InvalidArgumentError(f"{op}: value_range must have shape (2,), not {tuple(ends.shape)}")
    if known(count <= 0):
        raise InvalidArgumentError(f"{op}: nbins must be positive, not {count}")
    checked_shape(op, "nbins", [count])
    return _histogram(x.detach() if x.requires_grad else x, ends, count).to(dtype)
