"""The values of names, followed through branches, loops and nested functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from torchtf.port.values import NOTHING, Value, join, join_all

Bindings = dict[str, Value]


class Summaries:
    """Facts that a later part of the file gives to an earlier one.

    They only widen, so walking the file again until `stale` stays false settles them.
    """

    def __init__(self) -> None:
        self.values: dict[Hashable, Value] = {}
        self.read: set[Hashable] = set()
        self.stale = False

    def get(self, key: Hashable) -> Value:
        """Everything that is known for `key` so far."""
        self.read.add(key)
        return self.values.get(key, NOTHING)

    def widen(self, key: Hashable, value: Value) -> None:
        """Add a value that `key` may have."""
        old = self.values.get(key)
        self.values[key] = new = join(old, value) if old else value
        if new != old and key in self.read:
            self.stale = True


class Scope:
    """The names of a module, class, function or comprehension, at the point that the walk has reached."""

    def __init__(self, node: object, parent: Scope | None, is_class: bool = False) -> None:
        self.node = node
        # This scope, then those around it whose names it can see.
        self.visible: list[Scope] = (
            [self, *(s for s in parent.visible if not s.is_class)] if parent else [self]
        )
        self.is_class: bool = is_class
        self.current: Bindings = {}
        self.shared: set[str] = set()
        self._before: list[dict[str, Value | None]] = []
        self._seen: list[Bindings] = []

    def set(self, name: str, value: Value) -> None:
        """Bind a name from here on."""
        if self._before:
            self._before[-1].setdefault(name, self.current.get(name))
        self.current[name] = value
        for seen in self._seen:
            seen[name] = join(seen.get(name, NOTHING), value)

    def branch(self, walk: Callable[[], object]) -> Bindings:
        """Walk code that may not run, undo its bindings, and return them."""
        self._before.append({})
        walk()
        before = self._before.pop()
        after = {name: self.current.pop(name) for name in before}
        self.current.update({name: value for name, value in before.items() if value})
        return after

    def partly(self, walk: Callable[[], object]) -> Bindings:
        """Like `branch`, for code that may be left at any point: return all that it ever binds."""
        self._seen.append({})
        self.branch(walk)
        return self._seen.pop()

    def merge(self, branches: list[Bindings]) -> None:
        """Go on after one of these branches."""
        changed: dict[str, list[Value]] = {}
        for bindings in branches:
            for name, value in bindings.items():
                changed.setdefault(name, []).append(value)
        for name, values in changed.items():
            if len(values) < len(branches):
                values.append(self.current.get(name, NOTHING))
            self.set(name, join_all(values))
