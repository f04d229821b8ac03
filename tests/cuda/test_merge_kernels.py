"""The CUDA kernels of the merges against those of the CPU."""

import pytest
import torch
from hypothesis import given, settings

from tests.test_merge import operands

CPU = torch.ops.torchtf_kernels
MERGES = ["mergeadd", "mergeavg", "mergemax", "mergemaxindex"]


def assert_identical(result, expected):
    torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


@settings(max_examples=60)
@given(inputs=operands())
def test_any_count_dtype_and_layout(kernel, inputs):
    for name in MERGES:
        assert_identical(kernel(name, inputs), getattr(CPU, name)(inputs))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_integers(kernel, dtype):
    limits = torch.iinfo(dtype)
    inputs = list(torch.randint(limits.min, limits.max, (70, 44), dtype=dtype))
    for name in ("mergeadd", "mergemax", "mergemaxindex"):
        assert_identical(kernel(name, inputs), getattr(CPU, name)(inputs))


@pytest.mark.parametrize("name", MERGES)
def test_nan_and_infinity_in_more_elements_than_the_grid_has_threads(kernel, name):
    values = torch.tensor([0, 1, -1, torch.inf, -torch.inf, torch.nan])
    inputs = [values[torch.randint(6, (70_001,))] for _ in range(3)]
    assert_identical(kernel(name, inputs), getattr(CPU, name)(inputs))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("rows", [0, 7, 700])
def test_backward(kernel, dtype, rows):
    args = torch.randn(31, rows, dtype=dtype).T, torch.randint(-1, 4, (rows, 31), dtype=torch.int32), 3
    assert_identical(kernel("mergemax_backward", *args), CPU.mergemax_backward(*args))


def test_mismatched_inputs_are_refused(kernel):
    with pytest.raises(ValueError, match="must have shape"):
        kernel("mergeavg", [torch.ones(900), torch.ones(3)])
