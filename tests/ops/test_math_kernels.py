"""The kernels of tf.math beside their formulas, on inputs long enough for blocks and threads."""

import pytest
import torch

import torchtf as tf
from tests.harness.compare import assert_same
from torchtf import _native

pytestmark = [pytest.mark.routes, pytest.mark.skipif(not _native.instruction_sets(), reason="no kernels")]
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int32, torch.int64])


class Unknown(torch.Tensor):
    """A subclass takes the formula."""


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(before)


def draw(shape, dtype, reach=40, special=True):
    x = torch.randint(-reach, reach + 1, shape).to(dtype)
    if special and dtype.is_floating_point:
        x.view(-1)[torch.randint(x.numel(), (9,))] = torch.tensor([torch.nan, torch.inf, -torch.inf] * 3).to(
            x
        )
    return x


def check(function, x, *args, ulps=0):
    assert_same(function(x, *args), function(x.as_subclass(Unknown), *args), ulps)


@each_dtype
@pytest.mark.parametrize("k", [1, 5, 64])
def test_top_k(dtype, k):
    x = draw((90, 401), dtype)
    for rows in (x, x.sort().values, x.T, x[:, :k]):
        check(tf.math.top_k, rows, k)


def test_in_top_k():
    x, targets = draw((300, 601), torch.float32), torch.randint(-1, 603, (300,))
    for k in (0, 1, 300, 700):
        check(lambda x, k: tf.math.in_top_k(targets, x, k), x, k)


@each_dtype
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "max", "min"])
def test_segments(dtype, name):
    x, ids = draw((300, 237), dtype, 2), torch.randint(-2, 150, (300,))
    for isa in _native.instruction_sets():
        with _native.use_instruction_set(isa):
            for rows in (x, x[:, 0]):
                check(getattr(tf.math, f"unsorted_segment_{name}"), rows, ids, 155)
                check(getattr(tf.math, f"segment_{name}"), rows, ids.abs().sort().values.int())


@each_dtype
@pytest.mark.parametrize("flags", [(True, False), (False, True), (True, True)])
def test_scans(dtype, flags):
    x = draw((3, 41, 290), dtype, 2)
    for axis in range(3):
        check(tf.cumsum, x, axis, *flags)
        check(tf.math.cumprod, x, axis, *flags)
        if dtype.is_floating_point:
            check(tf.math.cumulative_logsumexp, x, axis, *flags, ulps=4)


@each_dtype
def test_counting(dtype):
    x = draw((70001,), dtype, special=False)
    check(tf.histogram_fixed_width, x, [-30, 19], 7)
    check(tf.math.bincount, x.abs())


X, IDS = torch.ones(2, 3), torch.tensor([0, 1])


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("top_k", (X, 4, True)),
        ("top_k", (X, 0, True)),
        ("top_k", (X[0, 0], 1, True)),
        ("top_k", (X.half(), 1, True)),
        ("scan", (X, 0, 2, True, True)),
        ("scan", (X, 3, 0, True, True)),
        ("scan", (IDS, 2, 0, True, True)),
        ("tally", (IDS, 1)),
        ("tally", (-IDS, 2)),
        ("histogram", (X, X[0], 2)),
        ("histogram", (IDS, IDS, 0)),
        ("segment_reduce", (X, IDS, 0, 1)),
        ("segment_reduce", (X, IDS - 1, 2, None)),
        ("segment_reduce", (X, IDS.flip(0), 2, None)),
        ("segment_reduce", (X, IDS[:1], 0, 2)),
        ("segment_reduce", (X, IDS, 6, 2)),
        ("segment_reduce", (X, IDS, 0, 2**62)),
    ],
)
def test_kernels_refuse_what_they_cannot_read(name, args):
    with pytest.raises(ValueError, match=f"{name}: "):
        getattr(torch.ops.torchtf_kernels, name)(*args)
