"""`tf.keras`, of which torchtf has the metrics alone."""

from torchtf._core.missing import module_getattr
from torchtf.keras import metrics

__all__ = ["metrics"]
__getattr__ = module_getattr(__name__)
