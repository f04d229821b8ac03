"""Comparing results across libraries, routes and devices."""

import platform

import numpy as np
import torch

from tests.harness.calls import T

# torchtf rounds as TensorFlow does on x86-64. On aarch64, TensorFlow's compiler fuses products into sums.
ON_X86 = platform.machine() in ("x86_64", "AMD64")


def leaves(result):
    """Return the leaves of nested lists, tuples and dicts."""
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result)]
    if isinstance(result, (list, tuple)):
        return [leaf for item in result for leaf in leaves(item)]
    return [result]


def tensors_in(result):
    return [leaf for leaf in leaves(result) if isinstance(leaf, torch.Tensor)]


def portable(leaf):
    """Return a tensor of either library as a `T`, and anything else as it is."""
    if isinstance(leaf, torch.Tensor):
        name = str(leaf.dtype).removeprefix("torch.")
        x = leaf.float() if name == "bfloat16" else leaf
        return T(x.numpy(force=True), name)
    if hasattr(leaf, "numpy"):
        name = leaf.dtype.name
        return T(np.asarray(leaf.numpy(), "float32" if name == "bfloat16" else name), name)
    return leaf


def assert_same(ours, theirs, ulps=0, values=True, what="result"):
    """Assert that two results agree in structure, dtype, shape and value."""
    ours, theirs = leaves(ours), leaves(theirs)
    assert len(ours) == len(theirs), f"{what}: {len(ours)} outputs, expected {len(theirs)}"
    for index, (got, expected) in enumerate(zip(map(portable, ours), map(portable, theirs), strict=True)):
        label = f"{what} {index}"
        assert isinstance(got, T) == isinstance(expected, T), f"{label}: {got!r}, expected {expected!r}"
        if not isinstance(expected, T):
            np.testing.assert_equal(got, expected, err_msg=label)
            continue
        assert got.dtype == expected.dtype, f"{label}: dtype {got.dtype}, expected {expected.dtype}"
        assert got.shape == expected.shape, f"{label}: shape {got.shape}, expected {expected.shape}"
        if not values or np.array_equal(got.array, expected.array):
            continue
        if ulps and expected.array.dtype.kind in "fc":
            bound = ulps * torch.finfo(getattr(torch, expected.dtype)).eps
            np.testing.assert_allclose(got.array, expected.array, bound, bound, err_msg=label)
        else:
            np.testing.assert_array_equal(got.array, expected.array, err_msg=label)


def differentiable(x):
    return x.dtype.startswith(("float", "bfloat", "complex"))


def cotangent(output):
    """Return a fixed, uneven weight for each element of a `T`, exact in every float dtype."""
    steps = np.arange(output.array.size).reshape(output.shape)
    weights = (steps * 5 % 7 - 2.5) / 2
    if output.array.dtype.kind == "c":
        weights = weights + 0.5j * (steps % 3 - 1)
    return T(np.asarray(weights, output.array.dtype), output.dtype)


def torch_inputs(call, device="cpu", gradient=True):
    return [x.torch().to(device).requires_grad_(gradient and differentiable(x)) for x in call.tensors()]


def torch_gradients(result, inputs):
    """Return the gradient for each input that takes one, with zeros where it is unconnected."""
    inputs = [x for x in inputs if x.requires_grad]
    outputs = [y for y in tensors_in(result) if y.requires_grad]
    if not inputs or not outputs:
        return [torch.zeros_like(x) for x in inputs]
    weights = [cotangent(portable(y)).torch().to(y.device) for y in outputs]
    return list(torch.autograd.grad(outputs, inputs, weights, materialize_grads=True))
