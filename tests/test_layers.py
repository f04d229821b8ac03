"""Imports run one way, and `import torchtf` stays light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NAMESPACES = 3
LAYERS = {"_core": 0, "_native": 1, "ops": 2, "reduce3": 2, "merge": 2}
LAYERS |= dict.fromkeys(["metrics", "keras", "bridge", "testing", "port", "cli", "__main__"], 4)


def layer(module):
    return LAYERS.get([*module.split("."), ""][1], NAMESPACES)


def imports(path):
    # What a namespace lists for type checkers is loaded on first use only.
    source = path.read_text(encoding="utf-8").partition("\nif _TYPE_CHECKING:")[0]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    upward = []
    for path in (ROOT / "torchtf").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        ours = [name for name in imports(path) if name.split(".")[0] == "torchtf"]
        upward += [(module, name) for name in ours if layer(name) > layer(module)]
    assert not upward


def test_import_loads_nothing_heavy_and_changes_nothing():
    code = """
import gc, sys, torch
before = set(vars(torch.Tensor)), set(vars(torch)), torch.get_rng_state().tolist()
import torchtf
assert gc.isenabled()
assert before == (set(vars(torch.Tensor)), set(vars(torch)), torch.get_rng_state().tolist())
print(*{"torchmetrics", "libcst", "torch._dynamo", "tensorflow", "sympy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split() == []


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("tf.strings", "keep text in Python"),
        ("tf.ragged", "torch.nested"),
        ("tf.SparseTensor", "torch.sparse"),
        ("tf.compat.v2.data", "DataLoader"),
        ("tf.keras.layers", "Keras 3"),
        ("tf.compat.v1.layers", "torch.nn"),
        ("tf.math.no_such_op", "tf.math.no_such_op; docs/reference.md"),
    ],
)
def test_a_missing_name_says_what_to_use(name, advice):
    with pytest.raises(AttributeError, match=f"torchtf does not provide .*{advice}"):
        eval(name, {"tf": __import__("torchtf")})


def test_compat_namespaces_nest_as_tensorflows_do():
    from torchtf import compat, metrics
    from torchtf.compat import v1, v2

    assert v1.compat.v1 is v2.compat.v1 is v1
    assert v1.compat is compat
    assert v1.keras.metrics is v2.keras.metrics is metrics
