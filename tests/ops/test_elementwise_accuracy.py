"""The kernels beside wider arithmetic, over every exponent and on every instruction set."""

import math

import numpy as np
import pytest
import torch
from torch import special

import torchtf as tf
from tests.harness.thresholds import as_if_large
from torchtf import _native

pytestmark = [pytest.mark.routes, pytest.mark.skipif(not _native.instruction_sets(), reason="no kernels")]


def softplus(x):
    return x.clamp_min(0) + torch.log1p(torch.exp(-x.abs()))


def overflowing(bessel):
    """In TensorFlow the unscaled functions overflow with the exponential."""
    return lambda x: torch.where(x.abs().exp().float().isinf(), x.abs().exp().float() * bessel(x), bessel(x))


def silu(x):
    return x * x.sigmoid()


# The function, its reference, the most ulps, and the size below which ulps stop shrinking.
UNARY = {
    "sqrt": (tf.sqrt, torch.sqrt, 0.5001, 0),
    "rsqrt": (tf.math.rsqrt, torch.rsqrt, 1.5, 0),
    "exp": (tf.exp, torch.exp, 0.55, 0),
    "expm1": (tf.math.expm1, torch.expm1, 0.501, 0),
    "log": (tf.math.log, torch.log, 0.6, 0),
    "log1p": (tf.math.log1p, torch.log1p, 0.6, 0),
    "sin": (tf.sin, torch.sin, 0.501, 0),
    "cos": (tf.cos, torch.cos, 0.501, 0),
    "tan": (tf.tan, torch.tan, 0.53, 0),
    "asin": (tf.asin, torch.asin, 0.66, 0),
    "acos": (tf.acos, torch.acos, 0.66, 0),
    "atan": (tf.atan, torch.atan, 0.55, 0),
    "sinh": (tf.sinh, torch.sinh, 0.501, 0),
    "cosh": (tf.cosh, torch.cosh, 0.501, 0),
    "tanh": (tf.tanh, torch.tanh, 0.52, 0),
    "asinh": (tf.asinh, torch.asinh, 0.501, 0),
    "acosh": (tf.acosh, torch.acosh, 0.501, 0),
    "atanh": (tf.atanh, torch.atanh, 0.501, 0),
    "erf": (tf.math.erf, torch.erf, 0.55, 0),
    "erfc": (tf.math.erfc, torch.erfc, 0.55, 0),
    "erfinv": (tf.math.erfinv, torch.erfinv, 0.501, 0),
    "ndtri": (tf.math.ndtri, special.ndtri, 0.501, 0),
    "lgamma": (tf.math.lgamma, torch.lgamma, 0.6, 0.01),
    "digamma": (tf.math.digamma, lambda x: torch.digamma(x + 0.0), 0.7, 0.01),
    "bessel_i0": (tf.math.bessel_i0, overflowing(special.i0), 3.5, 0),
    "bessel_i0e": (tf.math.bessel_i0e, special.i0e, 2.5, 0),
    "bessel_i1": (tf.math.bessel_i1, overflowing(lambda x: special.i1(x).copysign(x)), 3.5, 0),
    "bessel_i1e": (tf.math.bessel_i1e, lambda x: special.i1e(x).copysign(x), 2.5, 0),
    "sigmoid": (tf.sigmoid, torch.sigmoid, 2.4, 0),
    "softplus": (tf.math.softplus, softplus, 1.4, 0),
    "log_sigmoid": (tf.math.log_sigmoid, lambda x: -softplus(-x), 1.4, 0),
    "elu": (tf.nn.elu, torch.nn.functional.elu, 0.6, 0),
    "selu": (tf.nn.selu, torch.selu, 1.3, 0),
    "silu": (tf.nn.silu, silu, 2.5, 0),
    "gelu": (tf.nn.gelu, lambda x: x * torch.erfc(-x / math.sqrt(2)) / 2, 5, 2**-120),
}
EDGES = [
    0,
    2**-149,
    2**-126,
    2**-3,
    0.5,
    1 - 2**-24,
    1,
    1 + 2**-23,
    6,
    16,
    24,
    88.7,
    89,
    104,
    3.4e38,
    math.inf,
]


