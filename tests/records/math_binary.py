"""Elementwise functions of several operands."""

from functools import partial

import numpy as np
import torch

from tests.harness import (
    ALL,
    COMPLEX,
    FLOATING,
    INDEX,
    INTEGER,
    NUMERIC,
    REAL,
    SIGNED,
    Difference,
    T,
    bools,
    call,
    floats,
    gradient_of,
    ints,
    record,
)
from tests.records.math_unary import draw_dtype, off_the_poles, values, where


def number(d, dtype):
    """Return a Python number that converts to `dtype`."""
    if dtype == "bool":
        return d.bool()
    if dtype in INTEGER:
        return d.int(0 if dtype == "uint64" else -3, 5)
    return d.choice([0, 1, 2, 3, -1, -2, 0.0, 0.5, -0.5, 2.0, 0.1, -1.7])


def with_exact_sums(x, y):
    """Round a broadcast quotient's operands, so that its gradient is the same in any order of summing.

    Near a pole the terms are large and cancel, and then the order decides the last digits.
    """
    if x.shape == y.shape or x.dtype not in FLOATING:
        return x, y
    with np.errstate(divide="ignore"):
        powers = np.copysign(np.exp2(np.maximum(np.round(np.log2(np.abs(y.array))), -1)), y.array)
    return T(np.round(x.array * 2) / 2, x.dtype), T(np.where(y.array == 0, y.array, powers), y.dtype)


def operands(d, dtypes, high, strays, regular):
    dtype, shape = draw_dtype(d, dtypes, strays), d.shape()
    x, y = (values(d, d.broadcastable(shape), dtype, -high, high, regular is None) for _ in range(2))
    if regular:
        x, y = regular(d, x, y)
    return x, y


def binary(d, dtypes, first_leads=False, high=4, strays=ALL, regular=None, divides=False):
    """With `first_leads`, TensorFlow converts the first operand without a look at the second."""
    x, y = operands(d, dtypes, high, strays, regular)
    x, y = with_exact_sums(x, y) if divides else (x, y)
    dtype, way = x.dtype, d.int(0, 11)
    literal = number(d, dtype)
    literal = literal or 2 if regular and dtype != "bool" else literal
    if way in (1, 2, 3):
        return call(x, literal)
    if way == 4 and not first_leads:
        return call(abs(literal) if regular else literal, y)
    if way == 5 and not first_leads and x.array.size:
        return call(d.spell(x), y)
    if way == 6 and y.array.size:
        return call(x, d.spell(y))
    if way == 7 and regular is not real_powers:
        return call(x, d.choice([d.tensor(y.shape, low=1), d.tensor([5, 5], dtype, low=1), 0.5]))
    if way == 8 and dtype in ("float32", "int32", "bool"):
        return call(number(d, dtype), literal)
    return call(x, y)


def nonzero(d, x, y):
    return where(x, x.array == 0, 1), where(y, y.array == 0, 1)


def real_powers(d, x, y):
    """Give a negative base whole exponents only."""
    x = where(x, x.array == 0, 1)
    if x.dtype in FLOATING and d.bool():
        return x, T(np.round(y.array), y.dtype)
    return T(np.abs(x.array), x.dtype), y


def complex_values(d, x, y):
    return where(x, np.abs(x.array) < 1, 0), off_the_poles(y)


def two_floats(n):
    return call(floats(n, n, low=0.5), floats(n, n, low=0.5, seed=1))


def two_ints(n):
    return call(ints(n, n, high=100), ints(n, n, low=1, high=8, seed=1))


def two_bools(n):
    return call(bools(n, n), bools(n, n, seed=1))


def with_number(value):
    return lambda n: call(floats(n, n, low=0.5), value)


def elementwise(name, plain, dtypes, ulps=0, sample=two_floats, gradient=True, large=1024, **options):
    fields = {"torch": plain, "ulps": ulps, "sample": sample, "gradient": gradient, "large": large}
    record(name, **fields)(partial(binary, dtypes=dtypes, **options))


