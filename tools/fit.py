"""Fits the polynomials of the elementwise kernels: `python -m tools.fit` writes their header.

Each fit is a minimax one, by Lawson's reweighted least squares, to torch's float64 functions. The last digits
depend on the linear algebra library, so run the accuracy tests after each run.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np
import torch
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial.chebyshev import chebpts1, chebvander
from torch import Tensor, special

HEADER = Path(__file__).parents[1] / "csrc/cpu/elementwise_fits.h"
Function = Callable[[Tensor], Tensor]


def minimax(
    function: Function, low: float, high: float, degree: int, scale: Function | None = None
) -> tuple[Polynomial, float]:
    """Return a polynomial in `x` and its worst error, relative to `scale`, by default the function."""
    nodes = chebpts1(400)
    x = torch.from_numpy(low + (nodes + 1) / 2 * (high - low))
    size = (scale or function)(x).abs().numpy()
    basis, wanted = chebvander(nodes, degree) / size[:, None], function(x).numpy() / size
    weights = np.ones_like(nodes)
    for _ in range(60):
        root = np.sqrt(weights)
        terms = np.linalg.lstsq(basis * root[:, None], wanted * root, rcond=None)[0]
        error = np.abs(basis @ terms - wanted)
        weights *= error + 1e-17
        weights /= weights.max()
    return Chebyshev(terms, [low, high]).convert(domain=[low, high], kind=Polynomial), float(error.max())


def about(polynomial: Polynomial, centre: np.ndarray | float) -> list[np.ndarray]:
    """Return the coefficients of the powers of `x - centre`, lowest first."""
    return [polynomial.deriv(k)(centre) / math.factorial(k) for k in range(len(polynomial))]


def rounding(x: np.ndarray) -> np.ndarray:
    return np.abs(x - x.astype(np.float32))


def free_piece(function: Function, low: float, high: float, degree: int) -> list[float]:
    """Return a centre at which the value and the slope lose least in float32, and the coefficients."""
    polynomial, _ = minimax(function, low, high, degree)
    centres = np.linspace(low, high, 1 << 19).astype(np.float32).astype(np.float64)
    value, slope, bend, *_ = about(polynomial, centres)
    reach = np.maximum(centres - low, high - centres)
    loss = rounding(value) + rounding(slope) * reach + 2.0**-23 * np.abs(bend).max() * reach**2
    centre = centres[loss.argmin()]
    return [centre, *map(float, about(polynomial, centre))]


def pinned_piece(function: Function, low: float, high: float, degree: int, centre: float) -> list[float]:
    """The same, with the exact value and slope at `centre`, which keeps a root's relative accuracy."""
    at = torch.tensor(centre, dtype=torch.float64)
    slope, value = map(float, torch.func.grad_and_value(function)(at))
    polynomial, _ = minimax(
        lambda x: (function(x) - value - slope * (x - centre)) / (x - centre) ** 2,
        low,
        high,
        degree - 2,
        lambda x: function(x) / (x - centre) ** 2,
    )
    return [centre, value, slope, *map(float, about(polynomial, centre))]


def pieces(
    function: Function, edges: Sequence[float], degree: int = 6, root: float | None = None
) -> list[list[float]]:
    return [
        pinned_piece(function, low, high, degree, root)
        if root is not None and root in (low, high)
        else free_piece(function, low, high, degree)
        for low, high in itertools.pairwise(edges)
    ]


QUARTERS = [0, *(2.0**power * (1 + part / 4) for power in range(-3, 5) for part in range(4))]


def quarters(function: Function, far: Function | None = None) -> list[list[float]]:
    """Return the pieces of `quarter_of`. With `far`, the last is a fit of that in `1 / x`."""
    rows = pieces(function, QUARTERS, root=0.0)
    return rows if far is None else [*rows[:-1], free_piece(lambda q: far(1 / q), 0, 1 / QUARTERS[-2], 6)]


def literal(value: float) -> str:
    return str(np.float32(value)) + "f" if abs(value) > 1e-30 else "0"


def table(name: str, about: str, rows: list[list[float]], form: str = "Pieces k{}") -> str:
    lines = "".join(f"    {{{', '.join(map(literal, row))}}},\n" for row in rows)
    return f"// {about}\nconstexpr {form.format(name)} = {{\n{lines}}};\n"


def eighths(name: str, note: str, function: Function, end: float, degree: int) -> str:
    """Return 8 even pieces of a falling function by columns. About its right edge, no terms of one cancel."""
    edges = itertools.pairwise(np.linspace(0, end, 9).tolist())
    rows = [[high, *about(minimax(function, low, high, degree)[0], high)] for low, high in edges]
    return table(name, note, np.transpose(rows).tolist(), "float k{}[][8]")


def array(kind: str, name: str, about: str, values: Sequence[float]) -> str:
    words = [literal(value) if kind == "float" else repr(float(value)) for value in values]
    lines = "".join(f"    {', '.join(words[i : i + 4])},\n" for i in range(0, len(words), 4))
    return f"// {about}\nconstexpr {kind} k{name}[] = {{\n{lines}}};\n"


def series(
    name: str, about: str, function: Function, low: float, high: float, within: float, kind: str = "double"
) -> str:
    """Return the shortest polynomial whose relative error is `within`."""
    fits = (minimax(function, low, high, degree) for degree in range(1, 30))
    polynomial, error = next(fit for fit in fits if fit[1] <= within)
    note = f"{about}, on [{low:.4g}, {high:.4g}], within {error:.1e}."
    return array(kind, name, note, polynomial.convert().coef.tolist())


