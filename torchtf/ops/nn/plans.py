"""Remembering what a window op worked out from its arguments, which takes longer than a small call's sums."""

import marshal
from collections.abc import Callable
from typing import Any, TypeVar

from torch._C import _is_tracing
from torch.compiler import is_compiling

Plan = TypeVar("Plan")
_LIMIT = 512


def remembered(plan: Callable[[Any, Any], Plan]) -> Callable[[Any, Any], Plan]:
    """Cache `plan(operands, options)` in eager mode. Do not write to what it returns.

    `operands` is a tuple of shapes and dtypes, and `options` a tuple of the user's own arguments.
    """
    plans: dict[Any, Plan] = {}

    def lookup(operands: Any, options: Any) -> Plan:
        if is_compiling() or _is_tracing():
            return plan(operands, options)
        try:
            # Unlike a hash, this takes lists, tells 2 from 2.0, and refuses a tensor, whose value may change.
            key = operands, marshal.dumps(options, 2)
            found = plans.get(key)
        except (ValueError, TypeError):
            key = None
        if key is None:
            return plan(operands, options)
        if found is None:
            if len(plans) >= _LIMIT:
                plans.clear()
            found = plans[key] = plan(operands, options)
        return found

    return lookup
