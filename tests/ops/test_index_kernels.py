"""The kernels that move elements against their formulas, at sizes that reach threads, and on any strides."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import torchtf as tf
from tests.harness.compare import assert_same
from torchtf import _native
from torchtf.ops.arrays import rules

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


def wheres(make):
    flags, x, y = below(2, 3, 101, 111).bool(), make(3, 101, 111), make(3, 101, 111)
    conditions = [flags, flags[..., :1], flags[0, 0], flags[:, :1], flags[0, 0, 0]]
    sides = [(x, y), (x[0, 0], y), (x, y[0, 0, 0]), (x[..., :1], y[:, :1])]
    results = [tf.where(condition, *pair) for condition in conditions for pair in sides]
    return [*results, tf.where(flags.mT, x.mT, y.mT), tf.where(flags[..., :1], x[..., :3], y[..., 5:8])]


def pads(make, shape, paddings):
    results = [tf.pad(make(*shape), paddings, mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")]
    return [*results, tf.pad(make(*shape), paddings, constant_values=7)]


def searches(make, *outer, size):
    rows, keys = make(*outer, size), make(*outer, 403)
    if rows.dtype not in (torch.float32, torch.int64):
        return []
    return [tf.searchsorted(x, keys, side) for x in (rows, rows.sort().values) for side in ("left", "right")]


CASES = {
    "where": wheres,
    "coordinates": lambda make: [tf.where(make(*n) == 5) for n in [(70_001,), (301, 211), (31, 1, 9, 211)]],
    "mask_elements": lambda make: tf.boolean_mask(make(301, 211), below(3, 301, 211) > 0),
    "pad_short_rows": lambda make: pads(make, (3, 9001, 3), [[0, 0], [1, 2], [2, 1]]),
    "pad_rows": lambda make: pads(make, (2, 3, 301, 40), [[0, 0], [0, 0], [0, 0], [7, 1]]),
    "pad_a_vector": lambda make: pads(make, (200_001,), [[3, 5]]),
    "sequence_mask": lambda make: [tf.sequence_mask(below(99, 7, 1001) - 9, n) for n in (4, 37, 64, 81)],
    "searchsorted": lambda make: [searches(make, 3, size=n) for n in (0, 1, 4, 255, 256)],
    "take": lambda make: [tf.gather(make(31, 5, 211), below(5, 9, 11), axis=axis) for axis in range(3)],
    "take_by_batch": lambda make: [
        tf.gather(make(31, 7, 53, 5), below(5, 31, 9, 3), axis=axis, batch_dims=1) for axis in (1, 2, 3)
    ],
    "take_from_a_table": lambda make: [
        tf.gather(make(9001, n), below(9001, 20_001)) for n in (1, 2, 3, 4, 40)
    ],
    "partition_elements": lambda make: tf.dynamic_partition(make(70_001), below(3, 70_001), 3),
    "stitch_elements": lambda make: tf.dynamic_stitch([below(999, 301)] * 2, [make(301), make(602)[1::2]]),
    "tile": lambda make: tf.tile(make(31, 1, 53), [3, 7, 5]),
    "tile_elements": lambda make: tf.tile(make(9001, 1), [1, 17]),
    "tile_one_row": lambda make: tf.tile(make(1), [200_001]),
    "tile_long_rows": lambda make: tf.tile(make(2, 70_001), [2, 2]),
    "repeat_by_counts": lambda make: [tf.repeat(make(n, 3), below(4, n), 0) for n in (99, 30_001)],
    "concat": lambda make: [
        tf.concat([make(*[n if i == axis else 113 for i in range(3)]) for n in (3, 0, 8)], axis)
        for axis in range(3)
    ],
    "stack": lambda make: [tf.stack([make(31, 5, 283) for _ in range(3)], axis) for axis in range(4)],
    "reverse": lambda make: [
        tf.reverse(make(31, 1411, 3), axes) for axes in ([0], [1], [-1], [0, 2], [1, 2])
    ],
    "roll": lambda make: [tf.roll(make(31, 1411, 3), [n, 7, 2], [0, 1, 2]) for n in (0, -40)],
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
def two_threads_and_every_kernel(monkeypatch):
    monkeypatch.setattr(rules, "_FRESH_BYTES", 1)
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


@pytest.mark.parametrize("name", CASES)
def test_the_kernel_has_the_gradients_of_the_formula(name):
    def derivatives():
        leaves = []

        def make(*shape):
            leaves.append(below(9, *shape).double().requires_grad_())
            return leaves[-1]

        results = [y for y in tree_leaves(CASES[name](make)) if y.requires_grad]
        if not results:
            return []
        weights = [below(7, *y.shape).double().requires_grad_() for y in results]
        first = torch.autograd.grad(results, leaves, weights, create_graph=True)
        return first, torch.autograd.grad(first, weights, [x.detach() for x in leaves])

    with Formula():
        expected = derivatives()
    torch.testing.assert_close(derivatives(), expected, rtol=1e-14, atol=0)


def test_bytes_and_pixels_of_bytes_are_reversed():
    x = below(256, 31, 1411, 3).byte()
    assert torch.equal(tf.reverse(x, [1]), x.flip(1))
    assert torch.equal(tf.reverse(x, [1, 2]), x.flip(1, 2))


def test_where_lays_its_result_out_as_torch_does():
    x = torch.zeros(2, 5, 1, 7, 3).permute(0, 4, 2, 1, 3)
    for flags in (x > 0, x[:, :1] > 0):
        assert tf.where(flags, x, 1.0).squeeze().stride() == torch.where(flags, x, 1.0).squeeze().stride()


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_invert_permutation(dtype):
    size = 2**20 + 5
    steps = torch.arange(size)
    order = (steps * 1024 % size).to(dtype)
    assert torch.equal(tf.invert_permutation(order)[order], steps.to(dtype))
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
        for name, case in CASES.items():
            if name not in ("take_by_batch", "repeat_by_counts"):  # These check their indices first.
                case(lambda *shape: torch.zeros(shape))
        tf.invert_permutation(torch.tensor([1, 0]))
    seen = {event.name.removeprefix("aten::") for event in profile.events()}
    assert not seen & {
        "view",
        "flip",
        "reshape",
        "index_select",
        "gather",
        "scatter",
        "scatter_",
        "diagonal",
        "aminmax",
    }
