"""The text that the rewriter writes, and what it leaves alone."""

import textwrap

import pytest

from torchtf.port import port_source

HEADER = "import numpy as np\nimport {} as tf\n"
SETUP = """def f(x, y, n: int, items: list):
    t, i, v = tf.tanh(x), tf.shape(x), tf.Variable(x)
    m = tf.keras.metrics.Mean()
"""


def ported(source):
    text, _ = port_source(source)
    again, findings = port_source(text)
    assert again == text
    assert text == source or not [finding for finding in findings if "on torchtf already" in finding.advice]
    return text


def ported_body(code):
    text = ported(HEADER.format("tensorflow") + SETUP + textwrap.indent(code, "    "))
    assert text.startswith(HEADER.format("torchtf"))
    assert ("from torchtf import bridge\n" in text) == ("bridge." in text)
    return textwrap.dedent(text.partition(SETUP)[2])


def found(source, *levels):
    return [(f.line, f.rule, f.subject) for f in port_source(source)[1] if f.level in levels]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("t += y", "t = t + y"),
        ("t *= y + 1  # why", "t = t * (y + 1)  # why"),
        ("t -= y * 2", "t = t - y * 2"),
        ("t -= (y -\n      2)", "t = t - (y -\n      2)"),
        ("t **= y if n else 2", "t = t ** (y if n else 2)"),
        ("t+=1", "t=t + 1"),
        ("t += 1, 2", "t = tf.add(t, (1, 2))"),
        ("t += (1), (2)", "t = tf.add(t, ((1), (2)))"),
        ("t += (1, 2)", "t = tf.add(t, (1, 2))"),
        ("x += t", "x = tf.add(x, t)"),
        ("x /= (y + 1)", 'x = bridge.op(x, "/=", y + 1)'),
        ("x.a[n] += y", 'x.a[n] = bridge.op(x.a[n], "+=", y)'),
        ("x[t.shape.rank] += t", "x[len(t.shape)] = tf.add(x[len(t.shape)], t)"),
        ("s = 0\nfor _ in y:\n    s += t", "s = 0\nfor _ in y:\n    s = s + t"),
        ("s = 0\nwhile y:\n    s += 1\n    s = t", "s = 0\nwhile y:\n    s = s + 1\n    s = t"),
        ("x.shape.as_list()", "list(x.shape)"),
        ("x.get_shape().as_list()[-1]", "x.shape[-1]"),
        ("x.get_shape().as_list()[1:]", "list(x.shape)[1:]"),
        ("(x + y).shape.as_list()", "list((x + y).shape)"),
        ("x.shape.as_list(  # why\n)", "(list(x.shape)  # why\n)"),
        ("x.shape.rank + x.get_shape().ndims", "len(x.shape) + len(x.shape)"),
        ("s = x.shape[1:]\ns.rank", "s = x.shape[1:]\nlen(s)"),
        ("len = 3\nt.shape.rank", "len = 3\ntf.TensorShape(t.shape).rank"),
        ("y.as_list()", "bridge.shape(y).as_list()"),
        ("x.shape[0].value", "x.shape[0]"),
        ("t.shape.num_elements()", "tf.TensorShape(t.shape).num_elements()"),
        ("x.set_shape([None, 3])", "tf.ensure_shape(x, [None, 3])"),
        ("x.set_shape(\n    y)", "tf.ensure_shape(x,\n    y)"),
        ("t.shape == [2, 3]", "tf.TensorShape(t.shape) == [2, 3]"),
        ("y != x.shape", "y != bridge.shape(x.shape)"),
        ("t.shape[:-1] + [1]", "tf.TensorShape(t.shape[:-1]) + [1]"),
        ("x.dtype.base_dtype.is_floating", "x.dtype.is_floating_point"),
        ("tf.float32.max", "bridge.dtype(tf.float32).max"),
        ("t.dtype == np.float32", "t.dtype == tf.float32"),
        ("'int32' != t.dtype", "tf.int32 != t.dtype"),
        ("x.dtype == np.float32", "bridge.dtype(x.dtype) == np.float32"),
        ("y == tf.float16", "y == bridge.dtype(tf.float16)"),
        ("y not in (tf.half, tf.int8)", 'bridge.op(y, "not in", (tf.half, tf.int8))'),
        ("i[0] / 2", "tf.truediv(i[0], 2)"),
        ("(i + 1) / (i - 1)", "tf.truediv(i + 1, i - 1)"),
        ("tf.cast(x, tf.int64) / y", "tf.truediv(tf.cast(x, tf.int64), y)"),
        ("i /= 2", "i = tf.truediv(i, 2)"),
        ("t * [1, 2] > np.zeros(2)", "tf.greater(tf.multiply(t, [1, 2]), np.zeros(2))"),
        ("(t  # why\n - [1, 2])", "(tf.subtract(t,  # why\n [1, 2]))"),
        ("i * np.ceil(1.5)", "tf.multiply(i, np.ceil(1.5))"),
        ("tf.where(x == y)", 'tf.where(bridge.op(x, "==", y))'),
        ("x / [n, n]", 'bridge.op(x, "/", [n, n])'),
        ("t[::-1]", "tf.reverse(t, [0])"),
        ("t[:, ::-1, ..., ::-1]", "tf.reverse(t, [1, -1])"),
        ("x[n:0:-2]", "bridge.sliced(x)[n:0:-2]"),
        ("m(x)", "m.update_state(x)"),
        ("return m(x)", "return bridge.running(m)(x)"),
        ("(x * y).numpy()", "bridge.numpy(x * y)"),
        (
            "import matplotlib.pyplot as plt; plt.plot(n, t)",
            "import matplotlib.pyplot as plt; plt.plot(n, bridge.numpy(t))",
        ),
        ("np.mean(t)", "np.mean(bridge.numpy(t))"),
        ("f'é {x.shape.rank:>{t.shape.ndims}}'", "f'é {len(x.shape):>{len(t.shape)}}'"),
        ('f"{x / [1, 2]}"', """f"{bridge.op(x, '/', [1, 2])}\""""),
        ("return(i + 1) / 2", "return tf.truediv(i + 1, 2)"),
        ("x.get_shape()if[1] * t else 0", "x.shape if tf.multiply([1], t) else 0"),
        ("'é😀'; x.shape.rank", "'é😀'; len(x.shape)"),
    ],
)
def test_rewrites(before, after):
    assert ported_body(before) == after


