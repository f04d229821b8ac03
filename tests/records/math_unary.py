"""Elementwise functions of one operand, and casts."""

from functools import partial

import numpy as np
import torch

from tests.harness import (
    ALL,
    COMPLEX,
    FLOATING,
    INEXACT,
    INTEGER,
    NUMERIC,
    REAL,
    SIGNED,
    Difference,
    DType,
    T,
    bools,
    call,
    floats,
    gradient_of,
    ints,
    record,
)
from tests.harness.compare import ON_X86


def draw_dtype(d, dtypes, strays=ALL):
    """Return one of `dtypes`, or rarely one of `strays`, which the op may refuse."""
    return d.dtype(strays if d.rarely() else dtypes)


def values(d, shape, dtype, low=-4, high=4, special=True):
    """Return a tensor that may hold special values, unless it is complex."""
    return d.tensor(shape, dtype, low, high, special=special and dtype not in COMPLEX)


def where(x, condition, value):
    """Return `x` with `value` wherever `condition` holds."""
    return T(np.where(condition, np.array(value).astype(x.array.dtype), x.array), x.dtype)


def off_the_poles(x):
    """Move complex values off the grid, on which lie the poles and branch cuts."""
    return T(x.array + np.array(0.03 + 0.07j, x.dtype)) if x.dtype in COMPLEX else x


def unary(d, dtypes, high, regular=None, poles=False):
    dtype = draw_dtype(d, dtypes)
    reach = d.choice([1, 4, 4 if dtype in COMPLEX else high])
    x = values(d, d.shape(), dtype, -reach, reach)
    if regular and dtype in FLOATING:
        x = where(x, ~regular(x.array), 1.5)
    return call(d.spell(off_the_poles(x) if poles else x))


def elementwise(
    name, plain, dtypes=INEXACT, ulps=4, within=(-2, 2), high=30, regular=None, poles=False, **fields
):
    """With `regular`, gradients are compared only where it holds, and a second record has all values."""
    fields.setdefault("sample", lambda n: call(floats(n, n, low=within[0], high=within[1])))
    draw = partial(unary, dtypes=dtypes, high=high, poles=poles)
    record(name, torch=plain, ulps=ulps, **fields)(partial(draw, regular=regular))
    if regular:
        record(f"{name}:edges", ulps=ulps, gradient=False)(draw)


def near_pole(x):
    """Beside a pole of gamma, both libraries lose digits to the rounding of `pi * x`."""
    return np.isfinite(x) & (x < 0.1) & (np.abs(np.nan_to_num(x) - np.round(np.nan_to_num(x))) < 0.1)


def not_steep(x):
    """Close to 1, the derivative of erfinv magnifies the last digits of its value."""
    return ~((np.abs(x) > 0.95) & (np.abs(x) < 1))


def slope_fits(x):
    """In float16, TensorFlow's slope overflows before a small gradient scales it. A kernel's does not."""
    return ~((np.abs(x) > 11) & (np.abs(x) < 15) & (x.dtype == np.float16))


def not_nan(x):
    return ~np.isnan(x)


UNIT, POSITIVE = (-0.7, 0.7), (1.1, 3)

