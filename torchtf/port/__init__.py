"""The porting helper behind `torchtf scan` and `torchtf port`. It never imports or runs the code it reads."""

from torchtf.port.findings import Finding
from torchtf.port.module import port_module

__all__ = ["Finding", "port_source"]


def port_source(source: str) -> tuple[str, list[Finding]]:
    """Port the text of one module, and return the new text with what was found in it.

    Raises `ValueError` if the text does not parse, or is too large or too deeply nested.

    >>> text, findings = port_source("import tensorflow as tf\\nn = tf.eye(2).shape.rank")
    >>> print(text)
    import torchtf as tf
    n = len(tf.eye(2).shape)
    """
    code = source.encode()
    (new,), findings, _ = port_module(code, code, [(0, len(code))])
    return new.decode(), findings
