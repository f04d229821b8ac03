"""Metrics by name, and to and from plain dictionaries."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from torchtf.metrics.base import KerasMetric

_SHORT_NAMES = {"acc": "accuracy", "bce": "binary_crossentropy"}


def serialize(metric: KerasMetric | Callable[..., Any] | None) -> dict[str, Any] | None:
    """A dictionary from which `deserialize` makes the metric, with no state, or finds the function.

    >>> tf.metrics.serialize(tf.metrics.Sum())
    {'class_name': 'Sum', 'config': {'name': 'sum', 'dtype': 'float32'}}
    """
    if metric is None:
        return None
    if not isinstance(metric, KerasMetric):
        return {"class_name": "function", "config": metric.__name__}
    config = metric.get_config()
    if "fn" in config:
        config["fn"] = serialize(config["fn"])
    return {"class_name": type(metric).__name__, "config": config}


def deserialize(config: str | Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Any:
    """The metric or function for a name, or for what `serialize` gave here or in Keras.

    Only the names in `custom_objects` and in `tf.metrics` are looked up. Nothing is imported.

    >>> tf.metrics.deserialize({"class_name": "Mean", "config": {"name": "loss"}})
    Mean(name='loss', dtype=torch.float32)
    """
    if isinstance(config, str):
        found = _find(config, custom_objects or {})
        return found() if isinstance(found, type) else found
    if not isinstance(config, Mapping) or not {"class_name", "config"} <= config.keys():
        raise ValueError(
            f"deserialize: config must be a name, or hold class_name and config, but is {config!r}"
        )
    if config["class_name"] == "function":
        return deserialize(config["config"], custom_objects)
    arguments = {name: _without_array_tag(value) for name, value in config["config"].items()}
    if isinstance(arguments.get("fn"), str | Mapping):
        arguments["fn"] = deserialize(arguments["fn"], custom_objects)
    return _find(config["class_name"], custom_objects or {}).from_config(arguments)


def get(identifier: str | Mapping[str, Any] | Callable[..., Any]) -> Any:
    """A new metric for a class's name or a dictionary, the function for its name, or a callable itself.

    >>> tf.metrics.get("mse") is tf.metrics.mean_squared_error
    True
    """
    return identifier if callable(identifier) else deserialize(identifier)


def _without_array_tag(value: Any) -> Any:
    tagged = isinstance(value, Mapping) and value.get("class_name") in ("__numpy__", "__tensor__")
    return value["config"]["value"] if tagged else value


def _find(name: str, custom_objects: Mapping[str, Any]) -> Any:
    if name in custom_objects:
        return custom_objects[name]
    metrics = sys.modules["torchtf.metrics"]
    known = _SHORT_NAMES.get(name.lower(), name)
    if known not in metrics.__all__:
        raise ValueError(
            f"deserialize: expected the name of a metric or of a custom object, but got {name!r}"
        )
    return getattr(metrics, known)
