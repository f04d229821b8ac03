"""Sizes that come from tensors: under compilation, beside other devices, and when they overflow."""

import numpy as np
import pytest
import torch

import torchtf as tf
from tests.harness.compare import assert_same, tensors_in, torch_gradients


def tail(x):
    return tf.shape(x)[1:]


def attention(x):
    batch = tf.shape(x)[0]
    heads = tf.transpose(tf.reshape(x, [batch, -1, 2, 2]), [0, 2, 1, 3])
    return tf.reshape(tf.transpose(heads @ heads.mT @ heads, [0, 2, 1, 3]), [batch, -1, 4]) + x


PROGRAMS = {
    "reshape": lambda x: tf.reshape(x, [tf.shape(x)[0], -1]),
    "reshape_all_sizes": lambda x: tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[1] * tf.shape(x)[2]]),
    "reshape_shape": lambda x: tf.reshape(tf.reshape(x, [-1]) * 2, tf.shape(x)),
    "reshape_stack": lambda x: tf.reshape(x, tf.stack([tf.shape(x)[0], -1])),
    "reshape_concat": lambda x: tf.reshape(x, tf.concat([[-1], tf.shape(x)[2:]], 0)),
    "reshape_transposed": lambda x: tf.reshape(tf.transpose(x, [1, 0, 2]), [tf.shape(x)[1], -1]),
    "reshape_then_matmul": lambda x: tf.reshape(x, [tf.shape(x)[0], -1]) @ torch.ones(12, 2),
    "reshape_then_add": lambda x: tf.reshape(x, [tf.shape(x)[0], -1]) + x.flatten(1),
    "attention": attention,
    "reshape_size": lambda x: tf.reshape(x, [tf.size(x)]),
    "reshape_torch_size": lambda x: tf.reshape(x * 2, x.shape[:1] + (-1,)),
    "reshape_numpy": lambda x: tf.reshape(x, np.array([-1, 4])),
    "reshape_tensor_shape": lambda x: tf.reshape(x, tf.TensorShape(x.shape)[:1] + [12]),
    "unstack_shape": lambda x: tf.reshape(x, tf.unstack(tf.shape(x))[::-1]),
    "tile": lambda x: tf.tile(x[:1], [tf.shape(x)[0], 1, 2]),
    "broadcast_to": lambda x: tf.broadcast_to(x[0], tf.shape(x)),
    "broadcast_dynamic_shape": lambda x: tf.broadcast_dynamic_shape(tf.shape(x[:, :1]), tail(x)),
    "slice": lambda x: tf.slice(x, [1, 0, 0], [tf.shape(x)[0] - 1, -1, 2]),
    "slice_stack": lambda x: tf.slice(
        x, tf.stack([tf.shape(x)[0] - 1, 0, 1]), tf.stack([tf.rank(x) - 2, -1, 2])
    ),
    "strided_slice": lambda x: tf.strided_slice(x, [0, 0], [tf.shape(x)[0] - 1, -1]),
    "strided_slice_backwards": lambda x: tf.strided_slice(x, [tf.shape(x)[0] - 1], [0], [-2]),
    "strided_slice_index": lambda x: tf.strided_slice(x, [tf.shape(x)[0] - 1], [0], shrink_axis_mask=1),
    "split": lambda x: tf.split(x, [tf.shape(x)[0] - 1, -1]),
    "repeat": lambda x: tf.repeat(x, tf.shape(x)[0], 1),
    "roll": lambda x: tf.roll(x, tf.shape(x)[0], 2),
    "gather": lambda x: tf.gather(x, tf.shape(x)[0] - 1),
    "scatter_nd": lambda x: tf.scatter_nd([[1]], x[:1], tf.shape(x)),
    "eye": lambda x: tf.eye(tf.shape(x)[0]),
    "sequence_mask": lambda x: tf.sequence_mask([1, 2], tf.shape(x)[0]),
    "ensure_shape": lambda x: tf.ensure_shape(tf.reshape(x, [tf.shape(x)[0], -1]), [None, 12]),
}


