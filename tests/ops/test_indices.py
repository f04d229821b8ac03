"""Indices that are out of range or repeated, on each route."""

import pytest
import torch

import torchtf as tf
from torchtf.ops.arrays import gathering, indices, partitions, sequences

X = torch.arange(1.0, 7.0).view(3, 2)

# Each takes two indices into 3 rows.
OPS = {
    "gather": lambda i: tf.gather(X, i),
    "gather_last": lambda i: tf.gather(X.T, i, batch_dims=1),
    "gather_batched": lambda i: tf.gather(X.expand(2, 3, 2), i, batch_dims=1),
    "gather_nd": lambda i: tf.gather_nd(X, torch.stack([i, i * 0], 1)),
    "embedding_lookup": lambda i: tf.nn.embedding_lookup(X, i),
    "scatter_nd": lambda i: tf.scatter_nd(i[:, None], X[:2], [3, 2]),
    "update": lambda i: tf.tensor_scatter_nd_update(X * 0, i[:, None], X[:2]),
    "max": lambda i: tf.tensor_scatter_nd_max(X * 0, i[:, None], X[:2]),
    "reverse_sequence": lambda i: tf.reverse_sequence(X[:2], i, 1),
}


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, i):
        return self.function(i)


ROUTES = {
    "eager": lambda op: op,
    "compile": lambda op: torch.compile(op, fullgraph=True, backend="aot_eager"),
    "export": lambda op: torch.export.export(Model(op), (torch.tensor([0, 1]),)).module(),
    "vmap": lambda op: lambda i: torch.vmap(op)(torch.stack([i * 0, i]))[1],
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", OPS)
def test_a_bad_index_raises_on_the_cpu(name, route):
    torch.compiler.reset()
    op, good = ROUTES[route](OPS[name]), torch.tensor([2, 1])
    assert torch.equal(op(good), OPS[name](good))
    for bad in (-1, 3):
        with pytest.raises(
            RuntimeError if route == "export" else tf.errors.InvalidArgumentError, match="out"
        ):
            op(torch.tensor([bad, 1]))


def test_inductor_does_not_wrap_a_negative_index():
    with pytest.raises(tf.errors.InvalidArgumentError):
        torch.compile(OPS["gather"], fullgraph=True)(torch.tensor([0, -1]))


def test_the_message_shows_the_index():
    with pytest.raises(
        ValueError, match=r"gather: indices\[1\] = 7 is outside \[0, 3\) for axis 0 .* \(3, 2\)"
    ):
        tf.gather(X, [0, 7])


@pytest.fixture
def other_device(monkeypatch):
    """Make CPU tensors take the route of devices whose values must not be read."""
    bounded = indices.bounded
    monkeypatch.setattr(gathering, "readable", lambda x: False)
    for module in (gathering, indices, partitions, sequences):
        monkeypatch.setattr(module, "bounded", lambda *args: bounded(*args[:3], ignore=True))


@pytest.mark.parametrize("bad", [-1, 3, 2**40])
def test_a_bad_index_is_masked_on_other_devices(other_device, bad):
    i = torch.tensor([bad, 1])
    assert {name: op(i).tolist() for name, op in OPS.items()} == {
        **{name: [[0, 0], [3, 4]] for name in ["gather", "gather_batched", "embedding_lookup"]},
        **{name: [[0, 0], [3, 4], [0, 0]] for name in ["scatter_nd", "update", "max"]},
        "gather_last": [0, 4],
        "gather_nd": [0, 3],
        "reverse_sequence": [[1, 2], [3, 4]],
    }
    assert tf.gather(X[:0], i).tolist() == [[0, 0], [0, 0]]
    assert [part.tolist() for part in tf.dynamic_partition(X[:2], i, 2)] == [[], [[3, 4]]]
    assert tf.invert_permutation(i).tolist() == [-1, 1]


@pytest.mark.parametrize(("count", "width"), [(200_000, 2), (400, 1000), (2, 20_000)])
def test_the_last_duplicate_wins_on_several_threads(count, width):
    rows, updates = torch.arange(count) % 2, torch.arange(float(count * width)).view(count, width)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        replaced = tf.tensor_scatter_nd_update(torch.zeros(2, width), rows[:, None], updates)
        assert torch.equal(replaced, updates[-2:])
        assert torch.equal(tf.dynamic_stitch([rows], [updates]), updates[-2:])
    finally:
        torch.set_num_threads(threads)
