"""Einstein summation."""

import functools
import math
import re
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import TensorLike, snapshot, to_tensor_list
from torchtf._core.dtypes import INDEX, INEXACT, require_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.shapes import broadcast_shape
from torchtf._core.tracing import known
from torchtf.ops.linalg.blas import multiplied
from torchtf.ops.linalg.products import integer_product

_SUMMABLE = INEXACT | INDEX
_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


def _terms(equation: str, count: int) -> tuple[list[str], bool]:
    """Return each input's subscripts, with `*` for an ellipsis, and whether the output keeps ellipses."""
    inputs, arrow, output = equation.replace(" ", "").replace("...", "*").partition("->")
    terms = inputs.split(",")
    if "*" in equation or any(term.replace("*", "", 1).strip(_LETTERS) for term in [*terms, output]):
        raise InvalidArgumentError(f"einsum: equation {equation!r} must have the form 'ij,...jk->...ik'")
    if len(terms) != count:
        raise ValueError(f"einsum: equation {equation!r} takes {len(terms)} inputs, but {count} were given")
    for label in output.replace("*", ""):
        if label not in inputs or output.count(label) > 1:
            raise ValueError(f"einsum: output label {label!r} of {equation!r} is repeated, or in no input")
    return terms, "*" in output or not arrow


def _label_sizes(equation: str, operands: list[Tensor]) -> dict[str, int]:
    """Check the shapes, and return the size that each letter stands for."""
    terms, keeps_batch = _terms(equation, len(operands))
    sizes: dict[str, int] = {}
    batches = {}
    for index, (term, x) in enumerate(zip(terms, operands, strict=True)):
        shape = x.shape
        head, ellipsis, tail = term.partition("*")
        extra = len(shape) - len(head) - len(tail)
        if extra < 0 or (extra and not (ellipsis and keeps_batch)):
            raise InvalidArgumentError(
                f"einsum: inputs[{index}] of shape {tuple(shape)} has axes that {equation!r} does not match"
            )
        if extra:
            batches[f"inputs[{index}]'s ellipsis"] = shape[len(head) : len(head) + extra]
            shape = shape[: len(head)] + shape[len(head) + extra :]
        for label, size in zip(head + tail, shape, strict=True):
            if known(sizes.setdefault(label, size) != size):
                raise InvalidArgumentError(
                    f"einsum: label {label!r} of {equation!r} has size {sizes[label]}, but {size} in "
                    f"inputs[{index}] of shape {tuple(x.shape)}"
                )
    if len(batches) > 1:
        broadcast_shape("einsum", **batches)
    return sizes


def _contract(equation: str, *operands: Tensor) -> Tensor:
    return torch.einsum(equation.replace("*", "..."), *operands)


def _pair_by_pair(equation: str, operands: list[Tensor], sizes: dict[str, int]) -> Tensor:
    """Contract integers from left to right, on a device that has no integer matmul."""
    terms, _ = _terms(equation, len(operands))
    _, arrow, output = equation.replace(" ", "").replace("...", "*").partition("->")
    if not arrow:
        output = "*" + "".join([label for label in sorted(sizes) if "".join(terms).count(label) == 1])
    result, labels = operands[0], terms[0]
    for index in range(1, len(terms)):
        both, needed = labels + terms[index], "".join(terms[index + 1 :]) + output
        kept = "*" + "".join([label for label in sizes if label in both and label in needed])
        count = math.prod([size for label, size in sizes.items() if label in both and label not in needed])
        step = functools.partial(_contract, f"{labels},{terms[index]}->{kept}")
        result, labels = integer_product(result, operands[index], count, step), kept
    return _contract(f"{labels}->{output}", result)


@functools.lru_cache(256)
def _matmul_plan(equation: str) -> tuple[list[list[int]], list[int]] | None:
    """Return what makes `equation` a batched matmul, if anything does.

    That is the axis orders of both inputs and of the product, and the numbers of batch, row, inner and
    column axes.
    """
    match = re.fullmatch(r"([a-zA-Z]+),([a-zA-Z]+)->([a-zA-Z]+)", equation.replace(" ", ""))
    if match is None or any(len(set(term)) < len(term) for term in match.groups()):
        return None
    a, b, out = match.groups()
    batch, inner = [x for x in out if x in a and x in b], [x for x in a if x in b and x not in out]
    row, column = [x for x in a if x not in b], [x for x in b if x not in a]
    product = batch + row + column
    if not (row and inner and column) or sorted(product) != sorted(out):
        return None
    terms = [(a, batch + row + inner), (b, batch + inner + column), (product, out)]
    orders = [[before.index(x) for x in after] for before, after in terms]
    return orders, [len(batch), len(row), len(inner), len(column)]


def _ordered(x: Tensor, order: list[int]) -> Tensor:
    return x if order == sorted(order) else x.permute(order)


def _as_matmul(equation: str, a: Tensor, b: Tensor) -> Tensor | None:
    """Return the result if one matmul gives it. For small inputs `torch.einsum` takes twice as long."""
    plan = _matmul_plan(equation) if a.dtype in INEXACT and not is_compiling() else None
    if plan is None:
        return None
    (of_a, of_b, of_product), (batch, rows, inner, columns) = plan
    if a.dim() != len(of_a) or b.dim() != len(of_b):
        return None
    a, b = _ordered(a, of_a), _ordered(b, of_b)
    left, right = list(a.shape), list(b.shape)
    if left[:batch] + left[-inner:] != right[:-columns]:
        return None
    if rows == inner == columns == 1:
        return _ordered(multiplied(a, b), of_product)
    a, b = a.flatten(-inner).flatten(batch, -2), b.flatten(-columns).flatten(batch, -2)
    return _ordered(multiplied(a, b).view(left[:-inner] + right[-columns:]), of_product)


@export("einsum")
def einsum(equation: str, *inputs: TensorLike, **kwargs: Any) -> Tensor:
    """Multiply the inputs, and sum over the labels that the output of `equation` lacks.

    Unlike in `torch.einsum`, a label has one size everywhere (only `...` broadcasts), `...` is never summed
    away, and int32 stays int32. `name` and `optimize` change no result.

    >>> tf.einsum("ij,j->i", tf.constant([[1, 2], [3, 4]]), tf.constant([1, 1]))
    tensor([3, 7], dtype=torch.int32)
    """
    for keyword in kwargs:
        if keyword not in ("name", "optimize"):
            raise TypeError(f"einsum: the keywords are name and optimize, not {keyword}")
    operands = to_tensor_list("einsum", "inputs", inputs)
    if len(operands) == 2 and (result := _as_matmul(equation, *operands)) is not None:
        return result
    sizes = _label_sizes(equation, operands)
    dtype = operands[0].dtype
    require_dtype("einsum", "inputs", dtype, _SUMMABLE)
    if dtype in INDEX and len(operands) > 1 and not operands[0].is_cpu:
        return _pair_by_pair(equation, operands, sizes)
    if dtype is torch.int32:
        # torch widens the partial sums, and then refuses to multiply them by the other operands.
        return torch.einsum(equation, *[x.long() for x in operands]).int()
    result = torch.einsum(equation, *operands)
    return snapshot(inputs[0], result) if len(inputs) == 1 else result
