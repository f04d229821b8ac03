"""The shape rules, `out`, dtypes, and what is refused."""

import numpy as np
import pytest
import torch

import torchtf as tf
from tests.reduce3.reference import NAMES, data, run
from torchtf import _native

dot = tf.reduce3.dot


@pytest.mark.parametrize(
    ("x_shape", "y_shape", "axis", "equation"),
    [
        ((2, 3), (2, 3), None, "ab,ab->"),
        ((2, 3), (2, 3), [], "ab,ab->"),
        ((2, 3), (2, 3), -2, "ab,ab->b"),
        ((2, 3, 4), (2, 3, 4), torch.tensor([2, 0]), "abc,abc->b"),
        ((2, 3, 4), (2, 3, 4), np.int64(1), "abc,abc->ac"),
        ((2, 3, 4), (2, 3), (0, 1), "abc,ab->c"),
        ((2, 3, 4), (2, 4), (-1, 0), "abc,ac->b"),
        ((3, 3), (3,), 0, "ab,a->b"),
        ((2, 3), (3,), 0, "ab,b->b"),
        ((2, 3), (3,), None, "ab,b->"),
        ((2, 3, 4), (3, 4), 2, "abc,bc->ab"),
        ((2, 3), (), 1, "ab,->a"),
        ((), (), None, ",->"),
    ],
)
def test_shape_rules(x_shape, y_shape, axis, equation):
    x, y = data(x_shape), data(y_shape, seed=1)
    torch.testing.assert_close(dot(x, y, axis), torch.einsum(equation, x, y))
    torch.testing.assert_close(dot(y, x, axis), torch.einsum(equation, x, y))


@pytest.mark.parametrize(
    ("x_shape", "y_shape", "axis", "equation", "shape"),
    [
        ((2, 3), (4, 3), 1, "ad,bd->ab", (2, 4)),
        ((3, 2), (3, 4), 0, "da,db->ab", (2, 4)),
        ((2, 3, 4), (5, 3, 2), 1, "adb,cde->abce", (8, 10)),
        ((2, 3, 4), (2, 5, 4), (2, 0), "dae,dbe->ab", (3, 5)),
        ((2, 3, 4), (5, 4), -1, "abd,cd->abc", (6, 5)),
        ((2, 3), (3,), 1, "ad,d->a", (2, 1)),
        ((2, 3), (2, 3), None, "ab,ab->", (1, 1)),
        ((), (), None, ",->", (1, 1)),
        ((0, 3), (4, 3), 1, "ad,bd->ab", (0, 4)),
    ],
)
def test_all_distances(x_shape, y_shape, axis, equation, shape):
    x, y = data(x_shape), data(y_shape, seed=1)
    expected = torch.einsum(equation, x, y).reshape(shape)
    torch.testing.assert_close(dot(x, y, axis, all_distances=True), expected)
    torch.testing.assert_close(dot(y, x, axis, True, all_distances=True), expected.T)


def test_keepdims():
    assert dot(data((2, 3, 4)), data((2, 4)), (0, 2), keepdims=True).shape == (1, 3, 1)
    assert dot(data((2, 3)), data((2, 3)), keepdims=True).shape == (1, 1)


def test_out_may_be_strided_or_part_of_an_input():
    x = data((4, 4))
    expected, out = dot(x, x, 1), x[:, 0]
    assert dot(x, x, 1, out=out) is out
    assert torch.equal(x[:, 0], expected)


def test_integers_give_the_default_float():
    assert dot([1, 2], [3, 4]).dtype is torch.float32
    torch.set_default_dtype(torch.float64)
    try:
        assert dot([2**30 + 1], [1]).item() == 2**30 + 1
        large = torch.full((99,), 32767, dtype=torch.int16)
        assert dot(large, large).item() == 99 * 32767**2
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("name", NAMES)
def test_results_take_part_in_autograd_as_promised(name):
    x = data((9, 3)).requires_grad_()
    result = run(name, x, x, 1, all_distances=True)
    assert result.requires_grad == (name not in ("hamming_distance", "equals_with_eps"))
    if result.requires_grad and name != "euclidean_distance":
        result.relu_().sum().backward()
        assert x.grad.any()


