"""What torch does on the CPU, but on CUDA refuses or waits for."""

import re

import torch

WAITS, ASSERTS = "waits for the device", "asserts on the device"
MIXES, LACKS = "mixes devices", "has no CUDA kernel for its dtype"

# With the records that cannot run on `meta`, these are the ops that docs/cuda.md lists as waiting.
_ALWAYS_WAIT = {"check_numerics", "print", "svd", "eig", "eigvals", "eigh", "eigvalsh", "pinv", "det"}
_ALWAYS_WAIT |= {"non_max_suppression_padded"}
_WAIT_FOR_SOME_ARGUMENTS = {
    *("boolean_mask", "where", "bincount", "confusion_matrix", "range", "repeat", "sequence_mask"),
    *("segment_prod", "segment_mean", "segment_max", "segment_min", "embedding_lookup"),
    *("cond", "lstsq", "norm", "normalize"),
}

_READS = {
    *("_local_scalar_dense", "equal", "allclose", "is_nonzero", "_linalg_check_errors"),
    *("nonzero", "masked_select", "bincount", "histc", "_unique2", "unique_dim", "unique_consecutive"),
    *("_linalg_svd", "_linalg_eigh", "linalg_eig", "_linalg_eigvals", "linalg_pinv", "linalg_lstsq"),
}
# These look for zeros on a real device, but not under a dispatch mode.
_READING_NODES = {"ProdBackward0", "ProdBackward1", "CumprodBackward0"}
_INDEXING = {"index", "index_put", "_index_put_impl"}
_BOUNDS_ERRORS = re.compile("out of (bounds|range)|must be smaller|negative|does not match required size")

_WIDE_UNSIGNED = {torch.uint16, torch.uint32, torch.uint64}
_INTEGER = {torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64}
_MISSING_DTYPES = {
    "mul": _WIDE_UNSIGNED,
    "scatter_reduce": {torch.complex64, torch.complex128},
    **dict.fromkeys(["mm", "bmm", "mv", "dot", "addmm", "baddbmm", "convolution"], _INTEGER),
    **dict.fromkeys(["avg_pool2d", "max_pool2d_with_indices", "max_pool3d_with_indices"], _INTEGER),
}


def may_wait(record, drawn=False):
    """Whether a record's sample may wait for the device, or else any of its `drawn` calls."""
    name = record.op.rpartition(".")[2]
    return "meta" in record.exempt or name in _ALWAYS_WAIT or (drawn and name in _WAIT_FOR_SOME_ARGUMENTS)


def is_assert(error):
    """Whether an error from a CPU kernel is one that the CUDA kernel asserts on."""
    return not str(error).startswith("Dimension") and bool(_BOUNDS_ERRORS.search(str(error)))


def _waits(name, args, kwargs, hosts):
    if name == "_to_copy":
        return kwargs.get("device", args[0].device) != args[0].device
    if name == "copy":
        return bool(hosts)
    if name in _INDEXING:
        # `x[indices] = number` copies the number from the host.
        writes_number = len(args) > 2 and args[2].dim() == 0
        masks = any(x is not None and x.dtype is torch.bool for x in args[1])
        return bool(hosts) or writes_number or masks
    if name in ("masked_fill", "index_fill"):
        return isinstance(args[-1], torch.Tensor) and not args[-1].is_cpu
    if name == "repeat_interleave":
        return kwargs.get("output_size") is None
    node = torch._C._current_autograd_node()
    return name in _READS or (node is not None and node.name() in _READING_NODES)


def _mixes(op, name, args, tensors, hosts):
    if name in ("_to_copy", "copy") or name in _INDEXING:
        return name in _INDEXING and args[0].is_cpu
    # A binary elementwise op takes a host scalar, unless it would write to it.
    binary = torch.Tag.pointwise in op.tags and len(tensors) == 2 and not name.startswith("clamp")
    return not binary or hosts[0].ndim > 0 or (op._schema.is_mutable and args[0].is_cpu)


def broken(op, args, kwargs, tensors):
    """Yield each rule that a call on the device breaks."""
    name, hosts = op.overloadpacket.__name__.rstrip("_"), [x for x in tensors if x.is_cpu]
    if _waits(name, args, kwargs, hosts):
        yield WAITS
    if hosts and _mixes(op, name, args, tensors, hosts):
        yield MIXES
    if name in _MISSING_DTYPES and tensors[0].dtype in _MISSING_DTYPES[name]:
        yield LACKS
    if name == "_assert_async":
        yield ASSERTS
