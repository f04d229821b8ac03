"""What the attributes and calls of TensorFlow, numpy and Python give."""

import inspect
import re
from collections.abc import Mapping, Sequence
from functools import cache

import torch

from torchtf._core.dtypes import INTEGER, dtype_name
from torchtf.port import coverage, hints
from torchtf.port import values as v
from torchtf.port.values import ANYTHING, Value

INTEGER_NAMES = frozenset(map(dtype_name, INTEGER))
_DTYPE_PARAMETERS = ("dtype", "out_type", "output_type", "out_idx", "type")
# The ops whose result does not have the dtype of their first argument, or of a dtype parameter.
_INTEGER_RESULTS = {"rank", "size", "shape", "shape_v2", "argsort", "categorical", "non_max_suppression"}
_FLOAT_RESULTS = {
    *("divide", "truediv", "divide_no_nan", "sqrt", "rsqrt", "exp", "log", "log1p", "sin", "cos", "tanh"),
    *("sigmoid", "softmax", "softplus", "norm", "l2_normalize", "linspace", "resize", "one_hot", "erf"),
}
_DATA_PARAMETERS = {"where": "x", "where_v2": "x", "fill": "value", "scatter_nd": "updates"}
_ELEMENTWISE = {"add", "subtract", "multiply", "maximum", "minimum", "pow", "range", "clip_by_value"}
_NUMPY_ARRAYS = {
    *("array", "asarray", "arange", "linspace", "zeros", "ones", "eye", "identity", "full", "empty"),
    *("zeros_like", "ones_like", "stack", "concatenate", "tile", "repeat", "reshape", "expand_dims"),
}
_NUMPY_COUNTS = {"prod", "argmax", "argmin", "size", "ndim"}
_NUMPY_REDUCTIONS = {"sum", "mean", "std", "max", "min", *_NUMPY_COUNTS}
_PLAIN_MODULES = {
    "math": v.PYTHON_NUMBER,
    "time": v.FLOAT,
    **dict.fromkeys(("os", "re", "json", "datetime", "pathlib", "logging", "string"), v.OTHER),
    "scipy": v.OTHER | v.ARRAY | v.NUMBER,
}
_BUILTINS = {
    **dict.fromkeys(("len", "int", "bool", "ord", "isinstance", "hasattr", "hash", "id"), Value(v.INT)),
    **dict.fromkeys(("str", "repr", "format", "chr", "bytes"), Value(v.TEXT)),
    **dict.fromkeys(("set", "frozenset"), Value(v.MAPPING, ANYTHING)),
    **dict.fromkeys(("slice", "open", "type"), Value(v.OTHER)),
    "float": Value(v.FLOAT),
    "range": Value(v.LIST, Value(v.INT)),
}
_BRIDGED = {"op": ANYTHING, "numpy": Value(v.ARRAY | v.NUMBER), "shape": Value(v.TENSOR_SHAPE)}
_INTS = Value(v.LIST, Value(v.INT))


def symbol(path: str) -> Value:
    """The value of something imported."""
    if path in ("numpy.pi", "numpy.e", "numpy.inf", "numpy.nan", "math.pi", "math.e", "math.inf"):
        return Value(v.FLOAT, path=path)
    if path.removeprefix("numpy.") in INTEGER_NAMES:
        return Value(v.OTHER, Value(v.INT_TENSOR), path)
    if coverage.home(path) is None:
        known = path.partition(".")[0] in ("numpy", "collections", *_PLAIN_MODULES)
        return Value(v.OTHER if known else v.UNKNOWN, path=path)
    target = coverage.lookup(path).target
    if isinstance(target, torch.dtype):
        return Value(v.DTYPE, _tensor_of(target), path)
    return Value(v.OTHER, path=path)


