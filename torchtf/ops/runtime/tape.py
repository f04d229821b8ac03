"""`GradientTape`, over torch's autograd."""

import contextlib
import enum
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active
from torch.compiler import is_compiling

from torchtf._core.convert import to_tensor
from torchtf._core.devices import move
from torchtf._core.dtypes import INEXACT
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf.ops.runtime.backward import Backward
from torchtf.ops.runtime.nest import flatten, rebuild
from torchtf.ops.runtime.recording import Recording, any_active, lending


@export("UnconnectedGradients")
class UnconnectedGradients(enum.Enum):
    """What a tape gives for a source on which the target does not depend: None, or zeros."""

    NONE = "none"
    ZERO = "zero"


def _tensors(op: str, arg: str, structure: Any, error: type[Exception] = TypeError) -> list[Tensor]:
    atoms = flatten(structure)
    for atom in atoms:
        if not isinstance(atom, Tensor):
            raise error(f"{op}: {arg} must hold tensors or Variables, not {type(atom).__name__}")
    return atoms


def _seeds(op: str, targets: list[Tensor], given: Any) -> list[Tensor]:
    values = [None] * len(targets) if given is None else flatten(given)
    if len(values) != len(targets):
        raise ValueError(f"{op}: output_gradients must hold {len(targets)} tensors, not {len(values)}")
    seeds = []
    for y, value in zip(targets, values, strict=True):
        if value is None:
            seeds.append(torch.ones_like(y))
            continue
        seed = move(
            op, "output_gradients", to_tensor(op, "output_gradients", value, y.dtype, y.device), y.device
        )
        try:
            seeds.append(seed.expand(y.shape))
        except RuntimeError:
            raise InvalidArgumentError(
                f"{op}: output_gradients must have shape {tuple(y.shape)}, not {tuple(seed.shape)}"
            ) from None
    return seeds


