"""`one_hot`."""

import torch.nn.functional as F

from tests.harness import Difference, call, ints, record


@record(
    "one_hot",
    sample=lambda n: call(ints(n, high=n, dtype="int64"), n),
    torch=lambda indices, depth: F.one_hot(indices, depth).float(),
    fresh=True,
    routes=True,
)
def one_hot(d):
    indices = d.tensor(d.shape(max_rank=4), d.dtype(("int32", "int64", "uint8", "int8")), -2, 5, special=True)
    rank, dtype, depth = len(indices.shape), d.dtype(), d.size(high=5)
    options = {"axis": d.choice([None, -1, d.int(0, rank)])}
    # TensorFlow has no default levels for bool.
    for level in ("on_value", "off_value"):
        if dtype == "bool" or d.bool():
            options[level] = d.operand([], dtype, special=True)
    if d.bool():
        options["dtype"] = d.spell_dtype(dtype)
    if d.rarely():
        fault = d.choice(["depth", "axis", "indices", "level", "dtypes"])
        depth = -1 if fault == "depth" else depth
        indices = d.tensor([2], "float32") if fault == "indices" else indices
        options = {
            "axis": {"axis": rank + 1},
            "level": {"on_value": [1.0, 2.0]},
            "dtypes": {"on_value": 1, "off_value": 0.5},
        }.get(fault, {})
    return call(d.spell(indices) if indices.array.size else indices, d.spell_int(depth, ["int32"]), **options)


Difference(
    "tf.one_hot([1], 2, axis=-2)", "InvalidArgumentError", "[[0.0], [1.0]]", "Any negative axis wraps."
)
Difference("tf.one_hot(1, 2, dtype=tf.bool)", "TypeError", "[False, True]", "bool has default levels too.")
Difference(
    "tf.one_hot(tf.constant(1, tf.int16), tf.constant(2, tf.int64))",
    "InvalidArgumentError",
    "[0.0, 1.0]",
    "Indices, sizes and axes may have any integer dtype.",
)
