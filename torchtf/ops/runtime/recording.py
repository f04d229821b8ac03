"""What a gradient tape has seen, in terms of torch's autograd graph.

torch numbers its graph nodes in the order in which a thread makes them. That number is the clock here: a
tape is a thread, the spans of time in which it recorded, and the time at which it began to watch each tensor.
"""

import bisect
import math
import threading
import weakref
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._C._autograd import _get_sequence_nr as now
from torch._C._autograd import _unsafe_set_version_counter
from torch.compiler import is_compiling

from torchtf.ops.runtime.threads import this_thread, thread_of


class _Thread(threading.local):
    def __init__(self) -> None:
        self.recordings: set[weakref.ref[Recording]] = set()


_thread = _Thread()
# By id, each tensor that requires a gradient only because tapes watch it, and how many do.
_lent: dict[int, int] = {}
_lending = threading.RLock()
# A persistent tape may be forgotten while training goes on, so what it keeps while idle is bounded.
_IDLE_ENTRIES = 1000


def is_trainable(x: Tensor) -> bool:
    """Whether `x` is a Variable or Parameter that tapes watch by themselves."""
    return isinstance(x, torch.nn.Parameter) and (x.requires_grad if is_compiling() else owns_gradient(x))


def owns_gradient(x: Tensor) -> bool:
    """Whether `x` would require a gradient if no tape watched it."""
    return x.requires_grad and id(x) not in _lent


def key_of(x: Tensor) -> Hashable:
    """Return what names `x` on an edge of the graph."""
    return id(x) if x.grad_fn is None else (x.grad_fn, x.output_nr)


def _on_graph(x: Tensor) -> bool:
    if not x.requires_grad or x.grad_fn is not None or x._base is None:
        return x.requires_grad
    # A view taken while its base needed no gradient claims one now, but no gradient reaches it.
    with torch.enable_grad():
        return x.view_as(x).grad_fn.next_functions[0][0] is not None  # type: ignore[union-attr]


def lend(tensors: Iterable[Tensor]) -> list[Tensor]:
    """Make the tensors require a gradient, and return those that `take_back` must be given afterwards."""
    with _lending:
        lent = [x for x in tensors if id(x) in _lent or not _on_graph(x)]
        for x in lent:
            x.requires_grad_()
            _lent[id(x)] = _lent.get(id(x), 0) + 1
    return lent


def take_back(lent: list[Tensor]) -> None:
    """Undo `lend`."""
    with _lending:
        for x in lent:
            _lent[id(x)] -= 1
            if not _lent[id(x)]:
                del _lent[id(x)]
                if x.is_leaf:
                    x.requires_grad_(False)


def overwrite(variable: Tensor, value: Tensor) -> None:
    """Give `variable` a value, perhaps of another shape, which it then owns."""
    with torch.no_grad():
        if variable.shape == value.shape:
            variable.copy_(value)
        else:
            variable.set_(value.to(variable.device, copy=True))  # type: ignore[call-overload]


@dataclass
class Overwritten:
    """The value that a Variable had until `time`."""

    time: int
    variable: Tensor
    value: Tensor | None
    version: int

    def swap(self) -> None:
        """Exchange the Variable's value with the one kept here, and hide that from autograd."""
        version, self.version = self.version, self.variable._version
        if self.value is not None:
            value, self.value = self.value, self.variable.detach().clone()
            overwrite(self.variable, value)
        _unsafe_set_version_counter((self.variable,), (version,))


class Recording:
    """The spans, watched tensors and overwritten values of one tape."""

    def __init__(self, watches_variables: bool) -> None:
        self.watches_variables = watches_variables
        self.thread = this_thread()
        self.spans: list[list[Any]] = []
        self.watched: dict[Hashable, tuple[Tensor, int]] = {}
        self.overwritten: list[Overwritten] = []
        self._last_overwrite: dict[int, int] = {}
        self._loans: list[Tensor] = []
        self._peers = _thread.recordings
        self._peers.add(weakref.ref(self, self._peers.discard))

    @property
    def active(self) -> bool:
        """Whether it records now."""
        return bool(self.spans) and self.spans[-1][1] == math.inf

    def _require_own_thread(self) -> None:
        if self._peers is not _thread.recordings:
            raise RuntimeError("GradientTape: only the thread that first entered it can record or watch")

    def start(self) -> None:
        """Begin a span."""
        self._require_own_thread()
        if self.watched:
            self._loans = lend(self.tensors())
        # A cast that autocast has kept would date from the wrong side of the span's edge.
        torch.clear_autocast_cache()
        self.spans.append([now(), math.inf])

    def stop(self) -> None:
        """End the span, if one is open."""
        if self.active:
            self.spans[-1][1] = now()
            torch.clear_autocast_cache()
            take_back(self._loans)
            self._loans = []

    def close(self) -> None:
        """Stop for good."""
        self.stop()
        self._peers.discard(weakref.ref(self))

    def watch(self, x: Tensor) -> None:
        """Track `x` from now on."""
        self._require_own_thread()
        if self.active:
            self._loans += lend([x])
            torch.clear_autocast_cache()
        self.watched.setdefault(key_of(x), (x, now()))

    def tensors(self) -> list[Tensor]:
        """Return the watched tensors."""
        return [x for x, _ in self.watched.values()]

    def is_own(self, node: Any) -> bool:
        """Whether the tape's thread made `node`, so that its number is a time on the tape's clock."""
        return thread_of(node) == self.thread

    def covers(self, time: int) -> bool:
        """Whether it was recording at `time`."""
        index = bisect.bisect(self.spans, [time, math.inf])
        return index > 0 and time < self.spans[index - 1][1]

    def is_shared(self) -> bool:
        """Whether another tape, which may yet be asked for gradients, recorded at the same time."""
        start, end = self.spans[0][0], self.spans[-1][1]
        others = [each.spans for each in _recordings() if each is not self and each.spans]
        return any(spans[0][0] < end and start < spans[-1][1] for spans in others)

    def keep_value(self, variable: Tensor) -> None:
        """Keep the value of `variable`, or its version alone if nothing was recorded since the last time."""
        time = now()
        last = self._last_overwrite.get(id(variable), self.spans[0][0] if self.spans else math.inf)
        if last >= time:
            return
        needed = last < self.spans[-1][1]
        # Should the tape resume, autograd passes through the ops of this pause, and checks their versions.
        if needed or len(self.overwritten) < _IDLE_ENTRIES:
            self._last_overwrite[id(variable)] = time
            value = variable.detach().clone() if needed else None
            self.overwritten.append(Overwritten(time, variable, value, variable._version))


def _recordings() -> list[Recording]:
    """Return this thread's tapes that may yet be asked for gradients."""
    return [each for ref in [*_thread.recordings] if (each := ref()) is not None]


def any_active() -> bool:
    """Whether a tape of this thread is recording."""
    return any(each.active for each in _recordings())


def before_overwrite(variable: Tensor) -> None:
    """Let each tape keep the present value of `variable`, and make autocast forget it."""
    torch.clear_autocast_cache()
    for each in _recordings():
        each.keep_value(variable)
