"""The merge kernels refuse what they cannot safely read, also when called with no Python check in front."""

import pytest
import torch

from torchtf import _native

pytestmark = [pytest.mark.routes, pytest.mark.skipif(not _native.instruction_sets(), reason="no kernels")]

KERNELS = torch.ops.torchtf_kernels
NAMES = ["mergeadd", "mergeavg", "mergemax", "mergemaxindex"]


def with_storage_of(size):
    tensor = torch.ones(1000)
    tensor.untyped_storage().resize_(size)
    return tensor


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [torch.ones(1000), torch.ones(3)], r"shape \(1000\), but has \(3\)"),
        (lambda: [torch.ones(2, 3), torch.ones(6)], "shape"),
        (lambda: [torch.ones(9).double(), torch.ones(9).half()], "dtype Double, but has Half"),
        (lambda: [torch.ones(9).bool()], "no kernel for dtype Bool"),
        (lambda: [torch.ones(9).cdouble()], "no kernel for dtype"),
        (lambda: [torch.ones(1000), with_storage_of(0)], "past its storage"),
        (lambda: [with_storage_of(3999)], "past its storage"),
    ],
)
def test_bad_inputs(name, make, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        getattr(KERNELS, name)(make())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "inputs",
    [
        [],
        [torch.ones(2), None],
        [torch.ones(2), torch.ones(2, device="meta")],
        [torch.ones(1).expand(1 << 62)],
    ],
    ids=["empty", "none", "meta", "too large"],
)
def test_inputs_with_no_memory_to_read_or_to_fill(name, inputs):
    with pytest.raises((RuntimeError, ValueError)):
        getattr(KERNELS, name)(inputs)


@pytest.mark.parametrize(
    ("grad", "index", "count", "message"),
    [
        (torch.ones(9), torch.zeros(2).int(), 2, "index must have shape"),
        (torch.ones(9), torch.zeros(9).short(), 2, "index must have dtype"),
        (torch.ones(9), torch.zeros(9).int(), 0, "count must be"),
        (torch.ones(9), torch.zeros(9).int(), 1 << 62, "count must be"),
        (torch.ones(9).cdouble(), torch.zeros(9).int(), 2, "no kernel"),
    ],
)
def test_bad_backward_arguments(grad, index, count, message):
    with pytest.raises(ValueError, match=message):
        KERNELS.mergemax_backward(grad, index, count)


def test_an_index_out_of_range_sends_the_gradient_nowhere():
    result = KERNELS.mergemax_backward(torch.ones(1).expand(3), torch.tensor([-5, 1, 1 << 30]).int(), 2)
    assert result.tolist() == [[0, 0, 0], [0, 1, 0]]


def test_overlapping_windows_and_many_axes():
    windows = torch.arange(9000.0).unfold(0, 5, 2)
    assert torch.equal(KERNELS.mergeadd([windows, windows]), windows * 2)
    deep = torch.randn([2] * 14)
    mixed = deep.permute(torch.randperm(14, generator=torch.Generator().manual_seed(0)).tolist())
    assert torch.equal(KERNELS.mergeadd([mixed, deep]), mixed + deep)
