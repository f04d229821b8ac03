"""The value of every expression of a file."""

import ast
import builtins
from collections.abc import Callable
from typing import Any

from torchtf.port import hints, results
from torchtf.port import values as v
from torchtf.port.findings import Refusal
from torchtf.port.scopes import Scope, Summaries
from torchtf.port.syntax import last_name, repeats, unseen_items
from torchtf.port.values import ANYTHING, NOTHING, Value

MAX_DEPTH = 200
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)

# The key of what is stored under a name that is chosen at run time.
_ANY_ATTRIBUTE = "*"
_FILLING_METHODS = {"insert", "extend", "update", "setdefault"}
_CONSTANTS = {
    kind: Value(bit)
    for kind, bit in {bool: v.INT, int: v.INT, float: v.FLOAT, complex: v.FLOAT, type(None): v.NONE}.items()
} | {str: Value(v.TEXT), bytes: Value(v.TEXT), type(...): Value(v.OTHER)}


class Expressions:
    """A walk that records, children first, the value, parent and scope of each node."""

    def __init__(self, tree: ast.Module) -> None:
        self.values: dict[ast.AST, Value] = {}
        self.places: dict[ast.AST, tuple[ast.AST, Scope]] = {}
        self.summaries = Summaries()
        self.scope = Scope(tree, None)
        self.open: list[ast.AST] = [tree]
        # What a name that nothing has bound yet stands for: no value on the first walk, any after it.
        self.unbound = NOTHING
        self._handlers: dict[type, Callable[[Any], Value | None]] = {
            getattr(ast, name[3:]): getattr(self, name) for name in dir(self) if name.startswith("on_")
        }

    def visit(self, node: ast.AST) -> Value:
        """Walk a node, and return its value."""
        parent = self.open[-1]
        self.open.append(node)
        if len(self.open) > MAX_DEPTH:
            raise Refusal(
                f"the code is nested more than {MAX_DEPTH} levels deep", getattr(node, "lineno", None)
            )
        value = self._handlers.get(type(node), self.children)(node) or ANYTHING
        self.open.pop()
        self.values[node] = value
        self.places[node] = (parent, self.scope)
        return value

    def children(self, node: ast.AST) -> None:
        """Walk all that is directly within a node."""
        for child in ast.iter_child_nodes(node):
            self.visit(child)

    def bind(self, name: str, value: Value) -> None:
        """Give a name a value in the current scope, or in the one that `global` or `nonlocal` chose."""
        if name in self.scope.shared:
            self.summaries.widen((name, "shared"), value)
            self.summaries.widen((self.open[0], name), NOTHING)
        else:
            self.scope.set(name, value)
            self.summaries.widen((self.scope.node, name), value)

    def assign(self, target: ast.expr, value: Value) -> None:
        """Store a value in a name, an attribute, an item or several of them."""
        match target:
            case ast.Name(id=name):
                self.bind(name, hints.from_name(name) if value == ANYTHING else value)
            case ast.Tuple(elts=members) | ast.List(elts=members):
                for member in members:
                    self.assign(member, v.element(value))
            case ast.Starred(value=inner):
                self.assign(inner, v.holding(v.LIST, value))
            case ast.Attribute(value=owner, attr=name):
                self.visit(owner)
                self.summaries.widen(name, value)
            case ast.Subscript(value=owner, slice=index):
                self.visit(index)
                self._add_item(owner, self.visit(owner), value)

    def _add_item(self, owner: ast.expr, container: Value, item: Value) -> None:
        if not container.may(v.LIST | v.MAPPING):
            return
        grown = v.join(container, v.holding(0, item))
        if isinstance(owner, ast.Attribute):
            self.summaries.widen(owner.attr, grown)
        elif isinstance(owner, ast.Name) and owner.id in self.scope.current:
            self.bind(owner.id, grown)
        else:
            self.summaries.widen(unseen_items(owner), item)

    def share(self, container: ast.expr) -> None:
        """Note that code which the walk does not follow may fill this, if it is a list or dict."""
        if self.values[container].must(v.LIST | v.MAPPING):
            self.summaries.widen(unseen_items(container), ANYTHING)

    def _unbound(self) -> Value:
        self.summaries.stale |= self.unbound is NOTHING
        return self.unbound

    def on_Constant(self, node: ast.Constant) -> Value:
        if isinstance(node.value, str) and node.value in results.INTEGER_NAMES:
            return Value(v.TEXT, Value(v.INT_TENSOR))
        return _CONSTANTS[type(node.value)]

    def on_JoinedStr(self, node: ast.JoinedStr) -> Value:
        self.children(node)
        return Value(v.TEXT)

    def on_Name(self, node: ast.Name) -> Value:
        name, summaries = node.id, self.summaries
        # A function may run at any later time, so it may see any value that an outer name ever has.
        later = False
        for scope in self.scope.visible:
            known = None if later else scope.current.get(name)
            if known is None and not scope.is_class:
                summaries.read.add((scope.node, name))
                known = summaries.values.get((scope.node, name))
            if known:
                return v.join(known, summaries.get((name, "shared")))
            later = later or isinstance(scope.node, FUNCTIONS)
        if name == "tf":
            # As in a notebook's later cells, or after `from common import *`.
            return results.symbol("tensorflow") if self._unbound().kinds else NOTHING
        return Value(v.OTHER, path=f"builtins.{name}") if hasattr(builtins, name) else self._unbound()

    def on_Attribute(self, node: ast.Attribute) -> Value:
        owner = self.visit(node.value)
        if node.attr in ("__dict__", "__setattr__"):
            self.summaries.widen(_ANY_ATTRIBUTE, ANYTHING)
        if isinstance(node.value, ast.Name) and node.value.id in ("self", "cls"):
            known = self.summaries.get(node.attr)
            known = v.join(known, self.summaries.get(_ANY_ATTRIBUTE)) if known.kinds else known
            if known.kinds and known != ANYTHING and not known.must(v.NONE):
                return known
            if not known.kinds and not self._unbound().kinds:
                return NOTHING
            return hints.from_name(node.attr)
        found = results.attribute(owner, node.attr)
        if found.may(v.UNKNOWN) and not found.path:
            # The owner may be of one of the file's own classes.
            return v.join(found, v.telling(self.summaries.get(node.attr)))
        return found

    def on_Call(self, node: ast.Call) -> Value:
        function = self.visit(node.func)
        args = [self.visit(arg) for arg in node.args]
        keywords = {keyword.arg or "": self.visit(keyword.value) for keyword in node.keywords}
        if function.path == "builtins.setattr" and len(node.args) == 3:
            name = node.args[1]
            self.summaries.widen(name.value if isinstance(name, ast.Constant) else _ANY_ATTRIBUTE, args[2])
        elif function.path == "builtins.vars" and args:
            self.summaries.widen(_ANY_ATTRIBUTE, ANYTHING)
        if function.path:
            value = results.call(function.path, args, keywords)
            return v.join(value, ANYTHING) if function.may(v.UNKNOWN) else value
        self._pass(last_name(node.func), [*enumerate(args), *keywords.items()])
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            self.share(argument)
        if function.must(v.METRIC):
            return Value(v.FLOAT_TENSOR)
        if function.must(v.OTHER) and function.item:
            return function.item
        if isinstance(node.func, ast.Attribute):
            owner = self.values[node.func.value]
            if node.func.attr == "append" and args:
                self._add_item(node.func.value, owner, args[0])
            if node.func.attr in _FILLING_METHODS:
                self.share(node.func.value)
            if node.func.attr == "add_weight":
                return Value(v.SOME_TENSOR)
            return results.method(owner, node.func.attr)
        return ANYTHING if function.kinds else NOTHING

    def _pass(self, function: str, arguments: list[tuple[int | str, Value]]) -> None:
        """Note what a function of this name is given, for its parameters."""
        for key, value in arguments:
            if (told := v.telling(value)).kinds:
                self.summaries.widen((function, "argument", key), told)

    def on_BinOp(self, node: ast.BinOp) -> Value:
        left, right = self.visit(node.left), self.visit(node.right)
        if isinstance(node.op, ast.Mult) and repeats(node.left) and not right.may(v.TENSOR | v.ARRAY):
            return left
        return v.arithmetic(left, right, isinstance(node.op, ast.Div))

    def on_UnaryOp(self, node: ast.UnaryOp) -> Value:
        operand = self.visit(node.operand)
        return Value(v.INT) if isinstance(node.op, ast.Not) else Value(operand.kinds)

    def on_BoolOp(self, node: ast.BoolOp) -> Value:
        return v.join_all([self.visit(value) for value in node.values])

    def on_IfExp(self, node: ast.IfExp) -> Value:
        self.visit(node.test)
        return v.join(self.visit(node.body), self.visit(node.orelse))

    def on_Compare(self, node: ast.Compare) -> Value:
        operands = [self.visit(operand) for operand in (node.left, *node.comparators)]
        if isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn):
            return Value(v.INT)
        if any(operand.must(v.TENSOR) for operand in operands):
            return Value(v.SOME_TENSOR)
        return Value(v.INT | v.join_all(operands).kinds & (v.TENSOR | v.ARRAY | v.UNKNOWN))

    def on_Subscript(self, node: ast.Subscript) -> Value:
        owner = self.visit(node.value)
        self.visit(node.slice)
        if isinstance(node.slice, ast.Slice):
            return owner._replace(path="")
        if isinstance(node.slice, ast.Tuple) and owner.must(v.ARRAY):
            return owner
        found = v.element(owner)
        if isinstance(node.ctx, ast.Store) and owner.may(v.LIST | v.MAPPING):
            # Only the target of `+=` is both stored and walked.
            found = v.join(found, self.summaries.get(unseen_items(node)))
        if isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str) and found == ANYTHING:
            return hints.from_name(node.slice.value)
        return found

    def on_Starred(self, node: ast.Starred) -> Value:
        return v.element(self.visit(node.value))

    def on_NamedExpr(self, node: ast.NamedExpr) -> Value:
        value = self.visit(node.value)
        self.bind(node.target.id, v.join(value, self.scope.current.get(node.target.id, NOTHING)))
        return value

    def _display(self, kinds: int, members: list[ast.expr]) -> Value:
        # An empty container is there to be filled, perhaps by code that is out of sight.
        return v.holding(kinds, v.join_all([self.visit(m) for m in members]) if members else ANYTHING)

    def on_List(self, node: ast.List) -> Value:
        return self._display(v.LIST, node.elts)

    def on_Tuple(self, node: ast.Tuple) -> Value:
        return self._display(v.TUPLE, node.elts)

    def on_Set(self, node: ast.Set) -> Value:
        return self._display(v.MAPPING, node.elts)

    def on_Dict(self, node: ast.Dict) -> Value:
        for key in filter(None, node.keys):
            self.visit(key)
        return self._display(v.MAPPING, node.values)

    def loop_target(self, target: ast.expr, source: ast.expr) -> None:
        """Bind the target of a `for` to the items of an iterable that has been walked."""
        match target, source:
            case ast.Tuple(elts=members), ast.Call(func=ast.Name(id="zip"), args=args) if len(args) == len(
                members
            ):
                for member, arg in zip(members, args, strict=True):
                    self.loop_target(member, arg)
            case ast.Tuple(elts=[count, member]), ast.Call(func=ast.Name(id="enumerate"), args=[arg, *_]):
                self.assign(count, Value(v.INT))
                self.loop_target(member, arg)
            case _:
                iterable = self.values[source]
                self.assign(target, ANYTHING if iterable.may(v.MAPPING) else v.element(iterable))

    def on_ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
        outer = self.scope
        self.visit(node.generators[0].iter)
        self.scope = Scope(node, outer)
        for generator in node.generators:
            if generator is not node.generators[0]:
                self.visit(generator.iter)
            self.loop_target(generator.target, generator.iter)
            for condition in generator.ifs:
                self.visit(condition)
        if isinstance(node, ast.DictComp):
            self.visit(node.key)
        item = self.visit(node.value if isinstance(node, ast.DictComp) else node.elt)
        self.scope = outer
        return v.holding(v.MAPPING if isinstance(node, ast.DictComp | ast.SetComp) else v.LIST, item)

    on_SetComp = on_GeneratorExp = on_DictComp = on_ListComp
