"""The ops that have CUDA kernels, through their public functions, on whichever route the device takes."""

import functools
import os

import pytest
import torch

import torchtf as tf
from tests.cuda.device import DEVICE, ON_GPU, needs_device, needs_gpu, side_stream
from tests.reduce3 import reference
from tests.test_merge import FLOATS, MERGES

pytestmark = [needs_device, pytest.mark.routes]

FORMS = {
    "rows": ((300, 257), (300, 257), [1]),
    "long rows": ((2, 100_003), (2, 100_003), [1]),
    "columns": ((257, 300), (257, 300), [0]),
    "pairs": ((2, 70, 1, 67), (2, 1, 65, 67), [3]),
}


def value_and_gradients(function, *inputs):
    inputs = [x.detach().clone().requires_grad_() for x in inputs]
    result = function(*inputs)
    grads = torch.autograd.grad(result, inputs, torch.ones_like(result)) if result.requires_grad else []
    return [result.detach(), *grads]


@needs_gpu
def test_the_kernels_are_loaded_if_they_were_asked_for():
    asked = os.environ.get("TORCHTF_CUDA_KERNELS") == "1"
    assert tf.native_route("cuda").startswith("native") == asked, tf.native_route("cuda")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", reference.NAMES)
def test_reduce3_is_accurate_under_autocast_and_tf32_and_repeats(name, dtype, form):
    *shapes, axes = FORMS[form]
    x, y = (reference.data(shape, dtype, seed, signed=False) for seed, shape in enumerate(shapes))
    x_there, y_there = x.to(DEVICE), y.to(DEVICE)
    function = functools.partial(reference.run, name, axis=axes)
    with side_stream(tf32=True), torch.autocast(DEVICE):
        first, second = (value_and_gradients(function, x_there, y_there) for _ in range(2))
    assert all(map(torch.equal, first, second))

    tolerance = reference.TOLERANCE[dtype]
    reference.assert_near(first[0].cpu(), *reference.reference(name, x, y, axes), tolerance)
    exact = value_and_gradients(function, x.double(), y.double())
    for got, want in zip(first[1:], exact[1:], strict=True):
        reference.assert_near(got.cpu(), want, want.abs().max(), 10 * tolerance)


@pytest.mark.parametrize("count", [1, 3, 130])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("merge", MERGES)
def test_merges(merge, dtype, count):
    inputs = list(reference.data((count, 1003), dtype, signed=False))
    there = [x.to(DEVICE) for x in inputs]
    with side_stream(), torch.autocast(DEVICE):
        results = value_and_gradients(lambda *xs: merge(xs), *there)
    torch.testing.assert_close(
        results, value_and_gradients(lambda *xs: merge(xs), *inputs), check_device=False
    )


def test_bad_indices_leave_the_device_usable():
    indices = torch.tensor([-(2**40), -1, 1, 2, 2**40], device=DEVICE)
    with side_stream():
        encoded = tf.one_hot(indices, 2)
        gathered = tf.gather(encoded[2], indices) if ON_GPU else encoded[:, 1]
    assert encoded.sum(1).tolist() == gathered.tolist() == [0, 0, 1, 0, 0]


@needs_gpu
def test_capture_in_a_cuda_graph():
    def step():
        results = [tf.one_hot(tf.mergemaxindex([x, y]), 2)]
        for function in (
            lambda a, b: tf.mergemax([a, tf.mergeavg([a, b] * 40)]),
            lambda a, b: tf.reduce3.cosine_distance(a, b),
            lambda a, b: tf.reduce3.euclidean_distance(a, b, 1, all_distances=True),
        ):
            results += value_and_gradients(function, x, y)
        return results

    x, y = torch.randn(2, 200, 300, device=DEVICE)
    with side_stream():
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    x.normal_()
    graph.replay()
    assert all(map(torch.equal, captured, step()))


@needs_gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="one GPU")
def test_a_gpu_other_than_the_current_one():
    x = torch.arange(6.0, device="cuda:1")
    assert tf.mergeadd([x, x]).tolist() == [0, 2, 4, 6, 8, 10] and tf.reduce3.dot(x, x).item() == 55
    assert torch.cuda.current_device() == 0


class TestPast2To31Elements:
    WIDTH = 2**16 if ON_GPU else 2**6
    ROWS = WIDTH // 2 + 1

    @pytest.fixture
    def x(self):
        """Zeros, but for a 3 in the last place."""
        if ON_GPU and torch.cuda.get_device_properties(0).total_memory < 40 * 2**30:
            pytest.skip("needs a GPU with 40 GB")
        x = torch.zeros(self.ROWS, self.WIDTH, dtype=torch.float16, device=DEVICE)
        x[-1, -1] = 3
        yield x
        torch.cuda.empty_cache()

    def assert_only_last(self, result, value):
        assert result.flatten()[-1] == value and not result.flatten()[:-1].any()

    def test_merges(self, x):
        self.assert_only_last(tf.mergeadd([x, x]), 6)

    @pytest.mark.parametrize("axis", [None, 0, 1])
    def test_reduce3(self, x, axis):
        distances = tf.reduce3.euclidean_distance(x.requires_grad_(), x.new_zeros(1, 1), axis)
        self.assert_only_last(distances, 3)
        self.assert_only_last(torch.autograd.grad(distances.sum(), x)[0], 1)

    def test_all_pairs(self, x):
        distances = tf.reduce3.dot(x[:, -4:], x.view(-1, 4)[-self.WIDTH :], 1, all_distances=True)
        self.assert_only_last(distances, 9)

    def test_one_hot(self, x):
        indices = torch.where(x[:, -1] > 0, self.WIDTH - 1, -1)
        self.assert_only_last(tf.one_hot(indices, self.WIDTH, dtype=tf.float16), 1)

    def test_boolean_mask(self, x):
        assert tf.boolean_mask(x, x > 0).tolist() == [3]
