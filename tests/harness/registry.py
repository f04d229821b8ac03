"""Op records and rows of docs/differences.md."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.harness.calls import Call
from tests.harness.draw import Draw

SUITES = {"compile", "export", "vmap", "meta", "cuda", "benchmark"}

_records = {}
_differences = []


def resolve(library, name):
    """Return the object that a dotted name has in torchtf or TensorFlow."""
    if name.startswith("array_ops.") and library.__name__ == "tensorflow":
        library = importlib.import_module("tensorflow.python.ops")
    return functools.reduce(getattr, name.split("."), library)


@dataclass
class Record:
    """All that the generic suites and the benchmark know about an op."""

    #: The dotted public name, then ":variant" if the op has several records.
    name: str
    #: Draws one call, valid or not, for the differential suite.
    draw: Callable[[Draw], Call]
    #: `sample(n)` is one valid, typical call on about n x n elements, with shapes and axes as literals.
    #: It feeds compile, export, vmap, meta, CUDA and the benchmark. None where there is no tensor work.
    sample: Callable[[int], Call] | None = None
    #: The nearest plain torch call that gives the sample's result, with the sample's parameters.
    torch: Callable | None = None
    #: `run(tf, *args, **kwargs)` stands in for the op: to pass it functions, or to fix a result's signs.
    run: Callable | None = None
    #: Values agree within `ulps * eps * (|expected| + 1)`. 0 is exact.
    ulps: float = 0
    #: False for random ops, where only dtype, shape and refusal can agree.
    values: bool = True
    #: True compares gradients where TensorFlow has one; "strict" also compares errors in the backward pass.
    gradient: bool | str = True
    #: The result must not share memory with an input.
    fresh: bool = False
    #: The result is a host tensor whatever the inputs' device.
    host: bool = False
    #: The op has a native kernel, so its tests run on both routes.
    routes: bool = False
    #: The n of the large benchmark.
    large: int = 1024
    #: Suites that cannot apply, each with the reason: {"vmap meta": "the output size depends on data"}.
    exempt: dict[str, str] = field(default_factory=dict)
    topic: str = ""

    def __post_init__(self):
        self.exempt = {suite: why for suites, why in self.exempt.items() for suite in suites.split()}
        assert self.exempt.keys() <= SUITES, self.name

    @property
    def op(self):
        return self.name.partition(":")[0]

    @property
    def id(self):
        return f"{self.topic}/{self.name}"

    def function(self, library):
        return functools.partial(self.run, library) if self.run else resolve(library, self.op)

    def applies(self, suite):
        return self.sample is not None and suite not in self.exempt


def record(name, **fields):
    """Register the decorated `draw` function as the record of an op. Decorators may be stacked."""

    def register(draw):
        assert name not in _records, f"{name} has two records"
        module = getattr(draw, "func", draw).__module__
        _records[name] = Record(name, draw, topic=module.rpartition(".")[2], **fields)
        return draw

    return register


@dataclass
class Difference:
    """A row of docs/differences.md, which making one registers.

    `code` is an expression, after any statements joined by `;`, over `tf`, `metrics` and `np`. Its
    outcomes `theirs` and `ours` are an exception's name, or the value as lists with six digits.
    `theirs` is not checked for ND4J, or with `run_theirs=False` (for what aborts TensorFlow).
    `signature` lists public names whose signature this row allows to differ.
    """

    code: str
    theirs: str
    ours: str
    why: str
    peer: str = "TensorFlow"
    run_theirs: bool = True
    signature: tuple[str, ...] = ()

    def __post_init__(self):
        _differences.append(self)


def gradient_of(expression, x):
    """Return the code of a `Difference` that differentiates `expression` by `x`."""
    return f"x = tf.Variable({x}); t = tf.GradientTape().__enter__(); t.gradient({expression}, x)"


@functools.cache
def _load():
    package = importlib.import_module("tests.records")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"tests.records.{module.name}")


def records():
    _load()
    return sorted(_records.values(), key=lambda each: each.id)


def differences():
    _load()
    return sorted(_differences, key=lambda row: (row.peer != "TensorFlow", row.peer, row.code))
