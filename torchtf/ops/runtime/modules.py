"""`Module`: an object that can list the Variables which it holds."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from torchtf._core.export import export
from torchtf.ops.runtime.callbacks import Function
from torchtf.ops.runtime.nest import flatten
from torchtf.ops.runtime.recording import is_trainable
from torchtf.ops.runtime.scopes import name_scope

_WORD_START = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")


def _members(module: "Module", seen: set[int]) -> Iterator[Any]:
    """Yield each Parameter and Module once: those that `module` holds, by name, and then its Modules'."""
    found = []
    for atom in flatten(vars(module)):
        for member in atom.parameters() if isinstance(atom, torch.nn.Module) else [atom]:
            if isinstance(member, (torch.nn.Parameter, Module)) and id(member) not in seen:
                seen.add(id(member))
                found.append(member)
    yield from found
    for member in found:
        if isinstance(member, Module):
            yield from _members(member, seen)


@export("Module")
class Module:
    """A base class that finds the Variables in its attributes, also within lists, dicts and other Modules.

    It is no `torch.nn.Module`, and has no `to` or `state_dict`. The Parameters of a torch module or Keras 3
    layer that it holds count as Variables.

    >>> class Scaler(tf.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factors = [tf.Variable(2.0, name="a"), tf.Variable(3.0, trainable=False)]
    >>> [each.name for each in Scaler().trainable_variables]
    ['a:0']
    """

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = _WORD_START.sub("_", type(self).__name__).lower()
        elif not isinstance(name, str):
            raise TypeError(f"Module: name must be a string, not {name!r}")
        elif not (name.isascii() and name.isidentifier()):
            raise ValueError(f"Module: name must be a Python identifier, not {name!r}")
        self._name = name
        with name_scope(name) as self._name_prefix:
            pass

    @property
    def name(self) -> str:
        """The given name, or else that of the class in snake case."""
        return self._name

    @property
    def name_scope(self) -> name_scope:
        """A context that puts this Module's name before those of new Variables."""
        return name_scope(self._name_prefix)

    @classmethod
    def with_name_scope(cls, method: Function) -> Function:
        """Decorate a method so that it runs in its Module's `name_scope`."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    @property
    def submodules(self) -> tuple["Module", ...]:
        """The Modules within this one, at any depth."""
        return tuple([each for each in _members(self, {id(self)}) if isinstance(each, Module)])

    @property
    def variables(self) -> tuple[Tensor, ...]:
        """Its own Variables, sorted by attribute, and then those of its submodules."""
        return tuple([each for each in _members(self, {id(self)}) if isinstance(each, Tensor)])

    @property
    def trainable_variables(self) -> tuple[Tensor, ...]:
        """Those of `variables` that tapes watch by themselves."""
        return tuple([each for each in self.variables if is_trainable(each)])

    @property
    def non_trainable_variables(self) -> tuple[Tensor, ...]:
        """The rest of `variables`."""
        return tuple([each for each in self.variables if not is_trainable(each)])