def with_edges(name, plain, dtypes, ulps, regular, **options):
    """Compare gradients on `regular` operands, and values on all."""
    elementwise(name, plain, dtypes, ulps, regular=regular, **options)
    elementwise(f"{name}:edges", None, dtypes, ulps, **options | {"sample": None, "gradient": False})


NOT_COMPLEX = (*REAL, "bool")


def quotient(name, plain, dtypes, **options):
    """Compare gradients where their sums are exact, and values on all operands."""
    options["strays"] = NOT_COMPLEX
    elementwise(name, plain, dtypes, divides=True, **options)
    elementwise(f"{name}:values", None, dtypes, **options | {"sample": None, "gradient": False})


def guarded(function, by_first=False):
    return lambda x, y: torch.where((x if by_first else y) == 0, 0, function(x, y))


elementwise("math.add", torch.add, NUMERIC, first_leads=True)
elementwise("math.subtract", torch.sub, NUMERIC)
elementwise("math.multiply", torch.mul, NUMERIC, 4)
elementwise("math.multiply:number", torch.mul, REAL, sample=with_number(0.1), strays=NOT_COMPLEX)
elementwise("math.squared_difference", lambda x, y: (x - y).square(), FLOATING + INDEX, 2, strays=NOT_COMPLEX)
with_edges("math.pow", torch.pow, FLOATING + SIGNED, 4, real_powers, strays=NOT_COMPLEX)
elementwise("math.atan2", torch.atan2, FLOATING, 4)
quotient("math.divide", torch.div, REAL)
quotient("math.truediv", torch.div, REAL, first_leads=True)
quotient("realdiv", torch.div, FLOATING)
quotient("compat.v1.div", None, REAL, sample=None, first_leads=True)
elementwise(
    "math.floordiv", partial(torch.div, rounding_mode="floor"), INTEGER + FLOATING, sample=two_ints, high=50
)
with_edges("math.floormod", torch.remainder, INTEGER + FLOATING, 0, nonzero, sample=two_ints, high=50)
elementwise(
    "truncatediv",
    partial(torch.div, rounding_mode="trunc"),
    INTEGER + FLOATING,
    regular=nonzero,
    sample=two_ints,
    high=50,
)
elementwise("truncatemod", torch.fmod, INDEX + FLOATING, regular=nonzero, sample=two_ints, high=50)
elementwise("math.divide_no_nan", guarded(torch.div), NUMERIC, 4)
elementwise("math.multiply_no_nan", guarded(torch.mul), FLOATING, first_leads=True, strays=NOT_COMPLEX)
quotient("math.xdivy", guarded(torch.div, by_first=True), FLOATING)
elementwise("math.xlogy", torch.xlogy, FLOATING, 4, strays=NOT_COMPLEX)
elementwise("math.xlog1py", torch.special.xlog1py, FLOATING, 4, strays=NOT_COMPLEX)
elementwise("math.maximum", torch.maximum, REAL)
elementwise("math.maximum:number", torch.clamp_min, FLOATING, sample=with_number(1.0))
elementwise("math.minimum", torch.minimum, REAL)
elementwise("math.equal", torch.eq, ALL)
elementwise("math.not_equal", torch.ne, ALL)
elementwise("math.less", torch.lt, REAL)
elementwise("math.less_equal", torch.le, REAL)
elementwise("math.greater", torch.gt, REAL)
elementwise("math.greater_equal", torch.ge, REAL)
elementwise("math.logical_and", torch.logical_and, ("bool",), sample=two_bools, large=2048)
elementwise("math.logical_or", torch.logical_or, ("bool",), sample=two_bools, large=2048)
elementwise("math.logical_xor", torch.logical_xor, ("bool",), sample=two_bools, large=2048)
elementwise("bitwise.bitwise_and", torch.bitwise_and, INTEGER, sample=two_ints, high=100)
elementwise("bitwise.bitwise_or", torch.bitwise_or, INTEGER, sample=two_ints, high=100)
elementwise("bitwise.bitwise_xor", torch.bitwise_xor, INTEGER, sample=two_ints, high=100)
elementwise("bitwise.left_shift", lambda x, y: x << y.clamp(0, 31), INTEGER, sample=two_ints, high=70)
elementwise("bitwise.right_shift", lambda x, y: x >> y.clamp(0, 31), INTEGER, sample=two_ints, high=70)

