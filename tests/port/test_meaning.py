"""Ported code computes what TensorFlow computes, whatever its values turn out to be."""

import textwrap

import numpy as np
import pytest

from torchtf.port import port_source
from torchtf.testing import compare

X = np.float32([[1.5, -2, 3], [4, 5, 0.25]])
INTS = np.int32([[7, -2, 3], [4, 5, 1]])


def both(body):
    source = "import numpy as np\nimport tensorflow as tf\ndef f(x):\n" + textwrap.indent(body, "    ")
    original, ported = {}, {}
    exec(source, original)
    exec(port_source(source)[0], ported)
    return original["f"], ported["f"]


@pytest.mark.parametrize(
    "body",
    [
        "x += 1\nx *= x\nx -= [1, 2, 3]\nx **= 2\nx //= 3\nx %= 5\nreturn x",
        "x /= 2\nreturn x",
        "y = tf.cast(x, tf.float32)\nreturn y - y // 2",
        "y = tf.identity(x)\nz = y\nz += 1\nreturn y, z",
        "y = x[0]\ny += x\nreturn y",
        "d = {'a': x}\nd['a'] *= 2\nreturn d",
        "s = 0\nfor row in x:\n    s += row\nreturn s",
        "return x.shape.as_list() + [1], x.get_shape().ndims, x.shape[1:].rank, x.shape.num_elements()",
        "x.set_shape([None, 3])\nreturn x.shape.is_fully_defined(), x.shape.dims[0].value",
        "return x.shape == [2, 3], [2, 3] != x.shape, x.shape == [None, 3], x.shape in ([1], [2, 3])",
        "s = x.shape[:-1] + [1]\nreturn s, s.as_list(), s == [2, 1], tf.zeros([4] + x.shape)",
        "return 1 if x[0, 0].shape else 2, not x[0, 0].shape",
        "def g(s, w, n):\n    return s.rank, tf.abs(x) * w, n / 2\n"
        "return g(x.shape, np.ones(3), n=tf.size(x))",
        "s = x.shape\ns += [1]\nreturn s",
        "g = lambda s: (s.as_list(), isinstance(s, tf.TensorShape))\nreturn g(x.shape)",
        "d = x.dtype\nreturn d.is_floating, d.is_integer, d.base_dtype, d.name, d.size, float(d.max)",
        "return x.dtype == np.float32, x.dtype != 'int32', x.dtype in (np.int32, np.int64)",
        "g = lambda d: (d == tf.int32, d in [tf.int32])\nreturn g('int32'), g(np.dtype('int32'))",
        "return np.zeros(2, x.dtype.as_numpy_dtype), tf.minimum(x, x.dtype.max)",
        "return tf.shape(x) / 3, tf.argmax(x) / 7, 1 / tf.size(x), tf.cast(x, tf.int32) / [1, 2, 3]",
        "return x * [1, 2, 3], [1, 2, 3] - x, x + np.arange(3), np.ones(3) * x, x / (1, 2, 4)",
        "return (x - np.ones(3)) / np.sqrt([1, 4, 16])",
        "n = tf.range(1.0, 99)\nreturn tf.cast(255 / n * n, tf.int32), np.size(x)",
        "return tf.cast(x, 'int64') / 3, tf.ones([2], np.int32) / 3, tf.math.top_k(x).indices / 3",
        "return x > [1, 2, 3], x == [4, 5, 1], tf.shape(x) == x.shape, tf.shape(x)[:1] + [1]",
        "return x[::-1], x[:, 2:0:-1], x[..., None, ::-2], x[1, -9::-1], tf.abs(x)[..., ::-1]",
        "return tf.abs(x)[[1, 2]]",
        "v = tf.Variable(x)\nrow = v[0]\nv.assign_add(x)\n"
        "v[1, :].assign(row[::-1])\nreturn row.numpy(), v.numpy()",
        "a = x.numpy()\na += 1\nreturn a, tf.reduce_sum(x).numpy(), np.max(tf.abs(x))",
        "class C:\n    MEAN = np.ones(3)\nreturn tf.abs(x) - C.MEAN",
        "class C:\n    def __init__(self, m):\n        self.m = m\n"
        "c = C(tf.metrics.Sum())\nc.m(x)\nreturn float(c.m(x))",
        "ms = dict(a=tf.metrics.Sum())\nms['a'](x)\nreturn float(ms['a'](x))",
        "def g(rate: float):\n    rate *= 2\nt = tf.abs(x)\ng(t)\nreturn t",
        "a = [0]\na.extend([x])\na[1] += 1\nreturn a",
        "a = [0]\nb = a\nb[0] = x\na[0] += 1\nreturn a",
        "d = {'a': [0]}\nd['a'][0] = x\nd['a'][0] += 1\nreturn d",
        "d = {'a': 0}\ndef put(m):\n    m['a'] = x\nput(d)\nd['a'] += 1\nreturn d",
        "s = x[0, 0].shape\nreturn 1 if s else 2, not x[0, 0].get_shape()",
        "return [x.shape] == [[2, 3]], [2, 3] in [x.shape], 'int32' in (x.dtype,), [x.dtype] != [np.int32]",
        "return x == (4, 5, 1), np.mean([tf.reduce_sum(row) for row in x])",
        "return np.nonzero(x > 2), np.argwhere(x > 2), np.split(x, 2), ~np.isnan(x), ~np.less(x, 2)",
        "return tf.cast(x, tf.float16) * 0.1",
        "return tf.Variable(1) / 3, tf.one_hot([0], 2, off_value=0) / 3",
        "return tf.image.resize(tf.ones([1, 1, 1], tf.int32), [2, 2], 'nearest') / 3",
        "return tf.shape(x) * np.ceil(1.5), np.float32(2) - x, tf.abs(x) + np.max([1.0, 2.0]) * 2",
        "a, b = (lambda *both: both)(x, *[[4, 5, 1]])\nreturn tf.cast(a == b, tf.int32), tf.where(a != b)",
        *(
            f"class C:\n    def go(self):\n        self.n = 0\n        {store}\n        self.n += 1\n"
            "        return self.n\nreturn C().go()"
            for store in [
                "setattr(self, 'n', x)",
                "setattr(self, 'N'.lower(), x)",
                "self.__dict__.update(n=x)",
                "vars(self)['n'] = x",
            ]
        ),
        "m = tf.keras.metrics.Mean()\nm(x)\nreturn float(m(x * 3))",
        "m = tf.keras.metrics.MeanAbsoluteError()\nreturn [float(m(x, x * k)) for k in (2, 5)]",
    ],
)
@pytest.mark.parametrize("x", [X, INTS], ids=["float", "int"])
def test_tensors(body, x):
    compare(*both(body), x)


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("y = x\nx += x\nreturn x, y", [1, 2]),
        ("y = x\nx += x\nreturn x, y", (1, 2)),
        ("y = x\nx *= 2\nreturn x, y", 3),
        ("y = x\nx /= 2\nreturn x, y", X),
        ("y = x\nx += tf.ones(3)\nreturn x, y", X),
        ("y = x\nx += tf.ones(2)\nreturn x, y", [1.0, 2.0]),
        ("return x[::-1], x[1::-2]", [1, 2, 3]),
        ("return x[::-1]", "abc"),
        ("return x[:, ::-1]", X),
        ("return x + [1.0], x == [1, 2]", [1, 2]),
        ("return x * [1, 2]", 2),
        ("return x / [1, 2, 3], x - np.ones(3)", X),
        ("return x.shape == [2, 3], x.dtype == np.float32, x.dtype.name", X),
    ],
)
def test_other_values(body, value):
    original, ported = both(body)
    copy = value.copy if hasattr(value, "copy") else lambda: value
    compare(lambda: original(copy()), lambda: ported(copy()))