ONES = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        ((ONES, torch.ones(4, 3), 1), {}, r"x and y must have equal shapes.*\(2, 3\) and \(4, 3\)"),
        ((ONES, torch.ones(2), 1), {}, r"x and y must have equal shapes.*\(2, 3\) and \(2,\)"),
        ((ONES, torch.ones(2, 1), 1), {"all_distances": True}, r".*must have one shape.*\(3,\).*\(1,\)"),
        ((ONES, ONES.double()), {}, "y must have the dtype of x, float32, not float64"),
        ((ONES.cfloat(), ONES.cfloat()), {}, "x must have one of the dtypes .* not complex64"),
        ((ONES, ONES, 2), {}, r"axis = 2 is outside \[-2, 2\)"),
        ((ONES, ONES, (1, -1)), {}, "axis = .* names an axis twice"),
        ((ONES.clone().requires_grad_(), ONES.to("meta")), {}, ".*meta"),
        ((torch.ones([1] * 33), 1.0), {}, "x and y may have at most 32 axes"),
        (
            (ONES, ONES, 1),
            {"out": torch.ones(3)},
            r"out must be float32 of shape \(2,\) on cpu, but is .*\(3,\)",
        ),
        ((ONES, ONES, 1), {"out": torch.ones(2).double()}, "out must be float32 .* but is float64"),
        ((ONES, ONES), {"eps": -1}, "eps must be at least 0"),
        ((ONES, ONES), {"eps": float("nan")}, "eps must be at least 0"),
    ],
)
def test_refusals(args, options, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"equals_with_eps: {message}"):
        tf.reduce3.equals_with_eps(*args, **options)


def without_storage():
    x = torch.ones(2, 3)
    x.untyped_storage().resize_(0)
    return x


NAMESPACES = [torch.ops.torchtf, *([torch.ops.torchtf_kernels] if _native.instruction_sets() else [])]
FORWARD = {"x": ONES, "y": ONES, "op": 1, "axes": 2, "keepdims": False, "wide": False, "eps": 0.0}
BACKWARD = {
    "grad": torch.ones(2),
    "x": ONES,
    "y": ONES,
    "result": None,
    "op": 1,
    "axes": 2,
    "keepdims": False,
}
HOSTILE = [
    {"y": torch.ones(3)},
    {"y": torch.ones(2, 4)},
    {"y": ONES.double()},
    {"x": ONES.cfloat(), "y": ONES.cfloat()},
    {"x": torch.ones([1] * 40), "y": torch.ones([1] * 40)},
    {"op": -1},
    {"op": 8},
    {"op": 2**32},
    {"axes": -1},
    {"axes": 4},
]


@pytest.mark.routes
@pytest.mark.parametrize("ops", NAMESPACES)
def test_direct_calls_refuse_bad_arguments(ops):
    for change in HOSTILE:
        with pytest.raises(ValueError, match="reduce3"):
            ops.reduce3(*(FORWARD | change).values())
    gradless = [{"op": 6}, {"x": ONES.int(), "y": ONES.int()}, {"grad": torch.ones(3)}, {"keepdims": True}]
    for change in HOSTILE + gradless:
        with pytest.raises(ValueError, match="reduce3"):
            ops.reduce3_backward(*(BACKWARD | change).values(), True, True)


@pytest.mark.skipif(not _native.instruction_sets(), reason="needs the kernels")
def test_kernels_never_read_outside_their_arguments():
    ops, huge = torch.ops.torchtf_kernels, torch.ones(1, 1).expand(2**40, 1)
    for change in ({"y": without_storage()}, {"x": huge, "y": huge.T, "axes": 3}):
        with pytest.raises(ValueError, match="reduce3"):
            ops.reduce3(*(FORWARD | change).values())
    for change in (
        {"result": torch.ones(1)},
        {"result": torch.ones(2).half()},
        {"grad": torch.ones(2).char()},
    ):
        with pytest.raises(ValueError, match="reduce3_backward"):
            ops.reduce3_backward(*(BACKWARD | change).values(), True, True)