elementwise("math.abs", torch.abs, INEXACT + SIGNED, ulps=1, regular=not_nan)
elementwise("math.negative", torch.neg, INEXACT + SIGNED, ulps=0)
elementwise("math.sign", lambda x: torch.where(x.isnan(), x, x.sign()), INEXACT + SIGNED, ulps=2)
elementwise("math.floor", torch.floor, FLOATING, ulps=0)
elementwise("math.ceil", torch.ceil, FLOATING, ulps=0)
elementwise("math.rint", torch.round, FLOATING, ulps=0)
elementwise("math.round", torch.round, REAL, ulps=0)
elementwise("math.is_nan", torch.isnan, FLOATING, ulps=0)
elementwise("math.is_inf", torch.isinf, FLOATING, ulps=0)
elementwise("math.is_finite", torch.isfinite, FLOATING, ulps=0)
elementwise("math.square", torch.square, NUMERIC, ulps=2)
elementwise("math.sqrt", torch.sqrt, poles=True, within=POSITIVE)
elementwise("math.rsqrt", torch.rsqrt, poles=True, within=POSITIVE)
elementwise("math.reciprocal", torch.reciprocal, poles=True, within=POSITIVE)
elementwise("math.exp", torch.exp)
elementwise("math.expm1", torch.expm1)
elementwise("math.log", torch.log, poles=True, within=POSITIVE)
elementwise("math.log1p", torch.log1p, poles=True, within=POSITIVE)
elementwise("math.sigmoid", torch.sigmoid, ulps=8)
elementwise("math.log_sigmoid", torch.nn.functional.logsigmoid, FLOATING, high=100)
elementwise("math.softplus", torch.nn.functional.softplus, FLOATING, high=100)
elementwise("math.sin", torch.sin)
elementwise("math.cos", torch.cos)
elementwise("math.tan", torch.tan, within=UNIT)
elementwise("math.asin", torch.asin, poles=True, within=UNIT)
elementwise("math.acos", torch.acos, poles=True, within=UNIT)
elementwise("math.atan", torch.atan, poles=True)
elementwise("math.sinh", torch.sinh, regular=slope_fits)
elementwise("math.cosh", torch.cosh, regular=slope_fits)
elementwise("math.tanh", torch.tanh)
elementwise("math.asinh", torch.asinh, poles=True)
elementwise("math.acosh", torch.acosh, within=POSITIVE, poles=True, regular=lambda x: x > -1)
elementwise("math.atanh", torch.atanh, poles=True, within=UNIT)
elementwise("math.erfc", torch.erfc, FLOATING)
elementwise("math.erfinv", torch.erfinv, FLOATING, ulps=16, regular=not_steep, within=UNIT)
elementwise("math.ndtri", torch.special.ndtri, FLOATING, ulps=16, within=(0.1, 0.7))
elementwise(
    "math.lgamma", torch.lgamma, FLOATING, ulps=16, high=4, regular=lambda x: ~near_pole(x), within=POSITIVE
)
elementwise("math.bessel_i0", torch.special.i0, FLOATING, ulps=16, regular=slope_fits)
elementwise("math.bessel_i0e", torch.special.i0e, FLOATING)
elementwise("math.bessel_i1", torch.special.i1, FLOATING, ulps=16, high=8, regular=not_nan)
elementwise("math.bessel_i1e", torch.special.i1e, FLOATING, regular=not_nan)
elementwise("math.reciprocal_no_nan", lambda x: torch.where(x == 0, 0, 1 / x))
elementwise(
    "math.logical_not", torch.logical_not, ("bool",), 0, sample=lambda n: call(bools(n, n)), large=2048
)
elementwise("bitwise.invert", torch.bitwise_not, INTEGER, 0, sample=lambda n: call(ints(n, n)))


@record("math.erf", sample=lambda n: call(floats(n, n)), torch=torch.erf, ulps=4)
def erf(d):
    x = values(d, d.shape(), draw_dtype(d, FLOATING))
    return call(d.spell(where(x, np.isinf(x.array) & (x.dtype == "float64"), 30)))


@record("math.digamma", sample=lambda n: call(floats(n, n, low=0.5)), torch=torch.digamma, ulps=16)
def digamma(d):
    return call(d.tensor(dtype=d.choice(["float32", "float64", "float16", "int32"]), low=0.1, high=30))


record("math.digamma:edges", ulps=32, gradient=False)(
    partial(unary, dtypes=FLOATING, high=4, regular=lambda x: ~near_pole(x) | (x == np.round(x)))
)


def complexes(n):
    return call(T(floats(n, n).array + 1j * floats(n, n, seed=1).array))


