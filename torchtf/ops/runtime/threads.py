"""Which thread made a node of torch's autograd graph.

Each thread numbers its nodes from 0, so a number alone does not say whose node it is. torch keeps the
thread in the C++ object but has no Python name for it, so it is read from there. The offsets are measured on
probes, and checked, before any other node is read. Once torch 2.14 is the oldest supported, its
`node_creation_hook` can take the place of this.
"""

import ctypes
import functools
import threading
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C import _FunctionBase
from torch.utils._python_dispatch import _disable_current_modes

_word = ctypes.c_uint64.from_address
# Less than the size of any node, and enough to hold its number, thread and edges.
_NODE_WORDS = 20
_MARK, _EDGES = 0x5EED_5EED_5EED, 37
_local = threading.local()


class _Layout(NamedTuple):
    """Byte offsets: of the C++ node in a built-in's and a Function's Python object, and of its thread."""

    built_in: int
    function: int
    thread: int

    def read(self, node: Any) -> int:
        pointer = _word(id(node) + (self.function if isinstance(node, _FunctionBase) else self.built_in))
        return _word(pointer.value + self.thread).value


class _Copy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x.clone()


def _probe() -> Any:
    """Return a new built-in node, whose edges all lead to a Function's."""
    # A tracer would record it in the user's graph.
    with torch.enable_grad(), _disable_current_modes():
        return torch.cat([_Copy.apply(torch.empty(1, device="cpu", requires_grad=True))] * _EDGES).grad_fn


def _words(address: int, count: int) -> list[int]:
    return list((ctypes.c_uint64 * count).from_address(address))


def _measure(node: Any) -> _Layout:
    """Find the offsets in a probe. Raise `ValueError` if it is not built as expected."""
    head, function = object.__basicsize__, node.next_functions[0][0]
    if type(node).__basicsize__ - head not in (8, 16):
        raise ValueError("a built-in node holds more than a pointer")
    node._set_sequence_nr(_MARK)
    fields = _words(_word(id(node) + head).value, _NODE_WORDS)
    vectors = zip(fields, fields[1:], fields[2:], strict=False)
    (edges,) = [a for a, b, c in vectors if b - a in (16 * _EDGES, 24 * _EDGES) and 0 <= c - b <= b - a]
    slot = _words(id(function), _FunctionBase.__basicsize__ // 8).index(_word(edges).value)
    # A depth and a flag lie between the number and the thread.
    return _Layout(head, 8 * slot, 8 * (fields.index(_MARK) + 3))


@functools.cache
def _layout() -> _Layout | None:
    probes = [_probe()]
    stranger = threading.Thread(target=lambda: probes.append(_probe()))
    stranger.start()
    stranger.join()
    try:
        layout = _measure(probes[1])
    except ValueError:
        return None
    ours, theirs = ({layout.read(node), layout.read(node.next_functions[0][0])} for node in probes)
    return layout if len(ours) == len(theirs) == 1 and ours != theirs else None


def thread_of(node: Any) -> int:
    """Return torch's id of the thread that made `node`, or 0 for all nodes if it cannot be read."""
    layout = _layout()
    return layout.read(node) if layout else 0


def this_thread() -> int:
    """Return what `thread_of` gives for the nodes that this thread makes."""
    if not hasattr(_local, "id"):
        _local.id = thread_of(_probe())
    return _local.id
