"""XLA as a peer."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

from torch import Tensor

from benchmarks.timing import Work


def xla(function: Callable[..., Any], *tensors: Tensor, grad: Tensor | None = None) -> dict[str, Work]:
    """`function(jax.numpy, *arrays)` under `jax.jit`, which reaches XLA at a tenth of `tf.function`'s cost.

    With `grad`, the work includes the backward pass. There is no work without JAX, or for strided tensors,
    which it cannot hold.
    """
    if importlib.util.find_spec("jax") is None or not all(x.is_contiguous() for x in tensors):
        return {}
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    forward = functools.partial(function, jax.numpy)

    def with_backward(upstream: Any, *arrays: Any) -> Any:
        result, pull_back = jax.vjp(forward, *arrays)
        return result, pull_back(upstream)

    inputs = tensors if grad is None else (grad, *tensors)
    arrays = [jax.numpy.array(jax.numpy.from_dlpack(x.detach().contiguous())) for x in inputs]
    jitted = jax.jit(forward if grad is None else with_backward)
    return {"XLA": lambda: jax.block_until_ready(jitted(*arrays))}