elementwise("math.real", None, COMPLEX + REAL, 0, sample=complexes)
elementwise("math.imag", None, COMPLEX + REAL, 0, sample=complexes)
elementwise("math.conj", torch.conj_physical, COMPLEX + REAL, 0, sample=complexes)
elementwise("math.angle", torch.angle, COMPLEX + FLOATING, poles=True, sample=complexes)


def castable(d, target):
    """Return a tensor whose cast is defined: a float must lie within the range of an integer type."""
    source = d.dtype()
    if source in INEXACT and target in INTEGER:
        return d.tensor(dtype=source, low=-100 if target in SIGNED else 0, high=100)
    return d.tensor(dtype=source, low=-300, high=300, special=source not in COMPLEX)


@record("cast", sample=lambda n: call(floats(n, n), DType("int32")), torch=lambda x, dtype: x.to(dtype))
def cast(d):
    target = d.dtype()
    return call(
        d.spell(castable(d, target)), d.choice(["float33", None]) if d.rarely() else d.spell_dtype(target)
    )


def cast_to(d, target):
    return call(d.spell(castable(d, target)))


for name, target in [("float", "float32"), ("double", "float64"), ("int32", "int32"), ("int64", "int64")]:
    record(f"compat.v1.to_{name}")(partial(cast_to, target=target))


@record(
    "dtypes.saturate_cast",
    sample=lambda n: call(floats(n, n, low=-50, high=300), DType("uint8")),
    torch=lambda x, dtype: x.clamp(0, 255).to(dtype),
)
def saturate_cast(d):
    source, target = d.dtype(NUMERIC), d.dtype(NUMERIC)
    if {source, target} & {"int64", "uint64"}:
        source, target = (name if name in INTEGER else "int32" for name in (source, target))
    if {source, target} <= {"int64", "uint64"}:
        source = "int32"
    reach = 300 if source == "float16" else d.choice([300, 1e5, 1e10, 1e20])
    x = values(d, d.shape(), source, -reach, reach)
    return call(where(x, np.isnan(x.array), 0), d.spell_dtype(target))


@record("dtypes.as_dtype", run=lambda tf, value: tf.zeros(1, tf.as_dtype(value)))
def as_dtype(d):
    name = d.dtype()
    others = [float, bool, int, None, "half", "double", "float", "real", np.dtype("int16"), 99]
    return call(
        d.choice(
            [
                d.spell_dtype(name),
                d.choice(others),
                d.choice([*range(1, 7), 8, 9, 10, 14, 17, 18, 19, 22, 23]),
            ]
        )
    )


Difference(
    gradient_of("tf.abs(x)", "np.nan"),
    "nan",
    "0.0",
    "Where the value itself is NaN or infinite, the gradient of `abs`, `pow`, `floormod`, `acosh` and the "
    "special functions is torch's, which may be finite where TensorFlow's is not.",
)
Difference(
    "tf.math.erf(np.float64(np.inf))",
    "nan",
    "1.0",
    "TensorFlow has the right limit in the other float types.",
)
Difference(
    "tf.cast(tf.fill([257], -1.5), tf.uint8)[::256]",
    "[0, 255]",
    "[255, 255]",
    "A float outside an integer type's range has no defined cast. On x86-64, TensorFlow clips most elements "
    "and wraps the last few. `saturate_cast` clips all.",
    run_theirs=ON_X86,
)
Difference(
    "tf.saturate_cast(np.int64(177), tf.float32)",
    "-9.22337e+18",
    "177.0",
    "On x86-64, TensorFlow's clipping bounds overflow between a 64-bit integer type and another 64-bit or "
    "floating type.",
    run_theirs=ON_X86,
)
Difference(
    "tf.math.divide_no_nan(1e-30, 1e-40)",
    "0.0",
    "10000100000.0",
    "TensorFlow's CPU kernels read subnormal numbers as zero. `torch.set_flush_denormal(True)` does the "
    "same.",
)
