"""`all_distances` on DTensors: each process compares its own rows of x with all of y."""

import math
from collections.abc import Callable, Sequence

from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from torchtf._core.errors import InvalidArgumentError


def all_pairs(
    name: str, local: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor, x_axes: Sequence[int]
) -> Tensor:
    """The row-sharded result of `local`. A plain tensor counts as replicated, and a sharded y is gathered."""
    meshes = [side.device_mesh for side in (x, y) if isinstance(side, DTensor)]
    mesh = meshes[0]
    if meshes[-1] != mesh:
        raise InvalidArgumentError(
            f"{name}: x and y must be on one device mesh, but are on {mesh} and {meshes[1]}"
        )
    everywhere = [Replicate()] * mesh.ndim
    rows, columns = (t if isinstance(t, DTensor) else DTensor.from_local(t, mesh, everywhere) for t in (x, y))

    kept = [axis for axis in range(x.ndim) if axis not in x_axes]
    split = [bool(kept) and not placement.is_replicate() for placement in rows.placements]
    shards = math.prod(mesh.size(dim) for dim in range(mesh.ndim) if split[dim])
    count = math.prod(x.shape[axis] for axis in kept)
    if kept and count != x.shape[kept[0]] and x.shape[kept[0]] % shards:
        raise InvalidArgumentError(
            f"{name}: x {tuple(x.shape)} has several kept axes, so its {shards} shards of axis {kept[0]} "
            "must be of one size to be shards of the result's rows; flatten those axes before sharding"
        )
    rows = rows.redistribute(placements=[Shard(kept[0]) if each else Replicate() for each in split])
    # Each process finds only its own rows' share of the gradient of y.
    shares = [Partial() if each else Replicate() for each in split]
    result = local(
        rows.to_local(), columns.redistribute(placements=everywhere).to_local(grad_placements=shares)
    )
    placements = [Shard(0) if each else Replicate() for each in split]
    shape = result.new_empty((count, result.shape[1]), device="meta")
    return DTensor.from_local(result, mesh, placements, shape=shape.shape, stride=shape.stride())
