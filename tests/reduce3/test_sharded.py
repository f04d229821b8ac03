"""reduce3 on sharded DTensors, in real processes."""

import datetime
import os
import socket
import sys

import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.debug import CommDebugMode

import torchtf as tf
from tests.reduce3.reference import DIFFERENTIABLE, NAMES, data, run

WORLD = 2


def compare(mesh, name, x, y, y_placement, axis=1, sharded_axis=0, result_axis=0, all_distances=True):
    def function(x, y):
        return run(name, x, y, axis, all_distances=all_distances)

    x, y = x.clone().requires_grad_(), y.clone().requires_grad_()
    own_x = distribute_tensor(x.detach(), mesh, [Shard(sharded_axis)]).requires_grad_()
    own_y = (
        distribute_tensor(y.detach(), mesh, [y_placement]) if y_placement else y.detach()
    ).requires_grad_()
    with CommDebugMode() as communication:
        function(own_x, own_y)
    assert communication.get_total_counts() == (all_distances and isinstance(y_placement, Shard))

    result, expected = function(own_x, own_y), function(x, y)
    assert result.placements == (Shard(result_axis),)
    torch.testing.assert_close(result.full_tensor(), expected)
    if name in DIFFERENTIABLE:
        grad = data(expected.shape, seed=2)
        expected.backward(grad)
        # Not `.grad`: torch 2.10 replicates an uneven gradient when it changes its strides to store it.
        own_grad = distribute_tensor(grad, mesh, [Shard(result_axis)])
        x_grad, y_grad = torch.autograd.grad(result, (own_x, own_y), own_grad)
        assert x_grad.placements == (Shard(sharded_axis),)
        torch.testing.assert_close(x_grad.full_tensor(), x.grad)
        torch.testing.assert_close(y_grad.full_tensor() if y_placement else y_grad, y.grad)


def worker(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group("gloo", f"file://{store}", timeout, WORLD, rank)
    mesh, y = init_device_mesh("cpu", (WORLD,)), data((9, 4), seed=1, signed=False)
    for name in NAMES:
        compare(mesh, name, data((17, 4), signed=False), y, Replicate())
    for rows in (1, 17):  # One row leaves the second shard empty.
        for placement in (None, Replicate(), Shard(0)):
            compare(mesh, "euclidean_distance", data((rows, 4)), y, placement)
    compare(mesh, "dot", data((4, 5)), y.T, None, axis=0, sharded_axis=1)
    compare(mesh, "dot", data((4, 3, 4)), y, None, axis=-1)
    for other, placement in ((y, Shard(0)), (y, None), (y[0], None), (y[0], Replicate())):
        compare(mesh, "cosine_distance", y + 1, other, placement, all_distances=False)
    compare(mesh, "dot", data((4, 3, 1)), data((4, 1, 5)), None, 0, sharded_axis=1, all_distances=False)
    compare(mesh, "dot", data((2, 5, 1, 4)), y, None, -1, sharded_axis=1, result_axis=1, all_distances=False)

    x = distribute_tensor(y, mesh, [Shard(0)])
    with torch.profiler.profile() as profile:
        tf.reduce3.dot(x, x, 1, all_distances=True)
    on_kernel = any(event.name == "torchtf_kernels::reduce3" for event in profile.events())
    assert on_kernel == tf.native_route().startswith("native")
    torch.testing.assert_close(
        tf.reduce3.cosine_distance(x, x + 1, 0).full_tensor(), run(NAMES[4], y, y + 1, 0)
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be of one size"):
        tf.reduce3.dot(distribute_tensor(data((3, 2, 4)), mesh, [Shard(0)]), y, -1, all_distances=True)
    dist.barrier()
    dist.destroy_process_group()


@pytest.mark.routes
@pytest.mark.skipif(sys.platform != "linux", reason="finds the loopback interface as Linux numbers it")
def test_row_sharded_x_gives_a_row_sharded_result(tmp_path):
    torch.multiprocessing.spawn(worker, (tmp_path / "store",), nprocs=WORLD)
