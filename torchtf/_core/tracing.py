"""Checks that stay valid while torch traces the code."""

import torch
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.compiler import is_compiling, is_dynamo_compiling


def known(condition: bool) -> bool:
    """Return `condition`, or False if it depends on values that tracing cannot see.

    A size taken from a tensor, as in `tf.shape(x)[0]`, has no value under `torch.compile`, and a
    plain `if` on it would stop compilation. torch's own checks then cover it at run time.
    """
    if condition is not False and condition is not True and is_compiling():
        # Imported here because it loads sympy, which takes longer than all of torchtf.
        from torch.fx.experimental.symbolic_shapes import guard_or_false

        return guard_or_false(condition)
    return condition


def recorded() -> bool:
    """Whether a compiler, a tracer or a dispatch mode sees the torch calls that are made now."""
    return is_dynamo_compiling() or _len_torch_dispatch_stack() > 0 or _is_tracing()


def exporting() -> bool:
    """Whether `torch.export` is tracing. In torch 2.10, `is_exporting` holds under `torch.compile` too."""
    return torch.compiler._is_exporting_flag


def readable(x: torch.Tensor) -> bool:
    """Whether Python can look at the values of `x` now, without waiting for a device."""
    return (
        x.is_cpu
        and not is_compiling()
        and not _is_tracing()
        # In torch 2.10 only the type shows that a backward rule is being compiled.
        and (type(x) is torch.Tensor or not isinstance(x, (FakeTensor, FunctionalTensor)))
        and not _are_functorch_transforms_active()
    )


def same_shape(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Whether two shapes agree, as far as tracing can tell."""
    if is_compiling():
        return len(a) == len(b) and not any(known(m != n) for m, n in zip(a, b, strict=True))
    return a == b
