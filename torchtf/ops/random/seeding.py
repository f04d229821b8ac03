"""Where random numbers come from.

A key names one draw. Without a key the draw takes torch's own generator, so that `torch.manual_seed`,
`torch.compile` and checkpointing treat it as they do `torch.rand`.
"""

import hashlib
import itertools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.compiler import is_compiling

from torchtf._core.convert import to_tensor
from torchtf._core.devices import DeviceLike
from torchtf._core.dtypes import INDEX, require_dtype
from torchtf._core.errors import InvalidArgumentError
from torchtf._core.export import export
from torchtf._core.tracing import readable
from torchtf._native import accelerate, instruction_set
from torchtf.ops.math.operands import plain

Key: TypeAlias = list[int] | Tensor | None

_MODULUS = 2**63
#: From this many numbers on, a faster way to draw them repays its setting up.
BULK = 2**14
_global_seed = 0
_calls: dict[tuple[str, int], int] = {}


def _integer(op: str, seed: Any) -> int:
    if isinstance(seed, (str, bytes, list, tuple)):
        raise TypeError(f"{op}: seed must be an integer or None, not {seed!r}")
    return int(seed) % _MODULUS


@export("random.set_seed")
def set_seed(seed: int | None) -> None:
    """Make the random ops repeat from here on. None makes those without a `seed=` unpredictable.

    It calls `torch.manual_seed`, and also restarts the sequence of every op-level `seed=`. The numbers
    have TensorFlow's distributions, but are not TensorFlow's numbers.

    >>> tf.random.set_seed(1)
    >>> first = tf.random.normal([3])
    >>> tf.random.set_seed(1)
    >>> torch.equal(first, tf.random.normal([3]))
    True
    """
    global _global_seed
    if seed is None:
        _global_seed = 0
        torch.seed()
    else:
        _global_seed = _integer("set_seed", seed)
        torch.manual_seed(_global_seed)
    _calls.clear()


@export("compat.v1.set_random_seed")
def set_random_seed(seed: int | None) -> None:
    """`tf.random.set_seed` under its TensorFlow 1 name.

    >>> tf.compat.v1.set_random_seed(1)
    """
    set_seed(seed)


def _next_key(op: str, seed: int) -> list[int]:
    count = _calls[op, seed] = _calls.get((op, seed), 0) + 1
    return [_global_seed, seed, count]


