"""`tf.nest`. Results are compared as text, so that container types and key order count."""

import collections

from tests.harness import call, record

Point = collections.namedtuple("Point", "x y")
KINDS = ["atom", "list", "tuple", "dict", "ordered", "default", "named", "deque", "range", "values"]


def build(plan):
    kind, children = plan
    if kind == "atom":
        return children
    items = [build(child) for child in children]
    pairs = list(zip("cab", items, strict=False))
    return {
        "list": lambda: items,
        "tuple": lambda: tuple(items),
        "dict": lambda: dict(pairs),
        "ordered": lambda: collections.OrderedDict(pairs),
        "default": lambda: collections.defaultdict(list, pairs),
        "named": lambda: Point(*[*items, 0, 0][:2]),
        "deque": lambda: collections.deque(items),
        "range": lambda: range(len(items)),
        "values": lambda: dict(pairs).values(),
    }[kind]()


def plan(d, depth=3):
    kind = d.choice(KINDS) if depth else "atom"
    if kind == "atom":
        return kind, d.choice([1, 2.5, None, "text", b"bytes", frozenset([1])])
    return kind, [plan(d, depth - 1) for _ in range(d.int(0, 3))]


def similar(d, original):
    kind, children = original
    if d.rarely():
        return plan(d, 1)
    if kind == "atom":
        return kind, 7
    return d.choice(KINDS[1:]) if d.rarely() else kind, [similar(d, child) for child in children]


@record("nest.is_nested", run=lambda tf, a: tf.nest.is_nested(build(a)))
@record("nest.flatten", run=lambda tf, a: repr(tf.nest.flatten(build(a))))
def one(d):
    return call(plan(d))


def run_pack(tf, a, extra):
    structure = build(a)
    return repr(tf.nest.pack_sequence_as(structure, list(range(len(tf.nest.flatten(structure)) + extra))))


@record("nest.pack_sequence_as", run=run_pack)
def pack(d):
    return call(plan(d), d.choice([1, -1]) if d.rarely() else 0)


def run_map(tf, a, b, check_types):
    return repr(tf.nest.map_structure(lambda *atoms: str(atoms), build(a), build(b), check_types=check_types))


@record("nest.map_structure", run=run_map)
@record(
    "nest.assert_same_structure",
    run=lambda tf, a, b, check: tf.nest.assert_same_structure(build(a), build(b), check),
)
def two(d):
    first = plan(d, 2)
    return call(first, similar(d, first), d.int(0, 3) > 0)
