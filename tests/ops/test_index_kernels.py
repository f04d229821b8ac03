"""The kernels that move elements against their formulas, at sizes that reach threads, and on any strides."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import torchtf as tf
from tests.harness.compare import assert_same
from torchtf import _native

pytestmark = pytest.mark.skipif(not _native.instruction_sets(), reason="no kernels")


class Formula(TorchDispatchMode):
    """Any mode keeps the kernels out."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return op(*args, **(kwargs or {}))


def below(high, *shape, dtype=torch.int64):
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(high), dtype=dtype)


def scatters(make, rows, *row):
    index = below(rows, 2, rows, 1)
    x, updates = make(rows, *row), make(2, rows, *row)
    ops = [tf.tensor_scatter_nd_update]
    if x.dtype is not torch.complex128:
        ops += [getattr(tf, f"tensor_scatter_nd_{rule}") for rule in ("add", "sub", "max", "min")]
    return [op(x, index, updates) for op in ops] + [tf.scatter_nd(index, updates, x.shape)]


def bands(make, *shape, k):
    x, results = make(*shape), []
    for align in ("LEFT_RIGHT", "RIGHT_LEFT"):
        stored = tf.linalg.diag_part(x, k=k, padding_value=7, align=align)
        sizes = {"num_rows": shape[-2], "num_cols": shape[-1]}
        results += [stored, tf.linalg.set_diag(x, tf.roll(stored, 1, -1), k=k, align=align)]
        results.append(tf.linalg.diag(stored, k=k, padding_value=3, align=align, **sizes))
    return results


CASES = {
    "tile": lambda make: tf.tile(make(31, 1, 53), [3, 7, 5]),
    "tile_elements": lambda make: tf.tile(make(9001, 1), [1, 17]),
    "tile_one_row": lambda make: tf.tile(make(1), [200_001]),
    "tile_long_rows": lambda make: tf.tile(make(2, 70_001), [2, 2]),
    "repeat": lambda make: [tf.repeat(make(31, 5, 211), 3, axis) for axis in range(3)],
    "space_to_batch": lambda make: tf.space_to_batch(make(3, 62, 99, 5), [2, 3], [[0, 0], [0, 0]]),
    "batch_to_space": lambda make: tf.batch_to_space(make(18, 31, 43, 5), [3, 2], [[0, 0], [1, 2]]),
    "band_part": lambda make: [
        tf.linalg.band_part(make(3, 211, 157), *n) for n in [(-1, 0), (9, -1), (3, 50)]
    ],
    "space_to_depth": lambda make: tf.nn.space_to_depth(make(3, 63, 99, 5), 3),
    "depth_to_space": lambda make: tf.nn.depth_to_space(make(3, 31, 43, 18), 3),
    "bands": lambda make: bands(make, 301, 257, k=(-40, 70)),
    "batched_bands": lambda make: bands(make, 7, 311, 5, 9, k=(1, 3)),
    "gather_elements": lambda make: tf.gather_nd(make(97, 97), below(97, 5, 4001, 2)),
    "gather_rows": lambda make: tf.gather_nd(make(7, 7, 301), below(7, 501, 2, dtype=torch.int32)),
    "scatter_elements": lambda make: scatters(make, 30_001),
    "scatter_rows": lambda make: scatters(make, 301, 3, 89),
    "scatter_long_rows": lambda make: scatters(make, 1, 70_001),
    "reverse_rows": lambda make: tf.reverse_sequence(make(3, 101, 2, 131), below(132, 101), 3, 1),
    "reverse_time_major": lambda make: tf.reverse_sequence(make(2, 31, 3, 101, 5), below(32, 101), 1, 3),
    "partition": lambda make: tf.dynamic_partition(make(7, 51, 257), below(4, 7, 51), 5),
    "stitch": lambda make: tf.dynamic_stitch(
        [below(999, 301), below(998, 2, 99)], [make(301, 99), make(2, 99, 99)]
    ),
}


@pytest.fixture(autouse=True)
def two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    ("dtype", "strided"),
    [(torch.uint16, False), (torch.float32, False), (torch.int64, True), (torch.complex128, False)],
)
def test_the_kernel_gives_what_the_formula_does(name, dtype, strided):
    def make(*shape):
        if strided:
            return below(999, *shape[::-1], 2).to(dtype)[..., 1].permute(*range(len(shape))[::-1])
        return below(999, *shape).to(dtype)

    with Formula():
        expected = CASES[name](make)
    assert_same(CASES[name](make), expected)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_invert_permutation(dtype):
    order = below(2**40, 100_003).argsort().to(dtype)
    assert torch.equal(tf.invert_permutation(order), order.argsort().to(dtype))
    order[5] = order[6]
    with pytest.raises(tf.errors.InvalidArgumentError, match="duplicate"):
        tf.invert_permutation(order)


def test_gather_nd_reads_a_broadcast_in_place():
    x = torch.arange(3).expand(2**40, 3)
    assert tf.gather_nd(x, [[2**39, 2], [0, 1]]).tolist() == [2, 1]
    assert tf.gather_nd(x, [5, 2]).tolist() == 2


def test_a_bad_index_on_another_thread_is_named():
    index = below(5, 100_000, 1)
    index[-1] = 5
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[99999, 0\] = 5"):
        tf.gather_nd(torch.zeros(5), index)


@pytest.mark.parametrize("op", [tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_min])
def test_nan_propagates_from_either_side(op):
    x = torch.tensor([[torch.nan, 1.0] * 20])
    assert op(x, [[0]], x.flip(1)).isnan().all()


def test_valid_calls_stay_on_the_kernels():
    # A kernel that refused them would be covered by its formula, and only be slow.
    with torch.profiler.profile() as profile:
        for case in CASES.values():
            case(lambda *shape: torch.zeros(shape))
        tf.invert_permutation(torch.tensor([1, 0]))
    seen = {event.name.removeprefix("aten::") for event in profile.events()}
    assert not seen & {
        "view",
        "reshape",
        "index_select",
        "gather",
        "scatter",
        "scatter_",
        "diagonal",
        "aminmax",
    }
