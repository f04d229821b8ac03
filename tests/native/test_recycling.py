"""Large results reuse the memory of earlier ones, and nobody can tell."""

import io
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

import torchtf as tf
from torchtf import _native
from torchtf._native import recycling

pytestmark = pytest.mark.skipif(not _native.instruction_sets(), reason="no kernels")

SIZE = recycling.LEAST_BYTES // 4


def large(value):
    return tf.fill([SIZE], float(value))


@pytest.fixture(autouse=True)
def no_expiry(monkeypatch):
    for thread in threading.enumerate():
        if thread.name == "torchtf-recycling":
            thread.join()
    monkeypatch.setattr(recycling, "_deadline", float("inf"))
    yield
    recycling.release()


def recycled():
    address = large(1).data_ptr()
    decoy = torch.empty(SIZE)  # It would get the block if that had been freed.
    x = large(2)
    assert x.data_ptr() == address != decoy.data_ptr()
    return x


def test_a_block_serves_any_shape_dtype_and_mode():
    with torch.inference_mode():
        address = recycled().data_ptr()
    y = tf.fill([2, SIZE], np.int16(3))
    assert (y.data_ptr(), y.stride(), y.dtype) == (address, (SIZE, 1), torch.int16)
    assert not y.is_inference()
    assert y._base is None
    assert y.eq(3).all()


def shared(x):
    return x.share_memory_().untyped_storage()


@pytest.mark.parametrize(
    ("hold", "read"),
    [
        (lambda x: x, torch.as_tensor),
        (lambda x: x[5:9], torch.as_tensor),
        (lambda x: x.data, torch.as_tensor),
        (lambda x: x.numpy(), torch.as_tensor),
        (lambda x: x._lazy_clone(), torch.as_tensor),
        (lambda x: x.__dlpack__(), torch.from_dlpack),
        (lambda x: x.untyped_storage(), lambda storage: torch.empty(0).set_(storage)),
        (lambda x: x.untyped_storage()[4:12], lambda storage: torch.empty(0).set_(storage)),
        (shared, lambda storage: torch.empty(0).set_(storage)),
        (lambda x: (x * torch.ones((), requires_grad=True)).grad_fn, lambda node: node._saved_self),
    ],
)
def test_what_is_still_held_is_never_written(hold, read):
    held = hold(recycled())
    later = [large(3), large(4)]
    x = read(held)
    assert x.eq(2).all()
    x.fill_(5)
    assert later[0].eq(3).all()
    assert later[1].eq(4).all()


@pytest.mark.parametrize(
    "use",
    [
        lambda x: None,
        lambda x: x.numpy(),
        lambda x: x.share_memory_(),
        lambda x: x.resize_(SIZE + 1),
        lambda x: x.untyped_storage().resize_(0),
        lambda x: setattr(x.untyped_storage(), "mark", 1),
    ],
)
def test_an_earlier_use_leaves_no_trace(use):
    x = recycled()
    use(x)
    references = weakref.ref(x.untyped_storage()), StorageWeakRef(x.untyped_storage())
    del x
    y = large(3)
    assert references[0]() is None
    assert references[1].expired()
    assert not y.is_shared()
    assert not vars(y.untyped_storage())
    assert y.untyped_storage().nbytes() == y.nbytes
    assert y.resize_(2 * SIZE)[:SIZE].eq(3).all()


def test_a_kept_storage_does_not_become_copy_on_write():
    storage = large(1).untyped_storage()
    large(2)
    assert not torch._C._is_cow_tensor(torch.empty(0).set_(storage))


def test_a_mode_never_gets_a_spare_block():
    seen = []

    class Keep(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append((args, function(*args, **(kwargs or {}))))
            return seen[-1][1]

    recycled()
    with Keep():
        large(3)
    assert not [x for x in tree_leaves(seen) if getattr(x, "dtype", None) is torch.uint8]


def test_a_block_of_another_size_makes_way(monkeypatch):
    blocks, add_spare = [], torch.ops.torchtf_kernels.add_spare

    def noted(block):
        blocks.append(StorageWeakRef(block.untyped_storage()))
        add_spare(block)

    monkeypatch.setattr(torch.ops.torchtf_kernels, "add_spare", noted)
    for extra in range(3):
        tf.zeros([SIZE + extra])
    assert [block.expired() for block in blocks] == [True, True]


def test_a_recycled_result_is_saved_as_any_other():
    x, file = recycled(), io.BytesIO()
    torch.save(x, file)
    file.seek(0)
    assert torch.equal(torch.load(file), x)
    assert torch.equal(pickle.loads(pickle.dumps(x)), x)


def test_results_with_no_storage_pass():
    x = torch.ones(SIZE, requires_grad=True)
    (grad,) = torch.autograd.grad(tf.where(x > 0, x, 0.0), x, torch.ones(1, SIZE), is_grads_batched=True)
    assert grad.eq(1).all()
    assert tf.mergeavg([torch.empty(SIZE, layout=torch.sparse_coo)] * 2).is_sparse


def test_what_is_held_stays_within_the_limit(monkeypatch):
    monkeypatch.setattr(recycling, "_LIMIT_BYTES", 3 * recycling.LEAST_BYTES)
    results = [large(i) for i in range(5)] + [tf.zeros([4 * SIZE])]
    storages = [StorageWeakRef(x.untyped_storage()) for x in results]
    del results
    assert [storage.expired() for storage in storages] == [True, True, True, False, False, True]


def test_all_is_let_go_soon(monkeypatch):
    monkeypatch.setattr(recycling, "_deadline", 0.0)
    monkeypatch.setattr(recycling, "_SECONDS", 0.01)
    before = set(threading.enumerate())
    storage = StorageWeakRef(large(1).untyped_storage())
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert storage.expired()


def test_threads_never_share_a_block():
    def work(value):
        x = large(value)
        large(-1)
        return x.min() == value == x.max()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(40)))


def test_workers_keep_their_batches_and_the_exit_does_not_wait():
    program = f"""
import torch, torchtf as tf
tf._native.recycling._SECONDS = 1000
torch.set_num_threads(1)
tf.ones([{SIZE}]), tf.fill([1], 0)
batches = list(torch.utils.data.DataLoader(
    range(3), num_workers=1, multiprocessing_context="fork", collate_fn=lambda i: tf.fill([{SIZE}], i[0])
))
assert all(batch.eq(i).all() for i, batch in enumerate(batches))
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=100)
