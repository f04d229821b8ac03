"""Notebooks: only the code changes."""

import json

import pytest

from torchtf.port.findings import Refusal
from torchtf.port.notebook import port_notebook

MAGICS = """!pip install tensorflow \\
    numpy
%matplotlib inline
pip install it's-fine
files = !ls (
tf.ones?
if x:
    !echo x += 1
s = (1
% 2
!= 3)
u = '''
%not magic
'''
"""
CELLS = [
    ("markdown", "import tensorflow as tf", None),
    ("code", "import tensorflow as tf  # é", "import torchtf as tf  # é\nfrom torchtf import bridge"),
    ("code", "x = tf.tanh(1.0)\n", None),
    ("code", MAGICS + "x += 1", MAGICS + "x = x + 1"),
    ("code", "%%time\nx *= 2\n%time y = x.numpy()", "%%time\nx = x * 2\n%time y = bridge.numpy(x)"),
    ("code", "%%bash\nx += 1", None),
    ("code", "", None),
    ("code", "x += (", None),
    ("code", "%%writefile a.py\nimport tensorflow", None),
    ("code", "\ntf.data\nawait x.shape.as_list()", "\ntf.data\nawait list(x.shape)"),
]


def notebook(ported, split=True, **layout):
    cells = []
    for kind, before, after in CELLS:
        source = after if ported and after else before
        output = {"output_type": "stream", "name": "stdout", "text": [before], "source": 1e400}
        source = source.splitlines(True) if split else source
        cells.append({"cell_type": kind, "metadata": {"cells": []}, "outputs": [output], "source": source})
    return json.dumps({"metadata": {"source": "é"}, "cells": cells, "nbformat": 4}, **layout)


@pytest.mark.parametrize(
    "layout", [{"indent": 1, "ensure_ascii": False}, {"indent": "\t"}, {}, {"split": False}], ids=str
)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_every_other_byte_survives(layout, newline, encoding):
    before, after = (notebook(ported, **layout).replace("\n", newline).encode(encoding) for ported in (0, 1))
    assert port_notebook(before)[0] == after
    assert port_notebook(after)[0] == after


def test_findings_name_the_cell_and_its_line():
    _, result = port_notebook(notebook(False).encode())
    found = {(f.cell, f.line, f.rule) for f in result.findings if f.level in ("error", "manual")}
    assert found == {(8, 1, "not-ported"), (9, 1, "cell-magic"), (10, 2, "missing")}
    assert result.uses[0] == ("tf.tanh", True, 1, 3)


@pytest.mark.parametrize(
    "data",
    [b"", b"[]", b'{"worksheets": []}', b'{"cells": [{"cell_type": "code", "source": [1]}]}', b"[" * 100_000],
    ids=range(5),
)
def test_what_is_no_notebook_is_refused(data):
    with pytest.raises(Refusal, match="not a readable notebook"):
        port_notebook(data)


def test_another_language_is_left_alone_and_reported_if_it_uses_tensorflow():
    cell = {"cell_type": "code", "source": "import Foundation"}
    data = json.dumps({"metadata": {"kernelspec": {"language": "swift"}}, "cells": [cell]}).encode()
    assert port_notebook(data)[0] == data
    with pytest.raises(Refusal, match="its language is swift"):
        port_notebook(data.replace(b"Foundation", b"tensorflow"))


def test_a_cell_of_no_known_type_is_not_passed_over():
    with pytest.raises(Refusal, match="cell 1 is not of type"):
        port_notebook(b'{"cells": [{"source": "import tensorflow"}]}')


@pytest.mark.parametrize("magic", ["%timeit ", "%timeit -n 3 -r2 -q ", "y = %time ", "y = %timeit -o "])
def test_the_code_that_a_magic_times_is_ported(magic):
    source = f"import tensorflow as tf\n%time for i in x: pass\n{magic}x.shape.rank"
    new, _ = port_notebook(json.dumps({"cells": [{"cell_type": "code", "source": source}]}).encode())
    assert json.loads(new)["cells"][0]["source"].endswith(f"pass\n{magic}len(x.shape)")
