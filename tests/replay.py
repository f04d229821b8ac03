"""Replay the examples in TensorFlow's docstrings on both libraries: `python -m tests.replay`.

It prints each dense numeric result that differs, then the counts. The examples are read from the
installed TensorFlow, and some change its global state, so this runs in a process of its own.
"""

import ast
import contextlib
import doctest
import io
import re

import numpy as np
import tensorflow

import torchtf
from tests.harness.compare import assert_same, leaves, portable
from tests.harness.registry import resolve
from tools.api import public_names

ULPS = 64


def docstrings():
    """Yield each provided function or class once, with TensorFlow's docstring for it."""
    seen = set()
    for name in sorted(public_names(), key=lambda name: (name.count("."), name)):
        with contextlib.suppress(AttributeError):
            text = resolve(tensorflow, name).__doc__ or ""
            if ">>>" in text and text not in seen:
                seen.add(text)
                yield name, text


def statements(text):
    with contextlib.suppress(ValueError):
        for example in doctest.DocTestParser().get_examples(text):
            with contextlib.suppress(SyntaxError):
                yield from ast.parse(example.source).body


def result_of(statement, scope):
    """Run a statement. Return what it shows, prints or assigns, or the exception that it raised."""
    printed = []
    scope["print"] = lambda *values, **options: printed.extend(values)
    np.random.seed(0)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            if isinstance(statement, ast.Expr):
                shown = eval(ast.unparse(statement), scope)
                return printed or shown
            exec(ast.unparse(statement), scope)
            return (
                eval(ast.unparse(statement.targets[0]), scope) if isinstance(statement, ast.Assign) else None
            )
    except Exception as error:
        return error


def is_dense(leaf):
    if isinstance(leaf, (np.ndarray, np.generic)):
        return leaf.dtype.kind in "biufc"
    eager = isinstance(leaf, (tensorflow.__internal__.EagerTensor, tensorflow.Variable))
    return eager and hasattr(torchtf, leaf.dtype.name)


def as_tensors(result, library):
    return [library.constant(x) if isinstance(x, (np.ndarray, np.generic)) else x for x in leaves(result)]


def main():
    agreed = total = 0
    for name, text in docstrings():
        scopes, random = [{"tf": library, "np": np} for library in (tensorflow, torchtf)], False
        for statement in statements(text):
            source = ast.unparse(statement)
            random = random or bool(re.search(r"tf\S*(random|dropout)", source))
            theirs, ours = (result_of(statement, scope) for scope in scopes)
            if "np." in source and "tf." not in source and isinstance(statement, ast.Assign):
                continue
            if not leaves(theirs) or not all(map(is_dense, leaves(theirs))):
                continue
            total += 1
            try:
                assert not isinstance(ours, Exception), repr(ours)
                expected = [portable(x) for x in as_tensors(theirs, tensorflow)]
                assert_same(as_tensors(ours, torchtf), expected, ULPS, values=not random)
                agreed += 1
            except AssertionError as error:
                print(f"{name}: {' '.join(source.split())[:90]} -> {' '.join(str(error).split())[:140]}")
    print(agreed, "of", total, "agree")


if __name__ == "__main__":
    main()
