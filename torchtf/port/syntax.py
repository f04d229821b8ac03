"""Small questions about a node of the syntax tree."""

import ast


def last_name(node: ast.expr) -> str:
    """`w` for `w` and for `self.w`, and nothing for any other expression."""
    return getattr(node, "id", "") or getattr(node, "attr", "")


def repeats(node: ast.expr) -> bool:
    """Whether this is the `[0]` of `[0] * n`, which repeats a list."""
    return isinstance(node, ast.List | ast.Tuple) and len(node.elts) == 1


def unseen_items(container: ast.expr) -> tuple[str, str]:
    """The key of what is put into a container, or one within it, by another name or from another scope."""
    while isinstance(container, ast.Subscript):
        container = container.value
    return last_name(container), "items"
