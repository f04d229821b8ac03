"""What a namespace does about a name that it has not imported."""

from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any

_KERAS = 'use torch.nn, or Keras 3 on its torch back end (KERAS_BACKEND="torch")'
_STRINGS = "torch has no string tensors: keep text in Python, and pass token ids"
_RAGGED = "use torch.nested, or pad and mask with tf.sequence_mask"
_SPARSE = "use torch.sparse, or a dense tensor"
_TRAINING = "use torch.optim, and torch.save for checkpoints"
_GRAPHS = "torchtf runs eagerly: call the function with tensors"
_PYTORCH_WAY = {
    **dict.fromkeys(["keras", "layers", "losses", "initializers", "estimator"], _KERAS),
    **dict.fromkeys(["strings", "string", "as_string"], _STRINGS),
    **dict.fromkeys(["ragged", "RaggedTensor", "RaggedTensorSpec"], _RAGGED),
    **dict.fromkeys(["sparse", "SparseTensor", "SparseTensorSpec"], _SPARSE),
    **dict.fromkeys(["train", "optimizers"], _TRAINING),
    **dict.fromkeys(["Session", "Graph", "placeholder"], _GRAPHS),
    "data": "use torch.utils.data.Dataset and DataLoader",
    "distribute": "use torch.distributed and DistributedDataParallel",
    "io": "use Python's own file handling, or torchvision.io for images",
    "saved_model": "use torch.export",
    "summary": "use torch.utils.tensorboard",
}


def pytorch_way(name: str) -> str | None:
    """Return what to use in place of a dotted TensorFlow name, such as `"data.Dataset"`."""
    return next((_PYTORCH_WAY[part] for part in name.split(".") if part in _PYTORCH_WAY), None)


def module_getattr(module: str, lazy: Collection[str] = ()) -> Callable[[str], Any]:
    """Return a module `__getattr__` that imports the `lazy` top-level modules, and explains other names."""

    def __getattr__(name: str) -> Any:
        if name in lazy:
            return import_module(f"torchtf.{name}")
        path = f"{module}.{name}".removeprefix("torchtf.")
        advice = pytorch_way(path) or "docs/reference.md lists the TensorFlow names that it has"
        raise AttributeError(f"torchtf does not provide tf.{path}; {advice}")

    return __getattr__