def attribute(owner: Value, name: str) -> Value:
    """The value of `owner.name`."""
    if owner.path and not owner.may(v.DTYPE) and (owner.must(v.OTHER) or name not in ("shape", "dtype")):
        if owner.path.count(".") > 12:
            return ANYTHING
        found = symbol(f"{owner.path}.{name}")
        return found._replace(kinds=found.kinds | owner.kinds & v.UNKNOWN)
    if not owner.kinds:
        return owner
    if name == "shape":
        if owner.must(v.ARRAY | v.NUMBER | v.OTHER):
            return Value(v.TUPLE, Value(v.INT))
        return Value(v.SHAPE if owner.must(v.TENSOR) else v.SOME_SHAPE)
    if name == "dtype":
        if owner.must(v.ARRAY | v.NUMBER):
            return Value(v.OTHER)
        kinds = v.DTYPE if owner.must(v.TENSOR) else v.SOME_DTYPE
        return Value(kinds | (v.OTHER if owner.may(v.ARRAY) else 0), v.as_tensor(owner))
    if name in ("values", "indices") and owner.must(v.TUPLE) and v.element(owner).must(v.TENSOR):
        return Value(v.INT_TENSOR if name == "indices" else v.SOME_TENSOR)
    if name in ("rank", "ndims", "ndim"):
        return Value(v.INT)
    if owner.may(v.DTYPES) and name == "base_dtype":
        return owner._replace(path="")
    if owner.must(v.DTYPES) and name in ("max", "min", "size"):
        return Value(v.PYTHON_NUMBER)
    return owner if name == "T" else hints.from_name(name)


def method(owner: Value, name: str) -> Value:
    """The result of `owner.name(...)`."""
    if name == "get_shape":
        return attribute(owner, "shape")
    if name == "as_list":
        return _INTS
    if owner.must(v.SHAPES | v.TENSOR_SHAPE) and name.startswith(("with_rank", "concatenate", "merge_with")):
        return Value(v.TENSOR_SHAPE)
    if name == "numpy":
        return Value(v.ARRAY | v.NUMBER)
    if name == "values" and owner.may(v.MAPPING | v.LIST):
        return v.holding(v.LIST, v.element(owner))
    if name == "items" and owner.may(v.MAPPING | v.LIST):
        return v.holding(v.LIST, v.holding(v.TUPLE, v.join(v.element(owner), ANYTHING)))
    if name in ("get", "pop") and owner.may(v.MAPPING | v.LIST):
        return v.join(v.element(owner), ANYTHING)
    if name == "astype" or owner.must(v.ARRAY | v.NUMBER):
        return _INTS if name == "tolist" else Value(v.ARRAY | (0 if name == "astype" else v.NUMBER))
    if owner.must(v.TEXT):
        return Value(v.TEXT | v.LIST, Value(v.TEXT))
    if owner.must(v.TENSOR | v.METRIC):
        return v.as_tensor(owner)
    return ANYTHING if owner.kinds else owner


