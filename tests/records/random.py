"""Random ops: dtype, shape and refusal. tests/ops/test_random.py covers their distributions."""

import functools

import numpy as np
import torch

from tests.harness import FLOATING, INDEX, Difference, call, floats, record

stateful = functools.partial(record, values=False, fresh=True, large=512)


def shape_of(d):
    shape = d.shape(max_rank=3)
    return shape, d.choice([3, [-1], [2.0], [[2]]]) if d.rarely() else d.spell_ints(shape)


def parameter(d, shape, dtype, low, high):
    if d.bool():
        return d.choice([low, float(high)])
    if d.rarely():
        return d.choice([d.tensor([5], dtype), d.tensor([], "int8")])
    return d.operand(d.choice([d.broadcastable(shape), [2, *shape]]), dtype, low, high)


def op_seed(d):
    return d.choice([None, 0, 7, -3, 2**40])


def seed_pair(d):
    return d.choice([1, [1, 2, 3], [1.0, 2.0]]) if d.rarely() else d.spell_ints([d.int(-2, 9), d.int(0, 9)])


def uniform_arguments(d):
    shape, spelled = shape_of(d)
    dtype = d.choice(["uint8", "complex64", "uint32", "uint64"]) if d.rarely() else d.dtype(FLOATING + INDEX)
    if dtype in FLOATING:
        bounds = parameter(d, shape, dtype, 0, 1), d.choice([None, parameter(d, shape, dtype, 2, 3)])
    elif dtype in INDEX and not d.rarely():
        bounds = d.spell_int(d.int(-3, 2), [dtype]), d.spell_int(d.int(2, 9), [dtype])
    else:
        bounds = d.choice([(None, None), (0, None), (None, 4), (0, 4.0), ([0, 1], 4)])
    return spelled, {"minval": bounds[0], "maxval": bounds[1], "dtype": d.spell_dtype(dtype)}


def normal_arguments(d):
    shape, spelled = shape_of(d)
    if d.rarely():
        return spelled, {"dtype": d.choice(["int32", "complex64"])}
    dtype = d.dtype(FLOATING)
    mean, stddev = parameter(d, shape, dtype, -1, 1), parameter(d, shape, dtype, 0, 2)
    return spelled, {"mean": mean, "stddev": stddev, "dtype": d.spell_dtype(dtype)}


def categorical_arguments(d):
    shape = d.shape() if d.rarely() else d.shape(2, 2)
    count = d.choice([-1, [2]]) if d.rarely() else d.spell_int(d.size(), ["int32"])
    logits = d.tensor(shape, d.dtype(FLOATING), special=True)
    return logits, count, "int16" if d.rarely() else d.choice([None, *INDEX])


@stateful("random.uniform", sample=lambda n: call([n, n]), torch=torch.rand)
def uniform(d):
    shape, arguments = uniform_arguments(d)
    return call(shape, seed=op_seed(d), **arguments)


@stateful("random.truncated_normal", sample=lambda n: call([n, n]))
@stateful("random.normal", sample=lambda n: call([n, n]), torch=torch.randn)
def normal(d):
    shape, arguments = normal_arguments(d)
    return call(shape, seed=op_seed(d), **arguments)


@record("random.gamma", sample=lambda n: call([n], floats(n, low=0.5)), values=False, large=256)
def gamma(d):
    shape, dtype = d.shape(max_rank=2), d.dtype(FLOATING[:3])
    inner = d.shape(max_rank=2)
    beta = d.choice([None, parameter(d, inner, dtype, 1, 2)])
    shape = d.choice([3, [-1]]) if d.rarely() else d.spell_ints(shape, ["int32"])
    return call(shape, d.operand(inner, dtype, 0.5, 3), beta, d.spell_dtype(dtype), op_seed(d))


@stateful(
    "random.categorical",
    routes=True,
    sample=lambda n: call(floats(n, n), 8),
    torch=lambda logits, count: torch.multinomial(logits.softmax(1), count, True),
)
def categorical(d):
    return call(*categorical_arguments(d), op_seed(d))


@stateful("random.shuffle", sample=lambda n: call(floats(n, n)), torch=lambda x: x[torch.randperm(len(x))])
def shuffle(d):
    return call(d.operand(), op_seed(d))


def seeded(name):
    def run(tf, seed):
        setter = tf.random.set_seed if name == "set_seed" else tf.compat.v1.set_random_seed
        draws = []
        for _ in range(2):
            setter(seed)
            draws.append([float(tf.random.uniform([], seed=each)) for each in (None, 3, 3)])
        return [a == b for a, b in zip(*draws, strict=True)], len(set(draws[0]))

    return run


@record("compat.v1.set_random_seed", run=seeded("set_random_seed"))
@record("random.set_seed", run=seeded("set_seed"))
def set_seed(d):
    return call(d.choice([0, 1, -1, 2**70, np.int64(4), None]))


def algorithm(d):
    return d.choice(["threefry", "other"]) if d.rarely() else d.choice(["auto_select", "philox"])


def stateless_sample(n):
    return call([n, n], [1, 2])


def stateless_call(d, arguments):
    way = d.int(0, 5)
    if way == 5:
        return call([2], [1, 2], alg=algorithm(d))
    if way == 4:
        return call([2], seed_pair(d))
    shape, keywords = arguments(d)
    return call(shape, d.spell_ints([1, 2]), **keywords)


@stateful("random.stateless_uniform", sample=stateless_sample)
def stateless_uniform(d):
    return stateless_call(d, uniform_arguments)


@stateful("random.stateless_truncated_normal", sample=stateless_sample)
@stateful("random.stateless_normal", sample=stateless_sample)
def stateless_normal(d):
    return stateless_call(d, normal_arguments)


@stateful("random.stateless_categorical", routes=True, sample=lambda n: call(floats(n, n), 8, [1, 2]))
def stateless_categorical(d):
    logits, count, dtype = categorical_arguments(d)
    return call(logits, count, seed_pair(d), dtype)


Difference(
    "tf.random.stateless_uniform([2], [1, 2], 0, 100, tf.int32)",
    "[40, 49]",
    "[63, 25]",
    "Random ops have TensorFlow's distributions, but their streams of numbers are torch's.",
)
Difference(
    "tf.shape(tf.random.gamma(tf.constant([2], tf.int64), 1, dtype=tf.bfloat16))",
    "ValueError",
    "[2]",
    "`random.gamma` takes int64 shapes and bfloat16, as the other random ops do.",
)
Difference(
    "tf.math.is_nan(tf.reduce_sum(tf.random.gamma([1], -0.5)))",
    "False",
    "True",
    "Every negative `alpha` gives NaN. In TensorFlow only some do.",
)
