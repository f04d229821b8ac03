"""Every public name has TensorFlow's signature, a docstring with an example, and a record."""

import enum
import inspect

import pytest
import tensorflow
import torch

import torchtf
from tests.harness import differences, records
from tests.harness.registry import resolve
from tools.api import marked, public_names

NAMES = {name: resolve(torchtf, name) for name in public_names()}
FUNCTIONS = {name: value for name, value in NAMES.items() if inspect.isfunction(value)}
OWN = {"mergeadd", "mergeavg", "mergemax", "mergemaxindex", "native_route"}


def in_tensorflow(name):
    try:
        return resolve(tensorflow, name)
    except AttributeError:
        return None


def parameters(function):
    def plain(default):
        if isinstance(default, (torch.dtype, tensorflow.DType)):
            return getattr(default, "name", None) or str(default).removeprefix("torch.")
        if isinstance(default, enum.Enum):
            return default.value
        if inspect.isfunction(default):
            return default.__name__
        return list(default) if isinstance(default, tuple) else default

    return [(p.name, p.kind, plain(p.default)) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("name", [name for name in marked() if name in FUNCTIONS and name not in OWN])
def test_public_function(name):
    function = FUNCTIONS[name]
    assert ">>>" in (function.__doc__ or ""), "its docstring needs an example"
    recorded = {resolve(torchtf, each.op) for each in records()}
    assert function in recorded, "it needs a record"

    excused = {resolve(torchtf, each) for row in differences() for each in row.signature}
    theirs = [in_tensorflow(alias) for alias, value in FUNCTIONS.items() if value is function]
    assert any(theirs), "TensorFlow has no such name"
    for original in filter(None, theirs) if function not in excused else []:
        expected = parameters(original)
        keyword_only = inspect.Parameter.KEYWORD_ONLY
        ours = [p for p in parameters(function) if p[:2] != ("device", keyword_only)]
        assert ours == expected