def call(path: str, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    """The result of calling an imported function or a builtin."""
    package, _, name = path.partition(".")
    if path.startswith("torchtf.bridge."):
        # What a helper returns has TensorFlow's meaning already, so no rule may take it up again.
        return _BRIDGED.get(path.rpartition(".")[2], Value(v.OTHER))
    if coverage.home(path) and path.endswith(".Variable") and args and "dtype" not in keywords:
        return v.as_tensor(args[0])
    if coverage.home(path):
        return _tensorflow_call(path, dict(zip(coverage.parameters(path), args, strict=False), **keywords))
    if path == "builtins.dict":
        return v.holding(v.MAPPING, v.join_all([ANYTHING, *keywords.values()]))
    if path == "math.prod":
        return _builtin_call("sum", args)
    if package == "builtins":
        return _builtin_call(name, args)
    if package == "numpy":
        if name in _NUMPY_ARRAYS:
            return Value(v.ARRAY)
        if name == "dtype":
            return Value(v.OTHER)
        scalar = args and not name.startswith("random") and all(a.must(v.NUMBER) for a in args)
        scalar = scalar or (name in _NUMPY_REDUCTIONS and len(args) == 1 and "axis" not in keywords)
        whole = name in _NUMPY_COUNTS or name in INTEGER_NAMES
        return Value(v.ARRAY | v.NUMBER if not scalar else v.PYTHON_NUMBER if whole else v.NUMBER)
    counts = path == "collections.defaultdict" and args and args[0].path in ("builtins.int", "builtins.float")
    if counts or path == "collections.Counter":
        return Value(v.MAPPING, Value(v.PYTHON_NUMBER))
    return Value(_PLAIN_MODULES.get(package, v.UNKNOWN))


def _builtin_call(name: str, args: Sequence[Value]) -> Value:
    items = v.join_all(map(v.element, args)) if args else ANYTHING
    if name in ("list", "sorted", "reversed", "tuple"):
        return v.holding(v.TUPLE if name == "tuple" else v.LIST, items)
    if name in ("min", "max", "sum"):
        return v.join_all(args) if len(args) > 1 and name != "sum" else items
    if name in ("abs", "round") and args:
        return args[0]
    return _BUILTINS.get(name, ANYTHING)


def _tensor_of(dtype: torch.dtype) -> Value:
    return Value(v.FLOAT_TENSOR if dtype.is_floating_point or dtype.is_complex else v.INT_TENSOR)


@cache
def _returned(path: str) -> str:
    """The return annotation of torchtf's function, such as `list[Tensor]`."""
    found = coverage.signature(path)
    text = inspect.formatannotation(found.return_annotation) if found else ""
    return re.sub(r"torch\.|['\"]", "", text)


def _tensorflow_call(path: str, given: Mapping[str, Value]) -> Value:
    name = path.rpartition(".")[2]
    if coverage.is_metric(path):
        return Value(v.METRIC)
    if name == "TensorShape":
        return Value(v.TENSOR_SHAPE)
    if name == "as_dtype":
        return Value(v.DTYPE)
    if name == "dimension_value":
        return Value(v.INT)
    if _returned(path) == "Tensor" or name == "Variable":
        return _tensor_result(path, name, given)
    if _returned(path) == "list[Tensor]":
        return v.holding(v.LIST, _tensor_result(path, name, given))
    if _returned(path).startswith("tuple[Tensor") or name in ("top_k", "unique", "unique_with_counts"):
        return v.holding(v.TUPLE, Value(v.SOME_TENSOR))
    return ANYTHING


def _tensor_result(path: str, name: str, given: Mapping[str, Value]) -> Value:
    """A tensor of the dtype that the op gives."""
    parameters = coverage.parameters(path)
    for key in _DTYPE_PARAMETERS:
        if key in given:
            dtype = given[key]
            return (not dtype.may(v.UNKNOWN) and dtype.item) or Value(v.SOME_TENSOR)
        if key in parameters and isinstance(parameters[key].default, torch.dtype):
            return _tensor_of(parameters[key].default)
    if name in _INTEGER_RESULTS or (name.startswith("where") and "x" not in given):
        return Value(v.INT_TENSOR)
    if name == "resize" and "method" in given:
        # The nearest neighbour keeps the dtype of the images.
        return v.join(Value(v.FLOAT_TENSOR), v.as_tensor(given.get("images", ANYTHING)))
    if name == "one_hot" and (fill := given.get("on_value") or given.get("off_value")):
        return v.as_tensor(fill)
    if name in _FLOAT_RESULTS:
        return Value(v.FLOAT_TENSOR)
    first = _DATA_PARAMETERS.get(name) or next(iter(parameters), "")
    if name in _ELEMENTWISE and len(given) > 1:
        a, b = list(given.values())[:2]
        return v.as_tensor(v.arithmetic(a, b, divides=False))
    return v.as_tensor(given.get(first, ANYTHING))