@pytest.mark.parametrize(
    "code",
    [
        "n += 1",
        "k = len(x)\nk *= 2",
        "items += y",
        "x += ['a']",
        "x += 'a'",
        "a = np.zeros(3)\na += 1\na[::-1]",
        "c = [0] * y\nc[0] += 1",
        "items[::-1], x.shape[::-1], 'ab'[::-1], x[::2]",
        "t / 2, x / 2.0, n / 2, t + y, t * np.pi, t * np.sqrt(2)",
        "x.shape == y.shape, x.shape == (2, 3), x.shape + (1,), x.shape[0] == 2",
        "x.dtype == tf.float32, x.dtype == y.dtype, x.dtype in (tf.half, tf.float32)",
        "np.zeros(2).dtype == np.float32, np.zeros(2).shape == [2]",
        "None in [x.shape], [x.shape] == [y.shape], 1 if y == (1, 1) else 2",
        "x.rank, x.max, x.name, x.is_integer()",
        "tf.TensorShape(x).as_list()",
        "a = v[0]\nv[1:].assign(y)",
        "'%d %d' % (t, t)",
        "# x += y; tf.nope\n'x.shape.as_list()'",
    ],
)
def test_leaves_alone(code):
    assert ported_body(code) == code


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import tensorflow", "import torchtf as tensorflow"),
        ("import os, tensorflow as T  # why", "import os, torchtf as T  # why"),
        ("import tensorflow.compat.v1 as tf", "import torchtf.compat.v1 as tf"),
        ("import tensorflow.compat.v2 as tf", "import torchtf.compat.v2 as tf"),
        ("from tensorflow.compat import v1", "from torchtf.compat import v1"),
        ("from tensorflow.compat.v2 import nn as n", "from torchtf.compat.v2 import nn as n"),
        ("from tensorflow.math import *", "from torchtf.math import *"),
        ("from tensorflow.python.ops import array_ops", "from torchtf import array_ops"),
        ("from tensorflow.python.ops.array_ops import where", "from torchtf.array_ops import where"),
        ("import tensorflow.python.ops.array_ops as ops", "import torchtf.array_ops as ops"),
        ("from tensorflow.python.framework import dtypes", "from torchtf import dtypes"),
        ("from tensorflow.keras.metrics import Mean", "from torchtf.keras.metrics import Mean"),
        ("import tf_keras\ntf_keras.metrics.Sum", "import torchtf.keras as tf_keras\ntf_keras.metrics.Sum"),
        (
            "import tensorflow.python.ops.array_ops\ntensorflow.python.ops.array_ops.where",
            "import torchtf as tensorflow\ntensorflow.array_ops.where",
        ),
        (
            "try:\n\timport tensorflow as tf\nexcept ImportError:\n\ttf = None",
            "try:\n\timport torchtf as tf\nexcept ImportError:\n\ttf = None",
        ),
    ],
)
def test_swapped_imports_run(before, after):
    assert ported(before) == after
    exec(after, {})