def repeating(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function`, made to draw its first call's numbers again for each op-level seed."""
    start, runs = dict(_calls), itertools.count()

    def run(*args: Any) -> Any:
        global _calls
        if not next(runs):
            return function(*args)
        present, _calls = _calls, dict(start)
        try:
            return function(*args)
        finally:
            _calls = present

    return run


def op_key(op: str, seed: Any) -> Key:
    """Return the key for this call of a stateful op: each `(op, seed)` has a sequence of its own."""
    if seed is None:
        return None
    if is_compiling():
        return torch.ops.torchtf.next_key(_ORDER, op, _integer(op, seed))
    return _next_key(op, _integer(op, seed))


def stateless_key(op: str, seed: Any) -> Key:
    """Return the key that a pair of integers stands for."""
    if type(seed) in (list, tuple) and len(seed) == 2 and plain(_ORDER):
        first, second = seed
        if type(first) is type(second) is int and abs(first) < _MODULUS and abs(second) < _MODULUS:
            return [first, second]
    key = to_tensor(op, "seed", seed, device="cpu")
    require_dtype(op, "seed", key.dtype, INDEX)
    if key.shape != (2,):
        raise InvalidArgumentError(f"{op}: seed must have shape (2,), not {tuple(key.shape)}")
    return key.tolist() if readable(key) else key


def drawn_key() -> Key:
    """Return a key from torch's generator for the CPU. A key's uniform numbers come several times as fast."""
    key = torch.randint(_MODULUS - 1, (2,), device="cpu")
    return key.tolist() if plain(key) else key


def _digest(key: list[int], size: int) -> bytes:
    return hashlib.shake_128(repr(key).encode()).digest(size)


def _twister(key: list[int]) -> Tensor:
    # On the CPU `manual_seed` keeps 32 bits, so seeds drawn from seeds would cycle within some 10^5 steps.
    # This fills the whole Mersenne Twister, in the layout that checkpoints hold.
    state = bytearray(struct.pack("=QiiQ4992s40x", 0, 1, 1, 0, _digest(key, 4992)))
    return torch.frombuffer(state, dtype=torch.uint8)


def _generator(key: list[int], device: DeviceLike) -> torch.Generator | None:
    device = torch.empty(0, device=device).device
    if device.type == "meta":
        return None
    if device.type == "cpu":
        return torch.Generator(device).set_state(_twister(key))
    return torch.Generator(device).manual_seed(int.from_bytes(_digest(key, 8), "little"))


def _uniform_formula(state: Tensor, shape: list[int]) -> Tensor:
    return torch.rand(shape, dtype=torch.float32, device="cpu", generator=torch.Generator().set_state(state))


_from_twister = accelerate("uniform(Tensor state, int[] shape) -> Tensor", _uniform_formula)
_fractions = accelerate(
    "fractions(Tensor pairs) -> Tensor",
    lambda pairs: (torch.stack([pairs >> 32, pairs], -1).flatten() % 2**24).float() / 2**24,
)


def _uniform(key: list[int] | None, shape: list[int]) -> Tensor:
    """Return the float32 numbers of `torch.rand` for an eager call on the CPU."""
    if key is not None:
        return _from_twister(_twister(key), shape)
    if (count := math.prod(shape)) % 2 or instruction_set() is None:
        return torch.rand(shape, dtype=torch.float32, device="cpu")
    # Only torch can lock its generator against other threads, and it draws fastest two words at a time.
    pairs = torch.empty(count // 2, dtype=torch.int64, device="cpu").random_(-_MODULUS, None)
    return _fractions(pairs).view(shape).detach()


def draw(
    key: Key,
    kind: str,
    shape: Sequence[int],
    dtype: torch.dtype,
    device: DeviceLike,
    bounds: Sequence[int] = (),
    alpha: Tensor | None = None,
) -> Tensor:
    """Return a fresh tensor of the `kind` "uniform", "normal", "integer", "permutation" or "gamma".

    Integers lie in `[bounds[0], bounds[1])`. Gamma takes its parameter `alpha`, of the full shape.
    """
    if isinstance(key, Tensor):
        device = torch.empty(0, device=device).device
        return torch.ops.torchtf.draw(key, kind, shape, dtype, device, bounds, alpha)
    if (
        kind == "uniform"
        and dtype is torch.float32
        and plain(_ORDER)
        and (key or math.prod(shape) >= BULK)
        and plain(torch.empty(0, device=device))
    ):
        return _uniform(key, list(shape))
    source: dict[str, Any] = {} if key is None else {"generator": _generator(key, device)}
    if kind == "uniform":
        return torch.rand(shape, dtype=dtype, device=device, **source)
    if kind == "normal":
        return torch.randn(shape, dtype=dtype, device=device, **source)
    if kind == "integer":
        return torch.randint(bounds[0], bounds[1], shape, dtype=dtype, device=device, **source)
    if kind == "permutation":
        return torch.randperm(shape[0], dtype=dtype, device=device, **source)
    assert alpha is not None
    return torch._standard_gamma(alpha, **source)


# A traced graph cannot hold a generator, so there a key is a tensor and these two ops are opaque.
_OPS = torch.library.Library("torchtf", "FRAGMENT")
# Declaring a write to this tensor keeps the compiler from merging or reordering calls of `next_key`.
_ORDER = torch.empty(1, device="cpu")
_OPS.define("next_key(Tensor(a!) order, str op, SymInt seed) -> Tensor")
_OPS.define(
    "draw(Tensor key, str kind, SymInt[] shape, ScalarType dtype, Device device, SymInt[] bounds, "
    "Tensor? alpha) -> Tensor"
)
_OPS.impl(
    "next_key",
    lambda order, op, seed: torch.tensor(_next_key(op, seed), device="cpu"),
    "CompositeExplicitAutograd",
)
_OPS.impl("draw", lambda key, *args: draw(key.tolist(), *args), "CompositeExplicitAutograd")
torch.library.register_fake(
    "torchtf::next_key", lambda order, op, seed: order.new_empty(3, dtype=torch.int64), lib=_OPS
)
torch.library.register_fake(
    "torchtf::draw",
    lambda key, kind, shape, dtype, device, *_: torch.empty(shape, dtype=dtype, device=device),
    lib=_OPS,
)
