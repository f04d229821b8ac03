"""Making the gradients that autograd gives safe to hand out."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from torchtf.ops.runtime.custom_gradients import Override

_MARK = "torchtf.gradient"
# An update rule is a few ops long. Looking further would cost a walk over the whole past at each step.
_NEARBY_NODES = 256


def owned(
    grads: Sequence[Tensor | None], sources: Sequence[Tensor], given: Sequence[Tensor]
) -> list[Tensor | None]:
    """Return the gradients in memory of their own, laid out like their sources, as `.grad` must be.

    autograd gives one tensor to both terms of a sum, which `clip_grad_norm_` would then scale twice.
    """
    taken = {x.untyped_storage().data_ptr() for x in given if type(x) is Tensor}
    results = []
    for grad, x in zip(grads, sources, strict=True):
        if type(grad) is Tensor and grad.layout is x.layout is torch.strided:
            memory = grad.untyped_storage().data_ptr()
            if memory in taken or grad.stride() != x.stride():
                grad = torch.empty_like(x).copy_(grad)
            else:
                taken.add(memory)
        results.append(grad)
    return results


def mark(grads: Sequence[Tensor | None]) -> None:
    """Let `follows_a_gradient` recognise these."""
    for grad in grads:
        if grad is not None and grad.grad_fn is not None:
            grad.grad_fn.metadata[_MARK] = True  # type: ignore[index]


def follows_a_gradient(sources: Sequence[Tensor]) -> bool:
    """Whether a source was just computed from a marked gradient, as in gradient ascent on an input."""
    nodes = [x.grad_fn for x in sources if x.grad_fn is not None]
    for node in itertools.islice(nodes, _NEARBY_NODES):
        if _MARK in node.metadata:  # type: ignore[operator]
            return True
        nodes += [child for child, _ in node.next_functions if child is not None]
    return False


def without_graph(grads: Sequence[Tensor | None], inputs: Sequence[Tensor]) -> list[Tensor | None]:
    """Return plain gradients as functions of `inputs` that raise rather than lose a term of a derivative."""
    count = len(inputs)

    def refuse(*upstream: Tensor) -> list[None]:
        if any(each.any() for each in upstream):
            raise RuntimeError(
                "GradientTape.gradient: the gradient for a source that came from an earlier gradient keeps "
                "no graph; to differentiate such steps take them in an outer tape, else use tf.stop_gradient"
            )
        return [None] * count

    present = iter(Override.apply(refuse, [grad for grad in grads if grad is not None], *inputs))
    return [None if grad is None else next(present) for grad in grads]
