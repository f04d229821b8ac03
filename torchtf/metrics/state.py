"""The two tensors that every metric keeps: their dtype and their device."""

from collections.abc import Callable, KeysView
from typing import Any

import torch
import torchmetrics
from torch import Tensor
from torch._C import _increment_version
from torch.compiler import is_compiling
from torchmetrics.utilities.exceptions import TorchMetricsUserError
from typing_extensions import Self

from torchtf._core.devices import from_host

STATES = ("total", "count")
# The shape of a state whose real shape comes with the first batch.
UNKNOWN_SHAPE = (0,)


def state_dtype(device: torch.device) -> torch.dtype:
    """float64, where the device has it."""
    return torch.float32 if device.type == "mps" else torch.float64


def store(metric: torch.nn.Module, name: str, value: Any) -> None:
    """Set a plain attribute. `Module.__setattr__` costs as much as a whole update."""
    super(torch.nn.Module, metric).__setattr__(name, value)


def add_to(state: Tensor, amount: Tensor | float) -> None:
    """Add in place. torch.compile silently drops a write to a float64 scalar, unless it is through a view."""
    (state.unsqueeze(0) if is_compiling() else state).add_(amount)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """The tensor on `device`. A copy from the host does not wait for the device."""
    return from_host(tensor, device) if tensor.is_cpu else tensor.to(device)


class _OwnKeys(KeysView[str]):
    def __eq__(self, other: object) -> bool:
        return other is self


class _Defaults(dict[str, Any]):
    """Default states whose names equal no other metric's.

    `MetricCollection` compares these names, and then the states after the first batch, to decide that
    two metrics are the same and update only one of them from then on.
    """

    def keys(self) -> Any:
        return _OwnKeys(self)


class Totals(torchmetrics.Metric):
    """A `torchmetrics.Metric` whose state is `total` and `count`, which updates add to in place."""

    total: Tensor
    count: Tensor
    is_differentiable = False
    full_state_update = False
    __hash__ = object.__hash__

    def __init__(self, **options: Any) -> None:
        if options.pop("compute_with_cache", False):
            raise ValueError(
                f"{type(self).__name__}: compute_with_cache must be False, but is True: a process that "
                "answered from its cache would leave the others waiting to sync"
            )
        super().__init__(compute_with_cache=False, **options)
        del self.update, self.compute
        # Compiled updates count themselves in a tensor, since reading an int would recompile them. The flag
        # says that there were any without a wait for the device.
        self._updated_in_graph = False
        with torch.inference_mode(False):
            self._graph_updates = torch.zeros((), dtype=torch.int64, device="cpu")
        self._defaults = _Defaults()
        for name in STATES:
            self.add_state(name, torch.zeros((), dtype=torch.float64, device="cpu"), "sum")
        self._move(torch.get_default_device())

    def _wrap_update(self, update: Callable[..., Any]) -> Callable[..., Any]:
        return update

    def _wrap_compute(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        return compute

    def __setattr__(self, name: str, value: Any) -> None:
        # Every way to replace the state comes through here. A copy is shared with nobody, holds no graph,
        # and can be added to outside inference mode.
        if name in STATES:
            with torch.inference_mode(False):
                value = torch.as_tensor(value).detach()
                store(self, name, value.to(state_dtype(value.device), copy=True))
        else:
            super().__setattr__(name, value)

    @property
    def device(self) -> torch.device:
        """Where the state is."""
        return self.total.device

    @property
    def update_called(self) -> bool:
        """Whether the metric has taken a batch or a checkpoint since it was last reset."""
        return self._updated_in_graph or self._update_count > 0

    @property
    def update_count(self) -> int:
        """How many batches the metric has taken since it was last reset."""
        in_graph = self._updated_in_graph and not self._graph_updates.is_meta
        return self._update_count + (int(self._graph_updates) if in_graph else 0)

    def _initial(self, name: str) -> Any:
        if name in STATES:
            return torch.zeros_like(self.total)
        default = self._defaults[name]
        return default.to(self.device, copy=True) if isinstance(default, Tensor) else []

    def _clear(self) -> None:
        with torch.inference_mode(False):
            for name in self._reductions:
                store(self, name, self._initial(name))
            store(self, "_graph_updates", torch.zeros_like(self._graph_updates))
        store(self, "_update_count", 0)
        store(self, "_updated_in_graph", False)
        store(self, "_is_synced", False)
        store(self, "_cache", None)
        store(self, "_forward_cache", None)

    def _follow(self, batch: Tensor) -> None:
        """Go to the batch's device, but never back to the host, which would wait for the device."""
        if batch.device != self.total.device and (
            not batch.is_cpu or (self.total.is_meta and not self.update_called)
        ):
            self._move(batch.device)

    def _add_sums(self, total: Tensor, count: Tensor) -> None:
        own_total, own_count = self._writable()
        add_to(own_total, total)
        add_to(own_count, count)

    def _writable(self) -> tuple[Tensor, Tensor]:
        """The state, for a write in place."""
        if self._is_synced:
            raise TorchMetricsUserError(f"{type(self).__name__}: call unsync() before adding a batch")
        state = self.total, self.count
        if is_compiling():
            return state
        # Compiled code that replaces the state does not honour `inference_mode(False)`.
        if state[0].is_inference():
            self.total, self.count = state
            return self.total, self.count
        # The kernel writes behind the back of autograd, which may have saved the state for a backward pass.
        _increment_version(state)
        return state

    def _note_update(self) -> None:
        if is_compiling():
            store(self, "_updated_in_graph", True)
            add_to(self._graph_updates, 1)
        else:
            self.__dict__["_update_count"] += 1

    def _move(self, device: torch.device) -> None:
        with torch.inference_mode(False):
            for name in (*self._reductions, "_graph_updates"):
                store(self, name, moved(getattr(self, name), device, name in STATES))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:  # type: ignore[override]
        # `fn` may also be a cast, such as a parent module's `.to(torch.bfloat16)`: take its device alone.
        torch.nn.Module._apply(self, fn, recurse)
        device = fn(torch.empty(0, dtype=torch.float32, device=self.device)).device
        if device != self.device:
            self._move(device)
        return self

    def _accepts_shape(self, shape: torch.Size) -> bool:
        return shape == self.total.shape

    def _state_problem(self, total: Any, count: Any) -> str | None:
        """Why these cannot be this metric's state, if they cannot."""
        if not (isinstance(total, Tensor) and isinstance(count, Tensor)):
            return (
                f"total and count must be tensors, but are {type(total).__name__} and {type(count).__name__}"
            )
        if total.shape != count.shape or not self._accepts_shape(total.shape):
            return (
                f"total and count must have shape {tuple(self.total.shape)}, but have "
                f"{tuple(total.shape)} and {tuple(count.shape)}"
            )
        return None


def moved(state: Any, device: torch.device, widen: bool) -> Any:
    """A state, or a list of them, on `device`. With `widen` it takes that device's `state_dtype`."""
    if not isinstance(state, Tensor):
        return [moved(item, device, widen) for item in state]
    dtype = state_dtype(device) if widen else state.dtype
    if state.is_meta:
        return torch.zeros(state.shape, dtype=dtype, device=device)
    return send(state.to(dtype), device) if state.is_cpu else state.to(device).to(dtype)