def assert_compiles(program, **options):
    torch.compiler.reset()
    compiled = torch.compile(program, fullgraph=True, **options)
    for batch in (2, 5):
        x = (torch.arange(batch * 12.0) % 7).view(batch, 3, 4).requires_grad_()
        result, expected = compiled(x), program(x)
        assert_same(result, expected)
        assert_same(torch_gradients(result, [x]), torch_gradients(expected, [x]))


@pytest.mark.parametrize("name", PROGRAMS)
def test_compiles_whole(name):
    assert_compiles(PROGRAMS[name], backend="aot_eager", dynamic=True)


def test_the_common_reshape_under_inductor():
    assert_compiles(PROGRAMS["reshape_then_matmul"])


def test_the_common_reshape_exports_with_a_free_batch():
    class Flatten(torch.nn.Module):
        forward = staticmethod(PROGRAMS["reshape"])

    sizes = [{0: torch.export.Dim.DYNAMIC}]
    exported = torch.export.export(Flatten(), (torch.zeros(2, 3, 4),), dynamic_shapes=sizes).module()
    assert exported(torch.zeros(5, 3, 4)).shape == (5, 12)


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_value_is_read_from_the_device(name):
    # Reading a meta tensor raises, where reading a CUDA tensor would wait.
    x = torch.zeros(2, 3, 4)
    expected = PROGRAMS[name](x)
    with torch.device("meta"):
        result = PROGRAMS[name](x.to("meta"))
    assert [y.shape for y in tensors_in(result)] == [y.shape for y in tensors_in(expected)]


HUGE = 2**40


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tf.reshape(x, [HUGE, HUGE]),
        lambda x: tf.reshape(x, [2**62 + 1, 4]),
        lambda x: tf.reshape(x, [2**70]),
        lambda x: tf.reshape(x[:0], [HUGE, HUGE, -1]),
        lambda x: tf.tile(x, [HUGE, HUGE]),
        lambda x: tf.tile(x, [2**58, 1]),
        lambda x: tf.broadcast_to(x, [HUGE, HUGE, 2, 2]),
        lambda x: tf.repeat(x, 2**62),
        lambda x: tf.repeat(x, [2**62] * 4),
        lambda x: tf.meshgrid(*[x] * 40),
        lambda x: tf.linalg.diag(x, k=HUGE),
        lambda x: tf.linalg.diag(x, num_rows=2**62),
        lambda x: tf.linalg.tensor_diag(tf.broadcast_to(x, [HUGE, 2, 2])),
        lambda x: tf.eye(HUGE),
        lambda x: tf.space_to_batch(x, [2], [[2**62, 2**62]]),
        lambda x: tf.space_to_batch(x[:, :0], [2**62], [[0, 0]]),
        lambda x: tf.batch_to_space(x[:0], [2**58], [[0, 0]]),
        lambda x: tf.nn.space_to_depth(x.view(2, 1, 1, 2)[:, :0, :0], HUGE),
        lambda x: tf.scatter_nd([[0, 0]], x[0, :1], [HUGE, HUGE]),
        lambda x: tf.strided_slice_grad([HUGE, HUGE], [0, 0], [2, 2], [1, 1], x),
        lambda x: tf.sequence_mask(x, 2**62),
        lambda x: tf.dynamic_stitch([[0, 2**62]], [x]),
    ],
)
def test_a_size_that_overflows_is_refused(call):
    with pytest.raises(tf.errors.InvalidArgumentError, match="too large"):
        call(torch.zeros(2, 2))


@pytest.mark.parametrize("measure", [tf.shape, tf.size])
def test_a_size_beyond_int32_is_not_wrapped(measure):
    x = tf.broadcast_to(0, [2**31])
    assert measure(x, tf.int64).item() == 2**31
    with pytest.raises(tf.errors.InvalidArgumentError, match="int64"):
        measure(x)


def test_a_split_into_too_many_parts_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="2\\^24"):
        tf.split(torch.zeros(0), HUGE)
