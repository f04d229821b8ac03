"""reduce3 on DTensors: each process computes its own cells, from its own shards.

A plain tensor beside a DTensor counts as replicated.
"""

import math
from collections.abc import Callable, Sequence

from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from torchtf._core.errors import InvalidArgumentError
from torchtf.reduce3._pytorch import result_shape

Local = Callable[[Tensor, Tensor], Tensor]

# For each dimension of the mesh, the axis that it splits, or None.
Splits = Sequence[int | None]


def _distributed(name: str, x: Tensor, y: Tensor) -> list[DTensor]:
    meshes = [side.device_mesh for side in (x, y) if isinstance(side, DTensor)]
    if meshes[0] != meshes[-1]:
        raise InvalidArgumentError(f"{name}: x and y must be on one device mesh, but are on {meshes}")
    return [side if isinstance(side, DTensor) else DTensor.from_local(side, meshes[0]) for side in (x, y)]


def _placements(splits: Splits) -> list[Placement]:
    return [Replicate() if axis is None else Shard(axis) for axis in splits]


def _shard(side: DTensor, splits: Splits, result_splits: Splits) -> Tensor:
    placements = _placements(splits)
    # Where only the result is split, each process finds only its own cells' share of the gradient.
    shares = [
        Partial() if placement.is_replicate() and split is not None else placement
        for placement, split in zip(placements, result_splits, strict=True)
    ]
    return side.redistribute(placements=placements).to_local(grad_placements=shares)


def _join(result: Tensor, like: DTensor, splits: Splits, shape: Sequence[int]) -> DTensor:
    whole = result.new_empty(shape, device="meta")
    return DTensor.from_local(
        result, like.device_mesh, _placements(splits), shape=whole.shape, stride=whole.stride()
    )


def broadcast(name: str, local: Local, x: Tensor, y: Tensor, mask: int, keepdims: bool) -> Tensor:
    """The result of `local` for operands that broadcast, split along the kept axes that they are."""
    sides = _distributed(name, x, y)
    kept = [axis for axis in range(x.ndim) if not mask >> axis & 1]
    sizes = result_shape(x, y, mask, keepdims=True)
    splits = [
        next(
            (p.dim for p in placements if isinstance(p, Shard) and p.dim in kept and sizes[p.dim] != 1), None
        )
        for placements in zip(sides[0].placements, sides[1].placements, strict=True)
    ]
    shards = [
        _shard(side, [None if axis is None or side.shape[axis] == 1 else axis for axis in splits], splits)
        for side in sides
    ]
    result_splits = [axis if axis is None or keepdims else kept.index(axis) for axis in splits]
    return _join(local(*shards), sides[0], result_splits, result_shape(x, y, mask, keepdims))


def all_pairs(name: str, local: Local, x: Tensor, y: Tensor, x_axes: Sequence[int]) -> Tensor:
    """The result of `local` for all pairs, split by rows wherever x is split. A split y is gathered."""
    rows, columns = _distributed(name, x, y)
    kept = [axis for axis in range(x.ndim) if axis not in x_axes]
    splits = [None if placement.is_replicate() or not kept else kept[0] for placement in rows.placements]
    shards = math.prod(rows.device_mesh.size(dim) for dim, axis in enumerate(splits) if axis is not None)
    count = math.prod(x.shape[axis] for axis in kept)
    if kept and count != x.shape[kept[0]] and x.shape[kept[0]] % shards:
        raise InvalidArgumentError(
            f"{name}: x {tuple(x.shape)} has several kept axes, so its {shards} shards of axis {kept[0]} "
            "must be of one size to be shards of the result's rows; flatten those axes before sharding"
        )
    result = local(_shard(rows, splits, splits), _shard(columns, [None] * len(splits), splits))
    return _join(result, rows, [None if axis is None else 0 for axis in splits], (count, result.shape[1]))
