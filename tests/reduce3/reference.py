"""The reduce3 ops as their definitions read, in float64, and checks against them."""

import torch

import torchtf as tf

DIFFERENTIABLE = [
    "manhattan_distance",
    "euclidean_distance",
    "dot",
    "cosine_similarity",
    "cosine_distance",
    "jaccard_distance",
]
NAMES = [*DIFFERENTIABLE, "hamming_distance", "equals_with_eps"]
TOLERANCE = {torch.float64: 1e-12, torch.float32: 1e-6, torch.float16: 1e-3, torch.bfloat16: 8e-3}


def run(name, *args, **options):
    return getattr(tf.reduce3, name)(*args, **options)


def _divide(a, b, where):
    return torch.where(where, a / torch.where(where, b, 1), 0)


def reference(name, x, y, axes, keepdims=False):
    """The value, and the size that errors in it are relative to."""
    x, y = torch.broadcast_tensors(x.double(), y.double())

    def total(terms):
        return terms.sum(axes, keepdim=keepdims)

    def norm(terms):
        return torch.linalg.vector_norm(terms, dim=axes, keepdim=keepdims)

    if name == "manhattan_distance":
        value = total((x - y).abs())
    elif name == "euclidean_distance":
        value = norm(x - y)
    elif name == "dot":
        return total(x * y), (norm(x) * norm(y)).detach()
    elif name.startswith("cosine"):
        cosine = _divide(total(x * y), norm(x) * norm(y), norm(x) * norm(y) != 0)
        return (cosine if name == "cosine_similarity" else 1 - cosine), 1
    elif name == "jaccard_distance":
        low, high = total(torch.minimum(x, y)), total(torch.maximum(x, y))
        value = _divide(high - low, high, (low != 0) | (high != 0))
        return value, value.detach().abs().clamp(min=1) ** 2
    elif name == "hamming_distance":
        value = total((x != y).double()) / total(torch.ones_like(x)).clamp(min=1)
    else:
        close = (x - y).abs() <= 1e-5 * torch.maximum(x.abs(), y.abs()).clamp(min=1)
        value = (total(~close) == 0).double()
    return value, value.detach()


def assert_near(actual, expected, size, tolerance):
    assert actual.shape == expected.shape
    rounded, limits = expected.to(actual.dtype), torch.finfo(actual.dtype)
    error = (actual.double() - expected).abs()
    near = (error <= tolerance * size + limits.tiny * limits.eps) | (actual == rounded)
    near |= actual.isnan() & expected.isnan()
    assert near.all(), f"{int((~near).sum())} wrong, such as {actual[~near][0]} for {expected[~near][0]}"


def check(name, x, y, axes, keepdims=False, wanted=(True, True), grad_layout=None):
    """Compare the value, and the `wanted` gradients, for operands of one rank that broadcast."""
    wanted = [want and name in DIFFERENTIABLE and x.is_floating_point() for want in wanted]
    ours = [side.detach().requires_grad_(want) for side, want in zip((x, y), wanted, strict=True)]
    wide = [side.detach().double().requires_grad_(want) for side, want in zip((x, y), wanted, strict=True)]
    actual = run(name, *ours, axes, keepdims)
    expected, size = reference(name, *wide, axes, keepdims)
    assert actual.dtype == (x.dtype if x.is_floating_point() else torch.float32)
    assert_near(actual.detach(), expected.detach(), size, TOLERANCE[actual.dtype])
    if not any(wanted) or not expected.isfinite().all():
        return
    grad = torch.randn(actual.shape, generator=torch.Generator().manual_seed(0)).to(actual.dtype)
    grad = grad_layout(grad) if grad_layout else grad
    actual.backward(grad)
    expected.backward(grad.double())
    for side, wide_side in zip(ours, wide, strict=True):
        if side.requires_grad and side.numel():
            # A cosine's gradient is a difference of terms of the size of 1 / norm.
            norms = torch.linalg.vector_norm(wide_side.detach(), dim=axes)
            floor = 0.1 / norms[norms > 0].min() if name.startswith("cosine") and norms.any() else 0
            size = wide_side.grad.abs().max() + floor
            assert_near(
                side.grad, wide_side.grad, size, max(TOLERANCE[x.dtype], 1e-5 if x.itemsize == 4 else 1e-10)
            )


def data(shape, dtype=torch.float32, seed=0, signed=True):
    """Random values, with enough repeats and zeros among them to make ties."""
    generator = torch.Generator().manual_seed(seed)
    whole = torch.randint(-3 if signed and dtype.is_signed else 0, 4, shape, generator=generator)
    if not dtype.is_floating_point:
        return whole.to(dtype)
    smooth = torch.randn(shape, generator=generator, dtype=torch.float64)
    smooth = smooth if signed else smooth.abs()
    return torch.where(torch.rand(shape, generator=generator) < 0.3, whole, smooth).to(dtype)


def reversed_layout(x):
    order = list(range(x.ndim))[::-1]
    return x.permute(order).contiguous().permute(order)


def gapped_layout(x):
    return torch.stack([x, x], -1)[..., 1]
