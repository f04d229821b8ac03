"""`fill`, `zeros`, `ones` and their `_like` forms."""

import torch

from tests.harness import Difference, call, floats, record


def dims(d):
    shape = d.shape()
    if d.rarely():
        return d.choice([[2, -1], [[2, 2]], [1.5], [2**40, 2**40], [None]])
    return d.spell_int(shape[0]) if len(shape) == 1 and d.bool() else d.spell_ints(shape)


@record(
    "fill",
    sample=lambda n: call([n, n], floats()),
    torch=lambda shape, value: value.expand(shape).clone(),
    fresh=True,
    routes=True,
)
def fill(d):
    if d.rarely():
        return call(dims(d), d.operand(d.choice([[1], [2], [1, 1]]), "int32"))
    return call(dims(d), d.operand([], special=True))


@record("zeros", sample=lambda n: call([n, n]), torch=torch.zeros)
@record("ones", sample=lambda n: call([n, n]), torch=torch.ones)
def from_shape(d):
    return call(dims(d), *[d.spell_dtype(d.dtype())] * d.int(0, 1))


@record("zeros_like", sample=lambda n: call(floats(n, n)), torch=torch.zeros_like, fresh=True)
@record("ones_like", sample=lambda n: call(floats(n, n)), torch=torch.ones_like, fresh=True)
@record("compat.v1.zeros_like")
@record("compat.v1.ones_like")
def like(d):
    return call(d.operand(special=True), d.choice([None, d.spell_dtype(d.dtype())]))


Difference(
    "tf.zeros([1] * 65).ndim",
    "65",
    "InvalidArgumentError",
    "torch's ops take at most 64 axes. Lists may nest as deep, and hold up to 2^31 elements.",
)
