"""`pad`."""

import numpy as np
import torch.nn.functional as F

from tests.harness import Difference, call, floats, record

MARGINS = [[0, 0], [2, 1], [1, 3]]


@record("compat.v1.pad", routes=True)
@record(
    "pad:reflect",
    sample=lambda n: call(floats(1, n, n), MARGINS, "REFLECT"),
    torch=lambda x, *_: F.pad(x, (1, 3, 2, 1), "reflect"),
    fresh=True,
    routes=True,
)
@record(
    "pad:symmetric", sample=lambda n: call(floats(1, n, n), MARGINS, "SYMMETRIC"), fresh=True, routes=True
)
@record(
    "pad",
    sample=lambda n: call(floats(1, n, n), MARGINS, constant_values=1.5),
    torch=lambda x, _, constant_values: F.pad(x, (1, 3, 2, 1), value=constant_values),
    fresh=True,
    routes=True,
)
def pad(d):
    x, mode = d.tensor(d.shape(high=3), special=True), d.choice(["CONSTANT", "REFLECT", "symmetric"])
    widest = [2 if mode == "CONSTANT" else max(0, size - (mode == "REFLECT")) for size in x.shape]
    paddings = [[d.int(0, most), d.int(0, most)] for most in widest]
    options = {"constant_values": d.operand([], x.dtype, special=True)} if d.bool() else {}
    if d.rarely() and paddings:
        fault = d.int(0, 4)
        paddings = [
            [[-1, 0], *paddings[1:]],
            [[0, 4], *paddings[1:]],
            [*paddings, [0, 0]],
            paddings,
            paddings,
        ][fault]
        mode = "WRAP" if fault == 3 else mode
        options = {"constant_values": d.tensor([2], x.dtype)} if fault == 4 else {}
    spelled = d.spell_ints(paddings) if paddings else np.zeros((0, 2), np.int32)
    return call(x if options else d.spell(x), spelled, mode, **options)


Difference("tf.pad(1, [])", "InvalidArgumentError", "1", "An empty list is the paddings of a scalar.")