def over_root(function: Function) -> Function:
    """Return an odd function over its argument, as a function of the argument's square."""
    return lambda square: function(square.sqrt()) / square.sqrt()


def normal_tail(x: Tensor) -> Tensor:
    return special.erfc(x / math.sqrt(2)) / 2


def quantile_ratio(w: Tensor) -> Tensor:
    x = (-torch.expm1(-w)).sqrt()
    return -special.ndtri(torch.exp(-w) / (1 + x) / 2) / math.sqrt(2) / x


def declarations() -> Iterator[str]:
    powers = [2 ** (Decimal(i) / 16) for i in range(16)]
    for kind, name, cast in ("float", "Sixteenth", np.float32), ("double", "FullSixteenth", np.float64):
        rounded = [float(cast(power)) for power in powers]
        lacks = [float(power / Decimal(near) - 1) for power, near in zip(powers, rounded, strict=True)]
        yield array(kind, f"{name}s", "2^(i / 16).", rounded)
        yield array(kind, f"{name}Errors", "What those lack, relatively.", lacks)

    slope = 2 / math.sqrt(math.pi)
    lost = slope - float(np.float32(slope))
    yield f"// What float32 loses of the slope of erf at 0.\nconstexpr float kErfSlope = {literal(lost)};\n"
    yield table("Erf", "erf(x) - kErfSlope * x, by quarters.", quarters(lambda x: x.erf() - lost * x))
    yield table("Tanh", "tanh(x), by quarters.", quarters(torch.tanh))
    yield table("Elu", "expm1(-x), by quarters.", quarters(lambda x: torch.expm1(-x)))
    yield table("Atan", "atan(x), by quarters, the last in 1 / x.", quarters(torch.atan, torch.atan))
    for name, bessel in [("I0e", special.i0), ("I1e", special.i1)]:
        scaled = getattr(special, name.lower())
        # The scaled functions have a kink at 0, where autograd would not give the slope on the right.
        rows = quarters(lambda x, f=bessel: f(x) / x.exp(), lambda x, f=scaled: f(x) * x.sqrt())
        yield table(name, f"{name.lower()}(x), by quarters. The last is that times sqrt(x), in 1 / x.", rows)
    edges = [*(0.75 + i / 64 for i in range(16)), *(1 + i / 32 for i in range(17))]
    yield table(
        "Log", "log(x), in 16 pieces of [0.75, 1] and 16 of [1, 1.5].", pieces(torch.log, edges, 4, 1.0)
    )
    rows = pieces(lambda x: torch.log1p(torch.exp(-x)), np.linspace(0, 16, 33).tolist())
    yield table("Softplus", "log1p(exp(-x)), in even pieces of [0, 16].", rows)
    rows = pieces(normal_tail, np.linspace(0, 6, 33).tolist())
    yield table("NormalTail", "erfc(x / sqrt(2)) / 2, in even pieces of [0, 6].", rows)
    yield eighths("NormalTailEighths", "The same in 8 pieces, one in each column.", normal_tail, 6, 10)

    asin = over_root(torch.asin)
    yield series(
        "Asin", "(asin(x) / x - 1) / x^2 in x^2", lambda z: (asin(z) - 1) / z, 1e-4, 0.25, 3e-8, "float"
    )
    note = "x * erfc(x / sqrt(2)) * exp(x^2 / 2) / 2 in 1 / x^2"
    mills = lambda u: special.erfcx((2 * u).rsqrt()) * u.rsqrt() / 2  # noqa: E731
    yield series("Mills", note, mills, 1 / 15**2, 1 / 5.99**2, 3e-8, "float")
    yield series("Expm1", "expm1(x) / x", lambda x: x.expm1() / x, -0.3466, 0.3466, 3e-11)
    yield series("Atanh", "atanh(x) / x in x^2", over_root(torch.atanh), 0, 0.02944, 1e-11)
    yield series("Sin", "sin(x) / x in x^2", over_root(torch.sin), 0, 2.468, 1e-9)
    yield series("Tan", "tan(x) / x in x^2", over_root(torch.tan), 0, 0.617, 4e-9)
    yield series("Angle", "atan(x) / x in x^2", over_root(torch.atan), 0, 1, 4e-9)
    note = "erfc(x) * exp(x^2) / t in t = 3 / (3 + x)"
    yield series("Erfc", note, lambda t: special.erfcx(3 / t - 3) / t, 0.2, 1, 4e-9)
    for root in 1, 2:
        over = lambda t, root=root: torch.lgamma(root + t) / t  # noqa: E731
        yield series(f"LgammaAt{root}", f"lgamma({root} + x) / x", over, -1 / 16, 1 / 16, 4e-9)
    yield series("Erfinv", "erfinv(x) / x in w = -log(1 - x^2)", quantile_ratio, 0, 5, 3e-11)
    tail = lambda s: quantile_ratio((s + 0.25) ** -2) * (s + 0.25)  # noqa: E731
    yield series("ErfinvTail", "erfinv(x) / (x * sqrt(w)) in 1 / sqrt(w) - 1/4", tail, -0.152, 0.198, 3e-11)


def main() -> None:
    HEADER.write_text(
        "// Written by `python -m tools.fit`: do not edit. All are minimax fits of the relative error.\n"
        "#pragma once\n\nnamespace torchtf::elementwise {\nnamespace {\n\n"
        "// Lowest powers come first. A piece is a centre, then a polynomial in x - centre.\n"
        "using Pieces = float[32][8];\n\n"
        + "\n".join(declarations())
        + "\n}  // namespace\n}  // namespace torchtf::elementwise\n"
    )


if __name__ == "__main__":
    main()