def test_an_import_is_split_with_its_comments():
    before = "if 1:\n  from tensorflow import (\n    cast,  # one\n    data,  # two\n  )\n"
    after = ported(before)
    assert "from torchtf import (\n    cast,  # one\n" in after
    assert "\n  from tensorflow import (\n    data,  # two\n  )\n" in after
    assert (
        ported("from tensorflow import data, cast") == "from tensorflow import data\nfrom torchtf import cast"
    )


@pytest.mark.parametrize(
    "source",
    [
        "import tf_keras\ntf_keras.layers.Dense",
        "from tensorflow.keras import layers",
        "from tensorflow.python.eager import context",
        "import tensorflow_hub",
        "from . import tensorflow",
        "import torchtf as tf\nx += 1",
        "import tensorflow as tf\nimport torchtf\ntorchtf.testing.compare(tf.abs, torchtf.abs, 1)",
        "import tensorflow as tf\nfrom torchtf.testing import compare\ncompare(tf.abs, abs, 1)",
        "import torch\ndef f(x):\n    x += 1\n    return x.numpy()",
    ],
)
def test_files_that_stay(source):
    assert ported(source) == source


def test_helpers_are_imported_under_a_free_name_before_their_first_use():
    source = '"""Doc."""\n@cache\ndef f(bridge):\n    import tensorflow as tf\n    return bridge.numpy()\n'
    assert ported(source).startswith('"""Doc."""\nfrom torchtf import bridge as tf_bridge\n\n@cache\n')
    source = "from tensorflow import tanh  # why\ntanh(1.0)[::-1]\n"
    assert (
        ported(source) == "from torchtf import tanh  # why\nimport torchtf\ntorchtf.reverse(tanh(1.0), [0])\n"
    )


def test_a_shadowed_alias_is_not_tensorflow():
    source = "import tensorflow as tf\ndef f(tf, x):\n    x.set_shape([2])\n    return tf.nope\n"
    assert "torchtf.ensure_shape(x, [2])" in ported(source)
    assert not found(source, "manual")


def test_values_are_followed_through_attributes_functions_and_aliases():
    source = textwrap.dedent("""
        import tensorflow
        tf = tensorflow.compat.v2
        class Counter:
            def step(self):
                self.steps += 1
                self.total += 1
                return count(self.total) / 2
            def __init__(self):
                self.steps, self.total = 0, tf.zeros([])
        def count(x):
            return tf.size(x)
    """)
    text = ported(source)
    assert "self.steps += 1\n        self.total = self.total + 1\n" in text
    assert ".truediv(count(self.total), 2)" in text


def test_a_file_with_no_import_is_ported_if_it_shows_tensors_and_else_reported():
    assert ported("def f(x):\n    return x.shape.as_list()") == "def f(x):\n    return list(x.shape)"
    assert ported("from .compat import tf\nx = tf.ones(2)\nx += 1").endswith("x = x + 1")
    assert found("def f(x):\n    x += 1", "check") == [(2, "rebind", "x += 1")]


def test_what_needs_a_person_is_reported_by_line():
    source = textwrap.dedent("""\
        import importlib, tensorflow as tf
        tf.keras.layers.Dense(3)
        tf.data.Dataset.range(3)
        tf.reduce_sum(x, keep_dims=True)
        f()[0] += 1
        tf.tanh(x).op
        importlib.import_module("tensorflow")
        v[::-1].assign(x)
        tf.random.shuffle(x)
        tf.zeros([2])
        x / y
        getattr(tf.nn, name)
    """)
    assert [(line, rule) for line, rule, _ in found(source, "manual")] == [
        *[
            (2, "keras"),
            (3, "missing"),
            (4, "argument"),
            (5, "rebind"),
            (6, "graph"),
            (7, "import"),
            (8, "slice"),
        ]
    ]
    checks = [(line, rule) for line, rule, _ in found(source, "check")]
    assert checks == [(9, "random"), (10, "device"), (11, "division"), (12, "dynamic")]
    advice = {finding.line: finding.advice for finding in port_source(source)[1]}
    assert "Keras 3" in advice[2]
    assert "torch.utils.data" in advice[3]