def patterns(step, start=0, stop=1 << 32):
    """Return every `step`th float32."""
    return torch.from_numpy(np.arange(start, stop, step).astype(np.uint32).view(np.float32))


def ulps(got, exact, floor=0):
    """Return the error of each element, which is infinite for a wrong NaN, infinity or sign of zero."""
    size = exact.abs().clamp(max(floor, 2**-126), 3.4e38)
    unit = (size.view(torch.int64) >> 52 << 52).view(torch.float64) * 2**-23
    rounded = exact.float()
    error = ((got - exact).abs() / unit).nan_to_num(math.inf, math.inf)
    error[((got == rounded) & got.isinf()) | (got.isnan() & exact.isnan())] = 0
    error[(got == 0) & (rounded == 0) & (got.signbit() != rounded.signbit())] = math.inf
    return error


def check(function, reference, bound, floor, *operands):
    exact = reference(*(x.double() for x in operands))
    for isa in _native.instruction_sets():
        with _native.use_instruction_set(isa), as_if_large():
            error = ulps(function(*operands), exact, floor)
        assert error.max() <= bound, (isa, [x[error.argmax()].item() for x in operands])


@pytest.mark.parametrize("name", UNARY)
def test_unary(name):
    edges = torch.tensor([*EDGES, math.nan])
    check(*UNARY[name], torch.cat([patterns(100003), torch.linspace(-30, 30, 30001), edges, -edges]))


def pairs():
    edges = torch.tensor([*EDGES, math.nan])
    edges = torch.cat([edges, -edges])
    generator, wide = torch.Generator().manual_seed(0), patterns(300007)
    spread = torch.stack([wide, wide[torch.randperm(len(wide), generator=generator)]], 1)
    near = torch.randn(20000, 2, generator=generator) * torch.tensor([30, 1])
    return torch.cat([torch.cartesian_prod(edges, edges), spread, near, near.round(), near.flip(1)]).unbind(1)


def floormod(x, y):
    rest = torch.from_numpy(np.fmod(x.numpy(), y.numpy()))
    return torch.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("function", "reference", "bound"),
    [
        (tf.atan2, torch.atan2, 0.55),
        (tf.pow, torch.pow, 0.51),
        (tf.truncatemod, lambda x, y: torch.from_numpy(np.fmod(x.numpy(), y.numpy())), 0),
        (tf.math.floormod, floormod, 0.5),
        (tf.math.xlogy, lambda x, y: (x * y.log()).masked_fill(x == 0, 0), 1.7),
        (tf.math.xlog1py, lambda x, y: (x * y.log1p()).masked_fill(x == 0, 0), 2),
    ],
)
def test_binary(function, reference, bound):
    check(function, reference, bound, 0, *pairs())


def test_lgamma_beside_its_roots():
    x = torch.cat([1 + patterns(30011, 0, 0x3E800000) * sign for sign in (1, -1)])
    check(tf.math.lgamma, torch.lgamma, 0.6, 0, torch.cat([x, x + 1]))


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="no wider type")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("function", "reference"),
    [(tf.exp, np.exp), (tf.tanh, np.tanh), (tf.nn.elu, lambda x: np.where(x < 0, np.expm1(x), x))],
)
def test_float64(function, reference):
    random = np.random.default_rng(0)
    anywhere = random.integers(0, 0x7FF << 52, 5000).view(np.float64)
    x = np.concatenate(
        [EDGES, [np.nan, 709.7, 709.8, 745, 746], anywhere, np.exp(random.uniform(-9, 7, 30000))]
    )
    x = np.concatenate([x, -x])
    exact = reference(x.astype(np.longdouble))
    rounded = exact.astype(np.float64)
    for isa in _native.instruction_sets():
        with _native.use_instruction_set(isa), as_if_large():
            got = function(torch.from_numpy(x)).numpy()
        regular = np.isfinite(rounded) & (rounded != 0)
        np.testing.assert_array_equal(got[~regular], rounded[~regular])
        assert (np.signbit(got) == np.signbit(rounded))[rounded == 0].all()
        error = abs(got - exact) / np.spacing(np.maximum(abs(rounded), 2.0**-1021))
        assert error[regular].max() <= 0.56, isa
