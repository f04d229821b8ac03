"""Looking up rows in a table, which may be cut into shards."""

from typing import Any

import torch
from torch import Tensor

from torchtf._core.convert import TensorLike, to_tensor, to_tensor_list
from torchtf._core.export import export
from torchtf._core.shapes import to_axis
from torchtf.ops.arrays.gathering import checked_take
from torchtf.ops.arrays.indices import to_indices
from torchtf.ops.arrays.partitions import dynamic_partition, dynamic_stitch
from torchtf.ops.linalg.norms import clip_by_norm

_OP = "embedding_lookup"
_LABEL = f"{_OP}: ids"


def _from_shards(shards: list[Tensor], ids: Tensor, strategy: str) -> Tensor:
    count, flat = len(shards), ids.reshape(-1)
    if strategy == "mod":
        owners, rows = flat % count, flat // count
    elif strategy == "div":
        # The first `longer` shards hold one row more than the others.
        total = sum([shard.shape[0] for shard in shards])
        size, longer = total // count, total % count
        owners = torch.maximum(flat // (size + 1), (flat - longer) // max(size, 1))
        rows = flat - owners * size - owners.clamp(max=longer)
    else:
        raise ValueError(f"{_OP}: partition_strategy must be 'mod' or 'div', not {strategy!r}")
    # An id outside the table goes to the nearest shard, where its row is out of range.
    nearest = owners.clamp(0, count - 1)
    rows = rows.masked_fill(nearest != owners, -1)
    places = dynamic_partition(torch.arange(flat.numel(), device=flat.device), nearest, count)
    found = [
        checked_take(f"{_LABEL}, as rows of params[{m}],", shard, rows[places[m]], 0)
        for m, shard in enumerate(shards)
    ]
    return dynamic_stitch(places, found).reshape(ids.shape + shards[0].shape[1:])


def _lookup(params: Any, ids: TensorLike, strategy: str, max_norm: TensorLike | None) -> Tensor:
    if not isinstance(params, list):
        shards = [to_tensor(_OP, "params", params)]
    elif not (shards := to_tensor_list(_OP, "params", params)):
        raise ValueError(f"{_OP}: params must hold at least one tensor")
    for shard in shards:
        to_axis(_OP, "the axis of the rows of params", 0, shard.dim())
    index, table = to_indices(_OP, "ids", ids, shards[0])
    if len(shards) == 1:
        result = checked_take(_LABEL, table, index, 0)
    else:
        result = _from_shards([shard.to(table.device) for shard in shards], index, strategy)
    if max_norm is None:
        return result
    return clip_by_norm(result, max_norm, list(range(index.dim(), result.dim())))


@export("nn.embedding_lookup")
def embedding_lookup(
    params: TensorLike, ids: TensorLike, max_norm: TensorLike | None = None, name: str | None = None
) -> Tensor:
    """Return the rows `ids` of a table, each scaled down to an L2 norm of at most `max_norm`.

    The shape is `ids.shape + params.shape[1:]`. A list holds the table's shards, in order. Unlike in
    `torch.nn.functional.embedding`, the table comes first, and `max_norm` never writes to it.

    >>> tf.nn.embedding_lookup(torch.tensor([[0.0, 1.0], [6.0, 8.0]]), [1], max_norm=5.0)
    tensor([[3., 4.]])
    """
    return _lookup(params, ids, "div", max_norm)


@export("compat.v1.nn.embedding_lookup")
def embedding_lookup_v1(
    params: TensorLike,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: TensorLike | None = None,
) -> Tensor:
    """`tf.nn.embedding_lookup` with TensorFlow 1's parameters: by default, rows alternate between shards.

    `validate_indices` has no effect, as in TensorFlow.

    >>> tf.compat.v1.nn.embedding_lookup([torch.tensor([0.0, 2.0]), torch.tensor([1.0])], [0, 1, 2])
    tensor([0., 1., 2.])
    """
    return _lookup(params, ids, partition_strategy, max_norm)