ON_COMPLEX = {"sample": None, "strays": COMPLEX, "first_leads": True}
for name in ["squared_difference", "multiply_no_nan", "xdivy", "xlogy", "xlog1py"]:
    elementwise(
        f"math.{name}:complex", None, COMPLEX, 8, gradient=False, regular=complex_values, **ON_COMPLEX
    )
elementwise("math.divide:complex", None, COMPLEX, 8, regular=complex_values, **ON_COMPLEX)
elementwise("math.pow:complex", None, COMPLEX, 32, high=2, regular=nonzero, **ON_COMPLEX)


@record("math.pow:number", sample=with_number(2), torch=torch.pow, ulps=4, gradient=False)
def power_of_number(d):
    return call(values(d, d.shape(), d.dtype(FLOATING)), d.choice([2, 3, -1, -2, 0.5, -0.5, 2.0, 0, 1]))


@record("dtypes.complex", sample=two_floats, torch=torch.complex)
def complex_(d):
    x, y = operands(d, FLOATING[:2], 4, ALL, None)
    return call(
        x, d.choice([y, y, d.tensor(y.shape), d.tensor([5], y.dtype), 0.5 if x.dtype == "float32" else y])
    )


@record("compat.v1.scalar_mul", ulps=4)
@record(
    "math.scalar_mul", ulps=4, sample=lambda n: call(0.5, floats(n, n)), torch=lambda scalar, x: x * scalar
)
def scalar_mul(d):
    x = values(d, d.shape(), draw_dtype(d, NUMERIC))
    return call(d.choice([number(d, x.dtype), d.tensor([1] if d.rarely() else [], x.dtype)]), x)


@record(
    "math.add_n",
    sample=lambda n: call([floats(n, n, seed=seed) for seed in range(4)]),
    torch=lambda inputs: sum(inputs[1:], inputs[0]),
    ulps=16,
    routes=True,
)
def add_n(d):
    dtype, shape = draw_dtype(d, NUMERIC), d.shape()
    terms = [values(d, shape, dtype) for _ in range(d.size(high=6))]
    if terms and d.rarely():
        terms.append(d.choice([d.tensor(shape), d.tensor(dtype=dtype)]))
    return call(d.choice([list, tuple])(terms))


@record("clip_by_value", sample=lambda n: call(floats(n, n), -1.0, 1.0), torch=torch.clamp)
def clip_by_value(d):
    x = values(d, d.shape(), draw_dtype(d, REAL))

    def bound():
        if d.bool():
            return number(d, x.dtype)
        return values(d, d.shape() if d.rarely() else d.broadcastable(x.shape), x.dtype)

    return call(x, bound(), bound())


Difference(
    "tf.add(1, tf.constant(0.5))",
    "InvalidArgumentError",
    "1.5",
    "A number takes the dtype of the tensor on either side, as in `tf.multiply`. So also in `truediv`, "
    "`multiply_no_nan`, `complex` and `linspace`.",
)
Difference(
    "tf.truncatediv(1, 0)",
    "InternalError",
    "InvalidArgumentError",
    "Integer division by zero raises what `floordiv` raises. So also in `truncatemod`.",
)
Difference(
    gradient_of("tf.math.multiply_no_nan(x, 1j)", "1j"),
    "1j",
    "-1j",
    "Complex gradients are conjugated, as for `multiply`. TensorFlow omits that here and in `xdivy`, "
    "`xlogy`, `xlog1py`, `squared_difference`, `cumprod` and the segment products.",
)
Difference(
    "tf.math.imag(tf.math.log1p(-1 + 0j))",
    "nan",
    "0.0",
    "At a complex pole, which parts are infinite or NaN follows torch.",
)
Difference(
    gradient_of("tf.pow(x, 0.0)", "0.0"),
    "nan",
    "0.0",
    "`x ** 0` is constant, so its derivative is 0 at 0 too.",
)
Difference("tf.scalar_mul(2, [1])", "AttributeError", "[2]", "`x` may be a list, as for any other op.")