@export("GradientTape")
class GradientTape:
    """Records the ops in its context, to differentiate them afterwards.

    It tracks the tensors given to `watch`, and unless `watch_accessed_variables` is false, every trainable
    Variable and `torch.nn.Parameter`. Whatever was computed outside its context is a constant to it. It
    works under `torch.no_grad`, and leaves `.grad` and `requires_grad` as it found them. Unless it is
    `persistent` it gives one set of gradients.

    >>> x = tf.constant(3.0)
    >>> with tf.GradientTape() as tape:
    ...     tape.watch(x)
    ...     y = x * x
    >>> tape.gradient(y, x)
    tensor(6.)
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent, self._watches_variables = persistent, watch_accessed_variables
        self._recording: Recording | None = None
        self._modes: list[tuple[bool, bool]] = []

    def __enter__(self) -> "GradientTape":
        if is_compiling():
            return torch.compiler.disable(GradientTape.__enter__)(self)
        if torch.is_inference_mode_enabled() or _are_functorch_transforms_active():
            raise RuntimeError("GradientTape: it cannot record under torch.inference_mode or torch.func")
        if self._recording is None:
            self._recording = Recording(self._watches_variables)
        elif self._recording.active:
            raise ValueError("GradientTape: it is recording already, so it cannot be entered again")
        self._modes.append((torch.is_grad_enabled(), torch.autograd.is_multithreading_enabled()))
        torch.set_grad_enabled(True)
        # A device's backward thread has a clock of its own, by which the tape could not date its nodes.
        torch.autograd.set_multithreading_enabled(False)
        self._recording.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if is_compiling():
            return torch.compiler.disable(GradientTape.__exit__)(self)
        if self._recording is not None:
            self._recording.stop()
        grad_enabled, multithreading = self._modes.pop()
        torch.set_grad_enabled(grad_enabled)
        torch.autograd.set_multithreading_enabled(multithreading)

    def _current(self, op: str) -> Recording:
        if self._recording is None:
            raise RuntimeError(f"{op}: the tape was never entered, or is not persistent and was used already")
        return self._recording

    def watch(self, tensor: Any) -> None:
        """Track a tensor, or a structure of them, from here on. Integers have no gradient."""
        if is_compiling():
            return torch.compiler.disable(GradientTape.watch)(self, tensor)
        op = "GradientTape.watch"
        for x in _tensors(op, "tensor", tensor, ValueError):
            if x.dtype in INEXACT:
                self._current(op).watch(x)

    def watched_variables(self) -> tuple[Tensor, ...]:
        """Raise: torch does not say which Variables an op has read."""
        raise NotImplementedError(
            "GradientTape.watched_variables: list the Variables, as module.parameters() does"
        )

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Return a context whose ops this tape does not record. Other tapes still do."""
        recording = self._current("GradientTape.stop_recording")
        if not recording.active:
            raise ValueError("GradientTape.stop_recording: the tape is not recording")
        recording.stop()
        try:
            yield
        finally:
            recording.start()

    def reset(self) -> None:
        """Forget what was recorded and watched so far, and go on recording."""
        recording = self._current("GradientTape.reset")
        if not recording.active:
            raise ValueError("GradientTape.reset: the tape is not recording")
        recording.close()
        self._recording = Recording(self._watches_variables)
        self._recording.start()

    @contextlib.contextmanager
    def _backward(self, op: str, targets: list[Tensor], sources: list[Tensor]) -> Iterator[Any]:
        """Yield the plan, whether its graph must outlive it, and whether the gradients get a graph."""
        recording = self._current(op)
        if not self._persistent:
            recording.close()
            self._recording = None
        nested = any_active()
        with lending(recording.tensors()), torch.autograd.set_multithreading_enabled(False):
            plan = Backward(recording, targets, sources)
            # A gradient for an input, as in a gradient penalty, may be headed for `loss.backward()`.
            for_torch = plan.joins_torch_graph and not all(isinstance(x, torch.nn.Parameter) for x in sources)
            differentiable = torch.is_grad_enabled() and (nested or for_torch)
            yield plan, self._persistent or differentiable or recording.is_shared(), differentiable

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """Return the gradient of the sum of `target` for each source, in the structure of `sources`.

        `output_gradients` weights the targets. A source that is not tracked, or on which the target does
        not depend, gives None, or zeros with `unconnected_gradients="zero"`.
        """
        if is_compiling():
            eager = torch.compiler.disable(GradientTape.gradient)
            return eager(self, target, sources, output_gradients, unconnected_gradients)
        op = "GradientTape.gradient"
        zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        targets, inputs = _tensors(op, "target", target), _tensors(op, "sources", sources)
        seeds = _seeds(op, targets, output_gradients)
        with self._backward(op, targets, inputs) as (plan, retain, differentiable):
            grads = plan.run(seeds, retain, differentiable)
        pairs = zip(inputs, grads, strict=True)
        return rebuild(sources, iter([torch.zeros_like(x) if zeros and g is None else g for x, g in pairs]))

    def _rows(self, op: str, y: Tensor, sources: list[Tensor], lead: int, zeros: bool) -> list[Tensor | None]:
        """Differentiate each element of `y` after its `lead` axes in turn, and stack the results there."""
        count, outer = y.shape[lead:].numel(), y.shape[:lead]
        positions = torch.arange(count, device=y.device).view(y.shape[lead:])
        with self._backward(op, [y], sources) as (plan, _, differentiable):
            seeds = ((positions == each).to(y.dtype).expand(y.shape) for each in range(count))
            rows = [plan.run([seed], True, differentiable) for seed in seeds]
        results: list[Tensor | None] = []
        for index, x in enumerate(sources):
            shape = outer + y.shape[lead:] + x.shape[lead:]
            if rows and rows[0][index] is not None:
                results.append(torch.stack([row[index] for row in rows], lead).view(shape))
            else:
                results.append(x.new_zeros(shape) if zeros or not rows else None)
        return results

    def jacobian(
        self,
        target: Tensor,
        sources: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """Return each source's derivatives, of shape `target.shape + source.shape`.

        It takes one backward pass for each element of `target`.
        """
        op = "GradientTape.jacobian"
        zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        y, inputs = to_tensor(op, "target", target), _tensors(op, "sources", sources)
        return rebuild(sources, iter(self._rows(op, y, inputs, 0, zeros)))

    def batch_jacobian(
        self,
        target: Tensor,
        source: Tensor,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Tensor:
        """Return the Jacobian `[b, *ys, *xs]` of `[b, *ys]` for `[b, *xs]`, whose rows are independent."""
        op = "GradientTape.batch_jacobian"
        UnconnectedGradients(unconnected_gradients)
        y, x = _tensors(op, "target and source", [target, source])
        if y.dim() < 2 or x.dim() < 2 or len(y) != len(x):
            raise ValueError(
                f"{op}: target and source must have rank 2 or more and one batch size, not shapes "
                f"{tuple(y.shape)} and {tuple(x.shape)}"
            )
        (result,) = self._rows(op, y, [x], 1, True)
        assert result is not None
        return result
