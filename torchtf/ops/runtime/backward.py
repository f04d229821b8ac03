"""Running autograd over just the part of its graph that a tape recorded.

torch records every op on a tensor that requires a gradient; a tape only those inside its context, on tensors
that it tracks. An edge of torch's graph is live if the tape has it too, and no gradient crosses the others.
"""

import contextlib
import functools
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchtf.ops.runtime.recording import Recording, is_trainable, key_of, owns_gradient

_ACCUMULATOR = torch._C._functions.AccumulateGrad  # type: ignore[attr-defined]


class _Finished(Exception):
    """Stops autograd before it runs nodes older than the tape, whose buffers may be freed or stale."""


def _add(total: Tensor | None, term: Tensor | None) -> Tensor | None:
    return term if total is None else total if term is None else total + term


class Backward:
    """The recorded ops that lead to `targets`, and the way to send gradients back to `sources`."""

    def __init__(self, recording: Recording, targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
        self._recording, self._targets = recording, targets
        self._keys = [key_of(x) for x in sources]
        self._sources = dict(zip(self._keys, sources, strict=True))
        #: For each node since the tape began, its edges' keys, with None for those that are not live.
        self._edges: dict[Any, list[Hashable]] = {}
        self._tracked: set[Any] = set()
        self._reached: dict[Hashable, Tensor] = {}
        #: Whether torch would send a gradient to a source along an edge that is not live.
        self._leaks = False
        #: Whether the targets depend on a tensor that requires a gradient in its own right.
        self.joins_torch_graph = False
        #: By id, the leaves among those tensors that the recorded ops read.
        self.leaves: dict[int, Tensor] = {}
        #: Whether autograd may run another thread's nodes, whose buffers that thread may still need.
        self.meets_other_threads = False
        self._walk()
        # Only where `thread_of` cannot tell threads apart can two nodes have one number.
        times = [node._sequence_nr() for node in self._tracked]
        if len(set(times)) < len(times):
            raise RuntimeError(
                "GradientTape: the target depends on ops of another thread, which a tape cannot tell from "
                "its own; pass what that thread computes through tf.stop_gradient"
            )

    def _walk(self) -> None:
        start, is_own = self._recording.spans[0][0], self._recording.is_own
        stack: list[tuple[Any, Any]] = []

        def reach(node: Any) -> None:
            if node is not None and type(node) is not _ACCUMULATOR and node._sequence_nr() >= start:
                if is_own(node):
                    stack.append((node, None))
                else:
                    self.meets_other_threads = True

        for y in self._targets:
            reach(y.grad_fn)
        while stack:
            node, children = stack.pop()
            if children is not None:
                self._classify(node, children)
            elif node not in self._edges:
                self._edges[node], children = [], node.next_functions
                stack.append((node, children))
                for child, _ in children:
                    reach(child)

    def _classify(self, node: Any, children: Any) -> None:
        recording, time, edges = self._recording, node._sequence_nr(), self._edges[node]
        recorded = recording.covers(time)
        for edge in children:
            child = edge[0]
            if child is None:
                edges.append(None)
                continue
            if leaf := type(child) is _ACCUMULATOR:
                x = child.variable
                key, live = id(x), recorded and recording.watches_variables and is_trainable(x)
                if owns_gradient(x):
                    self.joins_torch_graph, self.leaves[id(x)] = True, x
            else:
                key, live = edge, recorded and child in self._tracked
                self.joins_torch_graph = self.joins_torch_graph or child not in self._edges
            live = live or (recorded and key in recording.watched and recording.watched[key][1] <= time)
            edges.append(key if live else None)
            if live:
                self._tracked.add(node)
                if key in self._sources:
                    self._reached[key] = self._sources[key]
            if (not live and key in self._sources) or (not leaf and not (live and child in self._tracked)):
                self._leaks = True

    def run(self, seeds: Sequence[Tensor], retain: bool, differentiable: bool) -> list[Tensor | None]:
        """Return each source's gradient, given each target's."""
        pairs = list(zip(self._targets, seeds, strict=True))
        roots = [(y, seed) for y, seed in pairs if y.grad_fn in self._tracked]
        direct = [(key, seed) for y, seed in pairs if (key := key_of(y)) in self._sources]
        totals: dict[Hashable, Tensor | None] = {}
        if self._reached:
            engine = functools.partial(
                torch.autograd.grad,
                [y for y, _ in roots],
                list(self._reached.values()),
                [seed for _, seed in roots],
                retain_graph=retain,
                create_graph=differentiable,
                allow_unused=True,
            )
            if self._leaks or direct or self._recording.overwritten:
                totals = self._run_guarded(engine)
            else:
                totals = dict(zip(self._reached, engine(), strict=True))
        for key, seed in direct:
            totals[key] = _add(totals.get(key), seed.clone())
        return [totals.get(key) for key in self._keys]

    def _run_guarded(self, engine: Any) -> dict[Hashable, Tensor | None]:
        """Collect the gradients on live edges with hooks. The engine runs its newest nodes first."""
        totals: dict[Hashable, Tensor | None] = {}
        pending = {node for node, keys in self._edges.items() if any(key in self._reached for key in keys)}
        waiting, cleanup = list(self._recording.overwritten), contextlib.ExitStack()

        def rewind(time: int, grads: Any) -> None:
            while waiting and waiting[-1].time > time:
                waiting[-1].swap()
                cleanup.callback(waiting.pop().swap)

        def collect(node: Any, grads: Any, _: Any) -> Any:
            keys = self._edges[node]
            for key, grad in zip(keys, grads, strict=True):
                if key in self._reached:
                    totals[key] = _add(totals.get(key), grad)
            pending.discard(node)
            if not pending:
                raise _Finished
            return tuple(None if key is None else grad for key, grad in zip(keys, grads, strict=True))

        with cleanup, contextlib.suppress(_Finished):
            for node, keys in self._edges.items():
                if node in pending or None in keys:
                    cleanup.enter_context(node.register_hook(functools.partial(collect, node)))
                if waiting:
                    cleanup.enter_context(
                        node.register_prehook(functools.partial(rewind, node._sequence_nr()))
                    )
            engine()
        return totals