@pytest.mark.parametrize(
    ("code", "rules"),
    [
        ("t * y, y == t", ["operand", "operand"]),
        ("t * n, t * t, t * 2, x * 2, x * n", []),
        ("x * y, x == y, [x - z for z in y]", ["unseen"]),
        ("x[str(t.dtype)], f'{t.shape}.npy', '%s' % i, '{}'.format(t)", ["text"] * 4),
        ("print(str(t), f'{t}'), f'{t:.2f}', '%d' % i, '{:d}'.format(i), str(x), x.warning('%s' % t)", []),
        ("raise ValueError(f'{t.shape}')", []),
        ("isinstance(x, tf.Tensor), isinstance(t.shape, (list, tuple))", ["isinstance"] * 2),
        ("isinstance(x, (tf.Tensor, tf.Variable)), isinstance(x, tuple), isinstance(n, tf.Tensor)", []),
        ("tf.cast(t, tf.uint8), tf.cast(x, dtype='int8')", ["cast", "cast"]),
        ("tf.cast(i, tf.uint8), tf.cast(tf.clip_by_value(t, 0, 255), tf.uint8), tf.cast(t, tf.int32)", []),
        ("import operator; map(operator.iadd, x, y)", ["operator"]),
        ("import copy; copy.copy(t), copy.deepcopy(items)", ["copy"]),
        ("tf.linalg.solve(x, y)", ["singular"]),
        ("f(tf.metrics.Sum())", ["metric-call"]),
    ],
)
def test_what_the_source_does_not_show_is_reported(code, rules):
    source = HEADER.format("tensorflow") + SETUP + "    " + code
    assert [rule for line, rule, _ in found(source, "check") if line == 6] == rules


def test_a_remark_on_a_whole_function_or_file_is_made_once():
    source = "import tensorflow as tf\n" + "def f(x, y):\n    tf.ones(x * y)\n    tf.ones(x + y)\n" * 2
    assert [(line, rule) for line, rule, _ in found(source, "check")] == [
        (3, "device"),
        (3, "unseen"),
        (6, "unseen"),
    ]


def test_a_half_ported_file_is_finished():
    done = ported("import tensorflow as tf\ndef f(x):\n    return x[::-1], x.as_list(), x.dtype.max\n")
    text = ported(done + "from tensorflow import tanh\ny = tanh(z).numpy()\n")
    assert text == done + "from torchtf import tanh\ny = bridge.numpy(tanh(z))\n"


def test_a_file_swapped_by_hand_is_reported_by_line():
    assert found("import torchtf as tf\ndef f(x):\n    x += 1", "check") == [(3, "rebind", "x += 1")]


def test_an_update_that_may_be_torchs_own_stays_in_place():
    source = "import torch, tensorflow as tf\ndef f(w, step):\n    w -= step\n    t = tf.abs(w)\n    t += 1"
    assert ported(source).endswith("w -= step\n    t = tf.abs(w)\n    t = t + 1")
    assert found(source, "check") == [(3, "rebind", "w -= step")]


def test_an_f_string_is_rewritten_or_reported_but_never_garbled():
    source = (
        'import tensorflow as tf\ns = (f"""\n  a {x.shape.rank}\n {x.shape.rank} """\n  f"{y.shape.rank}")\n'
    )
    text, findings = port_source(source)
    swapped = source.replace("tensorflow", "torchtf")
    if any(finding.level == "manual" for finding in findings):
        assert text == swapped
    else:
        assert text == swapped.replace("x.shape.rank", "len(x.shape)").replace("y.shape.rank", "len(y.shape)")


@pytest.mark.parametrize(
    "code", ["x" + " + x" * 300, "x" + " + x" * 100_000, "-" * 10_000 + "x", "[" * 300 + "]" * 300]
)
def test_deep_nesting_is_refused(code):
    with pytest.raises(ValueError, match="nested"):
        port_source(f"import tensorflow as tf\n{code}")


def test_a_long_elif_chain_is_not_deep():
    assert ported_body("if x: pass\n" + "elif y: pass\n" * 300 + "else: t += 1").endswith("t = t + 1")
