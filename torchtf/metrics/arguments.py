"""`update`, which takes torchmetrics' arguments and hands them to `update_state` in Keras's order."""

import inspect
from collections.abc import Callable
from typing import Any

from torchtf._core.convert import TensorLike
from torchtf.metrics.inputs import to_operand

_PAIR = ["y_true", "y_pred"]
_LABEL_NAMES = frozenset({"y_true", "y", "label", "labels", "target", "targets"})


def choose_update(update_state: Callable[..., None], inherits_pair: bool) -> Callable[..., None]:
    """The `update` method that goes with this `update_state` method."""
    signature = inspect.signature(update_state)
    parameters = list(signature.parameters.values())
    names, last = list(signature.parameters)[1:], parameters[-1]
    if last.kind == last.POSITIONAL_OR_KEYWORD and last.default is None:
        if names == ["values", "sample_weight"]:
            return _update_values
        if names == [*_PAIR, "sample_weight"]:
            return _update_pair
    if inherits_pair and names and parameters[1].kind == last.VAR_POSITIONAL:
        return _update_any_pair
    required = [p.name for p in parameters[1:] if p.kind == p.POSITIONAL_OR_KEYWORD and p.default is p.empty]
    keras_names = names[:2] == _PAIR
    by_keyword = keras_names or (len(required) > 1 and (inherits_pair or required[0] in _LABEL_NAMES))

    def update(self: Any, *args: Any, **kwargs: Any) -> None:
        """torchmetrics' name for `update_state`."""
        if args and by_keyword:
            own_way = f"Write metric({names[0]}=..., {names[1]}=...), and the same for update."
            raise _order_error(self, _BOTH_WAYS if keras_names else own_way)
        self.update_state(*args, **(_with_keras_names(self, kwargs) if keras_names else kwargs))

    # MetricCollection reads the signature to decide which keywords a metric gets.
    if keras_names and last.kind != last.VAR_KEYWORD:
        parameters += [
            inspect.Parameter(alias, last.KEYWORD_ONLY, default=None) for alias in ("preds", "target")
        ]
    update.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return update


def _with_keras_names(metric: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    for alias, name in (("target", "y_true"), ("preds", "y_pred")):
        if alias in kwargs:
            kwargs[name] = _one_of(metric, name, kwargs.get(name), alias, kwargs.pop(alias))
    return kwargs


def _update_any_pair(self: Any, *args: Any, **kwargs: Any) -> None:
    """Add a batch, given as `y_true=` and `y_pred=`, or as `preds=` and `target=`."""
    if args:
        raise _order_error(self, _BOTH_WAYS)
    kwargs = _with_keras_names(self, kwargs)
    pair = [kwargs.pop(name, None) for name in _PAIR]
    self.update_state(*pair, **kwargs)


def _update_values(
    self: Any,
    values: TensorLike | None = None,
    sample_weight: TensorLike | None = None,
    *,
    value: TensorLike | None = None,
    weight: TensorLike | None = None,
) -> None:
    """Add a batch, as `update_state` does. `value` and `weight` are torchmetrics' names for the two."""
    if value is not None or weight is not None:
        values = _one_of(self, "values", values, "value", value)
        sample_weight = _one_of(self, "sample_weight", sample_weight, "weight", weight)
    self.update_state(values, sample_weight)


def _update_pair(
    self: Any,
    *batch: TensorLike,
    y_true: TensorLike | None = None,
    y_pred: TensorLike | None = None,
    sample_weight: TensorLike | None = None,
    preds: TensorLike | None = None,
    target: TensorLike | None = None,
) -> None:
    """Add a batch, given as `y_true=` and `y_pred=`, or as `preds=` and `target=`.

    Keras and torchmetrics order the pair differently, so it may come by position only if that makes no
    difference.
    """
    if not batch:
        if preds is not None or target is not None:
            y_true = _one_of(self, "y_true", y_true, "target", target)
            y_pred = _one_of(self, "y_pred", y_pred, "preds", preds)
        if y_true is None or y_pred is None:
            raise TypeError(f"{type(self).__name__}: needs both of the pair. {_BOTH_WAYS}")
        self.update_state(y_true, y_pred, sample_weight)
        return
    if not self._symmetric:
        raise _order_error(self, _BOTH_WAYS)
    op = type(self).__name__
    if len(batch) not in (2, 3) or not (y_true is y_pred is preds is target is None):
        raise TypeError(f"{op}: the pair must come all by position or all by keyword. {_BOTH_WAYS}")
    if len(batch) == 3:
        sample_weight = _one_of(self, "sample_weight", sample_weight, "a third argument", batch[2])
    first, second = to_operand(op, "y_true", batch[0]), to_operand(op, "y_pred", batch[1])
    # (B,) against (B, 1) is the one case in which even these metrics care which is which.
    if first.ndim > second.ndim:
        first, second = second, first
    self.update_state(first, second, sample_weight)


_BOTH_WAYS = (
    "Write metric(y_true=labels, y_pred=outputs) or metric(preds=outputs, target=labels), and the same for "
    "update; update_state(labels, outputs) takes Keras's order by position."
)


def _order_error(metric: Any, advice: str) -> TypeError:
    return TypeError(
        f"{type(metric).__name__}: update and the call take the pair by keyword, but got it by position. "
        "Keras puts the labels first and torchmetrics the outputs, and a swap changes the result. " + advice
    )


def _one_of(metric: Any, name: str, value: Any, alias: str, other: Any) -> Any:
    if value is not None and other is not None:
        raise TypeError(f"{type(metric).__name__}: expected {name} or {alias}, but got both")
    return other if value is None else value
