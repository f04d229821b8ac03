"""Values and gradients against float64, over shapes, axes, strides and dtypes."""

import contextlib
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reduce3.reference import (
    DIFFERENTIABLE,
    NAMES,
    TOLERANCE,
    check,
    data,
    gapped_layout,
    reversed_layout,
    run,
)
from torchtf import _native
from torchtf._core.dtypes import INTEGER
from torchtf.reduce3 import _pytorch

pytestmark = pytest.mark.routes

DTYPES = [*TOLERANCE, *TOLERANCE, torch.bool, *sorted(INTEGER, key=str)]
INSTRUCTION_SETS = _native.instruction_sets() or [None]
LAYOUTS = [
    torch.clone,
    torch.clone,
    reversed_layout,
    gapped_layout,
    lambda x: x.movedim(0, -1).contiguous().movedim(-1, 0) if x.ndim else x,
    lambda x: x[:1].expand(x.shape) if x.ndim else x,
]


def using(isa):
    return _native.use_instruction_set(isa) if isa else contextlib.nullcontext()


@st.composite
def problems(draw):
    sizes = st.sampled_from([2, 3, 5, 9, 17, 1, 4, 12, 35, 2, 3, 0])
    shape = draw(st.lists(sizes, min_size=1, max_size=4).filter(lambda s: torch.Size(s).numel() < 20_000))
    owners = [draw(st.sampled_from(["xy", "xy", "x", "y"])) for _ in shape]
    axes = draw(st.lists(st.integers(0, len(shape) - 1), min_size=1, unique=True))
    dtype, signed = draw(st.sampled_from(DTYPES)), draw(st.booleans())
    x, y = (
        draw(st.sampled_from(LAYOUTS))(
            data(
                [n if side in owner else 1 for n, owner in zip(shape, owners, strict=True)],
                dtype,
                seed,
                signed,
            )
        )
        for seed, side in enumerate("xy")
    )
    return x, y, axes


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=100)
@given(
    problem=problems(),
    keepdims=st.booleans(),
    wanted=st.sampled_from([(True, True), (True, False), (False, True)]),
    grad_layout=st.sampled_from(LAYOUTS),
    isa=st.sampled_from(INSTRUCTION_SETS),
    block=st.sampled_from([_pytorch._CPU_BLOCK, 600]),
)
def test_any_layout(name, problem, keepdims, wanted, grad_layout, isa, block):
    with using(isa), mock.patch.object(_pytorch, "_CPU_BLOCK", block):
        check(name, *problem, keepdims, wanted, grad_layout)


# Each crosses some limit of the kernels' pieces, tiles or tasks.
LARGE = {
    "rows": ((70, 261), (70, 261), [1]),
    "short rows": ((2100, 3), (2100, 3), [1]),
    "points and one point": ((1100, 4), (1, 4), [1]),
    "pairs of points": ((70, 1, 2), (1, 70, 2), [2]),
    "long rows": ((2, 70_001), (2, 70_001), [1]),
    "columns": ((37, 1100), (37, 1100), [0]),
    "long columns": ((30_001, 3), (30_001, 3), [0]),
    "outer and inner axes": ((40, 9, 210), (40, 9, 210), [0, 2]),
    "matrix and vector": ((1100, 70), (1, 70), [1]),
    "matrix and column": ((70, 1100), (70, 1), [0]),
    "stretched sub-tensors": ((50, 1), (1, 1500), [0, 1]),
    "stretched pairs": ((20, 1, 1), (1, 21, 9), [2]),
    "many rows of x": ((200, 1, 5), (1, 70, 5), [2]),
    "many rows of y": ((7, 1, 3), (1, 1100, 3), [2]),
    "deep pairs": ((13, 1, 530), (1, 18, 530), [2]),
    "batched pairs": ((3, 14, 1, 35), (3, 1, 65, 35), [3]),
    "one x for a batch of y": ((1, 9, 1, 21), (3, 1, 10, 21), [3]),
    "pairs with an inner batch": ((9, 1, 20, 3), (1, 17, 20, 3), [2]),
    "pairs with y outermost": ((1, 19, 33), (10, 1, 33), [2]),
}


@pytest.mark.parametrize("case", LARGE)
@pytest.mark.parametrize("isa", INSTRUCTION_SETS)
def test_large_shapes(case, isa):
    x_shape, y_shape, axes = LARGE[case]
    variants = [
        (torch.float32, torch.clone, torch.clone),
        (torch.float32, reversed_layout, torch.clone),
        (torch.float64, reversed_layout, reversed_layout),
        (torch.bfloat16, gapped_layout, reversed_layout),
        (torch.int64, torch.clone, reversed_layout),
    ]
    for number, (dtype, x_layout, y_layout) in enumerate(variants):
        x, y = (
            x_layout(data(x_shape, dtype, 0, signed=False)),
            y_layout(data(y_shape, dtype, 1, signed=False)),
        )
        # Every op on the plain layout, and a changing pair of them on each other one.
        start = (number + len(case) + len(isa or "")) % 4
        with using(isa):
            for name in NAMES[start::4] if number else NAMES:
                check(name, x, y, axes)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize("shapes", [((3, 90_001),) * 2, ((900, 130), (1, 130)), ((70, 1, 300), (1, 50, 300))])
def test_results_repeat_bit_for_bit(name, shapes):
    x, y = (data(shape, torch.float64, seed).requires_grad_() for seed, shape in enumerate(shapes))
    before, outcomes = torch.get_num_threads(), []
    try:
        # torch's own sums depend on the number of threads, and the kernels' do not.
        for threads in (1, 2, 3) if _native.instruction_sets() else (before, before):
            torch.set_num_threads(threads)
            result = run(name, x, y, -1)
            outcomes.append([result, *torch.autograd.grad(result, (x, y), result.detach())])
    finally:
        torch.set_num_threads(before)
    for outcome in outcomes[1:]:
        assert all(map(torch.equal, outcome, outcomes[0]))
