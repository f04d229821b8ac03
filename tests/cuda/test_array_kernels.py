"""The CUDA kernels of one_hot and boolean_mask against those of the CPU."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.test_merge import LAYOUTS

CPU = torch.ops.torchtf_kernels
DTYPES = st.sampled_from([torch.uint8, torch.float16, torch.float32, torch.int64, torch.complex128])
SHAPES = st.lists(st.sampled_from([1, 2, 3, 8, 21, 0]), max_size=3)
LAYOUT = st.sampled_from(list(LAYOUTS)).map(LAYOUTS.get)


def integers(shape, low, high):
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(0))


def assert_masks_agree(kernel, data, mask, axis):
    packed = CPU.boolean_mask(data, mask, axis)
    torch.testing.assert_close(kernel("boolean_mask", data, mask, axis), packed, rtol=0, atol=0)
    spread = CPU.boolean_unmask(packed, mask, axis)
    torch.testing.assert_close(kernel("boolean_unmask", packed, mask, axis), spread, rtol=0, atol=0)


@settings(max_examples=80)
@given(shape=SHAPES, dtype=DTYPES, layout=LAYOUT, data=st.data())
def test_one_hot(kernel, shape, dtype, layout, data):
    indices = integers(shape, -2, 7).to(data.draw(st.sampled_from([torch.int32, torch.int64])))
    depth, axis = data.draw(st.sampled_from([5, 1, 0, 33])), data.draw(st.integers(0, len(shape)))
    args = layout(indices), depth, *torch.tensor([3, 2]).to(dtype), axis
    torch.testing.assert_close(kernel("one_hot", *args), CPU.one_hot(*args), rtol=0, atol=0)


def test_one_hot_of_huge_indices_in_more_elements_than_the_grid_has_threads(kernel):
    args = torch.tensor([2**32 + 1, -(2**63), 1, 999] * 20), 1000, *torch.tensor([1.0, 0.0]), 1
    assert torch.equal(kernel("one_hot", *args), CPU.one_hot(*args))


@settings(max_examples=80)
@given(shape=SHAPES.filter(len), dtype=DTYPES, layouts=st.tuples(LAYOUT, LAYOUT), data=st.data())
def test_boolean_mask(kernel, shape, dtype, layouts, data):
    axis = data.draw(st.integers(0, len(shape) - 1))
    end = data.draw(st.integers(axis + 1, len(shape)))
    mask = integers(shape[axis:end], 0, 4) < data.draw(st.sampled_from([2, 4, 0]))
    assert_masks_agree(kernel, layouts[0](integers(shape, 0, 200).to(dtype)), layouts[1](mask), axis)


@pytest.mark.parametrize("length", [2048, 2049, 256 * 2048 + 5])
def test_masks_of_many_chunks(kernel, length):
    assert_masks_agree(kernel, torch.arange(length), integers([length], 0, 9) == 0, 0)


@pytest.mark.parametrize(("items", "expected"), [([1], [1, 0, 0]), ([1, 2, 3, 4], [1, 0, 2])])
def test_unmask_stays_in_bounds_if_the_counts_differ(kernel, items, expected):
    assert (
        kernel("boolean_unmask", torch.tensor(items), torch.tensor([True, False, True]), 0).tolist()
        == expected
    )
