"""`Variable` is a Parameter to all of torch."""

import copy
import io
import pickle

import numpy as np
import pytest
import tensorflow
import torch

import torchtf as tf


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = tf.Variable([1.0, 2.0], name="weight")
        self.steps = tf.Variable(0)

    def forward(self, x):
        self.steps.assign_add(1)
        return tf.reduce_sum(self.weight * x) + self.weight[0]


@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}])
def test_trains_in_a_module(options):
    model = Model()
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0, **options)
    model(torch.ones(2)).backward()
    optimizer.step()
    assert {key: x.tolist() for key, x in model.state_dict().items()} == {"weight": [-1.0, 1.0], "steps": 1}


def test_state_dict_loads_without_trusting_the_file():
    model, file = Model(), io.BytesIO()
    model.weight.assign([5, 6])
    torch.save(model.state_dict(), file)
    file.seek(0)
    other = Model().double()
    other.load_state_dict(torch.load(file, weights_only=True))
    assert isinstance(other.weight, tf.Variable) and other.weight.tolist() == [5.0, 6.0]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(duplicate):
    v = tf.Variable([1.0], name="v", shape=[None])
    a, b, frozen = duplicate([v, v, tf.compat.v1.Variable(1.0, trainable=False)])
    assert (
        a is b and type(a) is tf.Variable and (a.name, a.trainable, frozen.trainable) == ("v:0", True, False)
    )
    a.assign([2.0, 3.0])
    assert (a.tolist(), v.tolist()) == ([2.0, 3.0], [1.0])


def test_what_was_read_does_not_change():
    source = torch.tensor([1.0, 2.0])
    v = tf.Variable(source)
    reads = [v[:1], next(iter(v)), v.numpy(), v.value(), tf.function(lambda: v)(), source]
    v.assign([7.0, 8.0])
    assert [x.reshape(-1)[0].item() for x in reads] == [1.0] * 6


def test_assigning_its_own_view_or_a_slice():
    v = tf.Variable([[1, 2], [3, 4]])
    v.assign_add(v.T)
    v[1, :].assign([0, 9])
    assert v.tolist() == [[2, 5], [0, 9]]


def test_compiled_module():
    model = Model()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    for _ in range(2):
        compiled(torch.ones(2)).backward()
    assert model.steps.item() == 2 and model.weight.grad.tolist() == [4.0, 2.0]


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
def test_compiled_assignment_to_a_scalar(dtype):
    v = tf.Variable(1.0, dtype=dtype)

    def update(x):
        v.assign(x)
        v.assign_add(x)

    torch.compile(update, fullgraph=True, backend="aot_eager")(tf.constant(3.0, dtype))
    assert v.item() == 6.0


def test_a_slice_is_saved_as_a_plain_tensor():
    file = io.BytesIO()
    torch.save(tf.Variable([1.0, 2.0])[1], file)
    file.seek(0)
    assert torch.load(file, weights_only=True) == 2


def test_as_a_numpy_array():
    assert np.array(tf.Variable(1.5)) == 1.5


@pytest.mark.parametrize("kind", ["update", "add", "sub", "max", "min"])
def test_scatters_agree_with_tensorflow(kind):
    def run(tf):
        v = tf.Variable(np.arange(8.0).reshape(4, 2))
        rows, coordinates = (getattr(v, prefix + kind) for prefix in ("scatter_", "scatter_nd_"))
        calls = [
            lambda: rows(tf.IndexedSlices(tf.constant([[9, 1], [2, 8], [3, 3]], tf.float64), [3, 0, 3])),
            lambda: rows(tf.IndexedSlices(tf.constant(4, tf.float64), 1)),
            lambda: coordinates([[2, 1], [0, 0]], [7.0, -1.0]),
            lambda: coordinates([[[1]], [[2]]], [[[0.0, 9.0]], [[9.0, 0.0]]]),
        ]
        results = [call().numpy().tolist() for call in calls]
        with pytest.raises(tf.errors.InvalidArgumentError):
            coordinates([[4]], [[0.0, 0.0]])
        return results

    assert run(tf) == run(tensorflow)


def test_scatter_add_is_still_torchs_given_a_dim():
    v = tf.Variable([1, 2])
    assert v.scatter_add(0, torch.tensor([1]), tf.constant([5])).tolist() == [1, 7] and v.tolist() == [1, 2]


def test_compiled_scatter():
    v = tf.Variable([1.0, 2.0])
    torch.compile(lambda x: v.scatter_nd_add([[1]], x), fullgraph=True, backend="aot_eager")(torch.ones(1))
    assert v.tolist() == [1.0, 3.0]


def test_a_module_lists_what_tensorflows_does():
    def program(tf):
        class HTTPDense2D(tf.Module):
            def __init__(self, name=None):
                super().__init__(name)
                with self.name_scope:
                    self.w, self.count = tf.Variable(1.0, name="w"), tf.Variable(0.0, False, name="count")

            @tf.Module.with_name_scope
            def build(self):
                self.bias, self.inner = tf.Variable(2.0, name="bias"), HTTPDense2D("inner")

        root, first, second = tf.Module(), HTTPDense2D(), HTTPDense2D("second")
        second.build()
        second.inner.up, root.z = root, tf.Variable(3.0, name="z")
        root.layers = [{"b": first, "a": (second, first.w)}, tf.ones(1), "text", None]
        lists = root.variables, root.trainable_variables, root.non_trainable_variables, root.submodules
        with pytest.raises(ValueError, match="identifier"):
            tf.Module("a/b")
        return root.name, [[each.name for each in found] for found in lists]

    assert program(tf) == program(tensorflow)


def test_a_module_holds_torch_modules_and_survives_a_pickle():
    with pytest.raises(TypeError, match="Module: name must be a string"):
        tf.Module(3)
    module = tf.Module()
    module.net = Model()
    assert [each.name for each in pickle.loads(pickle.dumps(module)).trainable_variables] == ["weight:0"]
