"""Keras's methods and torchmetrics' methods as two spellings of one metric."""

import collections
import functools
import itertools
import re
from collections.abc import Callable, Iterable
from typing import Any

import torch
import torchmetrics
from torch import Tensor
from torchmetrics.utilities.distributed import gather_all_tensors
from typing_extensions import Self

from torchtf._core.dtypes import DTypeLike, dtype_name, to_dtype
from torchtf.metrics.arguments import choose_update
from torchtf.metrics.checkpoints import SavedTotals
from torchtf.metrics.state import STATES, UNKNOWN_SHAPE, store
from torchtf.metrics.sync import on_group_device

_default_names: collections.Counter[str] = collections.Counter()


def _default_name(class_name: str) -> str:
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", class_name).lower()
    taken = _default_names[name]
    _default_names[name] += 1
    return f"{name}_{taken}" if taken else name


def _across_processes(method: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Make `method` see the state of all processes, unless a caller has already arranged that."""

    @functools.wraps(method)
    def synced(self: "KerasMetric") -> Any:
        if self._is_synced or not self._to_sync or not self.distributed_available_fn():
            return method(self)
        self.sync(self.dist_sync_fn)
        try:
            return method(self)
        finally:
            self.unsync()

    return synced


class KerasMetric(SavedTotals):
    """The base of every metric here. A subclass writes `update_state` and `result`, as in Keras."""

    # Whether `y_true` and `y_pred` can be swapped with no change in the result.
    _symmetric = False
    # Whether a batch is labels and predictions, whatever a subclass calls them.
    _takes_pair = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # What the class itself defines, or gets from a mixin that comes before its first metric base.
        defined: dict[str, Any] = {}
        for base in cls.__mro__:
            if base is not cls and issubclass(base, KerasMetric):
                break
            defined = {**vars(base), **defined}
        for name in defined.keys() & {"result", "compute"}:
            setattr(cls, name, _across_processes(defined[name]))
        if not cls.__module__.startswith("torchtf."):
            # States that a subclass adds must hold no graph either.
            for name in defined.keys() & {"update_state", "update"}:
                setattr(cls, name, torch.no_grad()(defined[name]))
        # Keras has an older name for the method, and honours an override of either.
        for name, other in itertools.permutations(("reset_state", "reset_states")):
            if name in defined and other not in defined:
                setattr(cls, other, defined[name])
        if "update_state" in defined:
            cls._symmetric = defined.get("_symmetric", False)
            if "update" not in defined:
                cls.update = choose_update(defined["update_state"], cls._takes_pair)  # type: ignore[method-assign]

    def __init__(self, name: str | None = None, dtype: DTypeLike | None = None, **options: Any) -> None:
        super().__init__(**options)
        op = type(self).__name__
        if not isinstance(name, str | None):
            raise TypeError(f"{op}: name must be a string, but is {name!r}")
        self.name = name or _default_name(op)
        self.set_dtype(torch.float32 if dtype is None else dtype)

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the result."""
        return self._result_dtype

    def set_dtype(self, dst_type: DTypeLike) -> Self:
        """Change the dtype of the result. The state keeps its own."""
        op = type(self).__name__
        dtype = to_dtype(op, "dtype", dst_type)
        if dtype.is_complex or dtype == torch.bool:
            raise TypeError(f"{op}: dtype must be a floating or integer type, but is {dtype}")
        self._result_dtype = dtype
        return self

    def update_state(self, *args: Any, **kwargs: Any) -> None:
        """Add a batch."""
        raise NotImplementedError(f"{type(self).__name__} must define update_state")

    def result(self) -> Tensor:
        """The value over every batch since the last reset, on all processes. Every process must call it."""
        raise NotImplementedError(f"{type(self).__name__} must define result")

    def reset_state(self) -> None:
        """Forget every batch, also in the metrics that this one holds."""
        self._clear()
        for child in self.children():
            if isinstance(child, torchmetrics.Metric):
                child.reset()

    reset_states = reset_state

    def update(self, *args: Any, **kwargs: Any) -> None:
        """torchmetrics' name for `update_state`."""
        self.update_state(*args, **kwargs)

    def compute(self) -> Tensor:
        """torchmetrics' name for `result`."""
        return self.result()

    def reset(self) -> None:
        """torchmetrics' name for `reset_state`."""
        self.reset_state()

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Add a batch as `update` does, and return the value of that batch alone."""
        # The metrics that a subclass holds are part of its state.
        held = [part for part in self.modules() if isinstance(part, KerasMetric)] if self._modules else [self]
        sync = self.dist_sync_on_step
        running = [
            part._swap({name: part._initial(name) for name in part._reductions}, sync) for part in held
        ]
        try:
            self.update(*args, **kwargs)
            value = self.compute()
        finally:
            batches = [
                part._swap(state, part.sync_on_compute) for part, state in zip(held, running, strict=True)
            ]
        for part, batch in zip(held, batches, strict=True):
            if batch["total"].device != part.total.device:
                part._move(batch["total"].device)
            part._merge(batch)
        store(self, "_forward_cache", value)
        return value

    def _swap(self, states: dict[str, Any], sync: bool) -> dict[str, Any]:
        """Put these states in, say whether `result` syncs them, and return the ones that were there."""
        replaced = {}
        for name, state in states.items():
            replaced[name] = getattr(self, name)
            store(self, name, state)
        store(self, "_to_sync", sync)
        return replaced

    def _merge(self, later: dict[str, Any]) -> None:
        if len(later) == len(STATES):
            self._add_sums(later["total"], later["count"])
        else:  # A subclass has added states, which torchmetrics merges with the earlier ones as argument.
            earlier = self.metric_state
            for name, state in later.items():
                store(self, name, state)
            with torch.inference_mode(False):
                self._reduce_states(earlier)

    def merge_state(self, metrics: "Iterable[KerasMetric] | KerasMetric | dict[str, Any]") -> None:  # type: ignore[override]
        """Add the state of a list of metrics, as in Keras, or of one metric or state, as in torchmetrics."""
        op = type(self).__name__
        states: list[dict[str, Any]] = []
        for other in [metrics] if isinstance(metrics, dict | torchmetrics.Metric) else metrics:
            if not isinstance(other, dict | type(self)):
                raise ValueError(f"{op}.merge_state: expected a {op}, but got a {type(other).__name__}")
            state: dict[str, Any] = other if isinstance(other, dict) else other._copy_state_dict()
            if state.keys() != self._reductions.keys():
                raise ValueError(
                    f"{op}.merge_state: expected {list(self._reductions)}, but got {list(state)}"
                )
            if problem := self._state_problem(state["total"], state["count"]):
                raise ValueError(f"{op}.merge_state: {problem}")
            states.append(state)
        shapes = {tuple(state["total"].shape) for state in states} - {UNKNOWN_SHAPE}
        if len(shapes) > 1:
            raise ValueError(f"{op}.merge_state: the states must have one shape, but have {sorted(shapes)}")
        for state in states:
            self._follow(state["total"])
            self._merge({**state, **{name: state[name].detach().to(self.total) for name in STATES}})
            self._note_update()

    def _sync_dist(
        self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None
    ) -> None:
        super()._sync_dist(on_group_device(dist_sync_fn), process_group)

    def _quotient(self) -> Tensor:
        """total / count in the state's dtype, and 0 where nothing was counted."""
        return (self.total / self.count).masked_fill_(self.count.logical_not(), 0)

    def _as_mean(self, mean: Tensor) -> Tensor:
        # Keras does not truncate the mean of an integer metric either.
        return mean.to(dtype=self._result_dtype) if self._result_dtype.is_floating_point else mean

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Plot `val`, or the result, as torchmetrics does."""
        return self._plot(val, ax)

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes a metric like this one, with no state."""
        return {"name": self.name, "dtype": dtype_name(self.dtype)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The metric that `get_config`, here or in Keras, described."""
        return cls(**config)

    def extra_repr(self) -> str:
        return f"name={self.name!r}, dtype={self.dtype}"
