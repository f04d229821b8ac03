"""`GradientTape`, over torch's autograd."""

import contextlib
import enum
from collections.abc import Iterable, Iterator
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
from torchtf._core.nesting import unwrap
from torchtf.ops.runtime.backward import Backward
from torchtf.ops.runtime.nest import flatten, rebuild
from torchtf.ops.runtime.recording import Recording, any_active, lend, take_back
from torchtf.ops.runtime.results import follows_a_gradient, mark, owned, without_graph


@export("UnconnectedGradients")
class UnconnectedGradients(enum.Enum):
    """What a tape gives for a source on which the target does not depend: None, or zeros."""

    NONE = "none"
    ZERO = "zero"


def _wants_zeros(choice: UnconnectedGradients | str) -> bool:
    return (
        choice is not UnconnectedGradients.NONE and UnconnectedGradients(choice) is UnconnectedGradients.ZERO
    )


def _listed(structure: Any) -> Any:
    """Return `structure`, or a list for the likes of `module.parameters()`."""
    return list(structure) if isinstance(structure, (Iterator, torch.nn.ParameterList)) else structure


def _tensors(op: str, arg: str, structure: Any, error: type[Exception] = TypeError) -> list[Tensor]:
    atoms = [atom if type(atom) is Tensor else unwrap(atom) for atom in flatten(structure)]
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
        self._recording.start()
        self._modes.append((torch.is_grad_enabled(), torch.autograd.is_multithreading_enabled()))
        torch.set_grad_enabled(True)
        # A device's backward thread has a clock of its own, by which the tape could not date its nodes.
        torch._C._set_multithreading_enabled(False)
        return self

    def __exit__(self, *exception: object) -> None:
        if is_compiling():
            return torch.compiler.disable(GradientTape.__exit__)(self)
        if self._recording is not None:
            self._recording.stop()
        grad_enabled, multithreading = self._modes.pop()
        torch.set_grad_enabled(grad_enabled)
        torch._C._set_multithreading_enabled(multithreading)

    def _current(self, op: str) -> Recording:
        if self._recording is None:
            raise RuntimeError(f"{op}: the tape was never entered, or is not persistent and was used already")
        return self._recording

    def watch(self, tensor: Any) -> None:
        """Track a tensor, or a structure of them, from here on. Integers have no gradient."""
        if is_compiling():
            return torch.compiler.disable(GradientTape.watch)(self, tensor)
        op = "GradientTape.watch"
        for x in _tensors(op, "tensor", _listed(tensor), ValueError):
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

    def _backward(
        self,
        op: str,
        targets: list[Tensor],
        sources: list[Tensor],
        passes: Iterable[list[Tensor]],
        many: bool,
    ) -> list[list[Tensor | None]]:
        """Return the sources' gradients for each list of seeds in `passes`: one list, unless `many`."""
        recording = self._current(op)
        if not self._persistent:
            recording.close()
            self._recording = None
        lent, multithreading = lend(recording.tensors()), torch.autograd.is_multithreading_enabled()
        try:
            torch._C._set_multithreading_enabled(False)
            plan, enabled = Backward(recording, targets, sources), torch.is_grad_enabled()
            nested = enabled and any_active()
            # A gradient for an input, as in a gradient penalty, may be headed for `loss.backward()`.
            inputs = [x for x in sources if type(x) is Tensor or not isinstance(x, torch.nn.Parameter)]
            for_torch = enabled and not nested and plan.joins_torch_graph and bool(inputs)
            # In a loop that feeds gradients back, such graphs would hold the activations of every step.
            looping = for_torch and follows_a_gradient(inputs)
            differentiable = nested or (for_torch and not looping)
            shared = plan.meets_other_threads or recording.is_shared()
            retain = many or self._persistent or differentiable or shared
            rows = [plan.run(seeds, retain, differentiable) for seeds in passes]
            if looping:
                rows = [without_graph(row, [*plan.leaves.values(), *inputs]) for row in rows]
            for row in rows if for_torch else ():
                mark(row)
            return rows
        finally:
            torch._C._set_multithreading_enabled(multithreading)
            take_back(lent)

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
        zeros, sources = _wants_zeros(unconnected_gradients), _listed(sources)
        targets, inputs = _tensors(op, "target", target), _tensors(op, "sources", sources)
        seeds = _seeds(op, targets, output_gradients)
        (grads,) = self._backward(op, targets, inputs, [seeds], False)
        pairs = zip(inputs, owned(grads, inputs, () if output_gradients is None else seeds), strict=True)
        return rebuild(sources, iter([torch.zeros_like(x) if zeros and g is None else g for x, g in pairs]))

    def _rows(self, op: str, y: Tensor, sources: list[Tensor], lead: int, zeros: bool) -> list[Tensor | None]:
        """Differentiate each element of `y` after its `lead` axes in turn, and stack the results there."""
        count, outer = y.shape[lead:].numel(), y.shape[:lead]
        positions = torch.arange(count, device=y.device).view(y.shape[lead:])
        passes = ([(positions == each).to(y.dtype).expand(y.shape)] for each in range(count))
        rows = self._backward(op, [y], sources, passes, True)
        results: list[Tensor | None] = []
        for index, x in enumerate(sources):
            shape = outer + y.shape[lead:] + x.shape[lead:]
            if parts := [grad for row in rows if (grad := row[index]) is not None]:
                results.append(torch.stack(parts, lead).view(shape))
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
        zeros, sources = _wants_zeros(unconnected_gradients), _listed(sources)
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
