"""The walk over a file's statements and functions that gives each expression its value."""

import ast
from collections.abc import Callable
from functools import partial

from torchtf.port import coverage, hints, results
from torchtf.port import values as v
from torchtf.port.expressions import Expressions
from torchtf.port.scopes import Bindings, Scope
from torchtf.port.values import ANYTHING, NOTHING, Value

_MAX_WALKS = 8


class Inference(Expressions):
    """The values of a module's expressions. Nothing of the module is imported or run."""

    def __init__(self, tree: ast.Module) -> None:
        super().__init__(tree)
        self._carried: dict[ast.AST, Bindings] = {}
        summaries = self.summaries
        for walk in range(_MAX_WALKS):
            if walk == _MAX_WALKS - 1:
                # What has not settled by now must not pass for known.
                summaries.values = {key: v.join(value, ANYTHING) for key, value in summaries.values.items()}
            summaries.stale, summaries.read = False, set()
            self.scope = Scope(tree, None)
            self._block(tree.body)
            self.unbound = ANYTHING
            if not summaries.stale:
                break

    def meaning(self, name: str, at: ast.AST) -> Value | None:
        """Every value that a name may have where a node is, or None if the file does not bind it."""
        keys = ((scope.node, name) for scope in self.places[at][1].visible)
        return next((self.summaries.values[key] for key in keys if key in self.summaries.values), None)

    def bindings(self) -> list[tuple[object, str]]:
        """Each name that the file binds, with the node of its scope."""
        return [
            key for key in self.summaries.values if isinstance(key, tuple) and isinstance(key[0], ast.AST)
        ]

    def _block(self, body: list[ast.stmt]) -> None:
        for statement in body:
            self.visit(statement)

    def _bind_import(self, name: str, path: str) -> None:
        # `from mylib.compat import tf` hands TensorFlow on under its usual name.
        self.bind(name, results.symbol("tensorflow" if path.endswith(".tf") else path))

    def on_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            package = alias.name.partition(".")[0]
            self._bind_import(alias.asname or package, alias.name if alias.asname else package)

    def on_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            if alias.name != "*":
                self._bind_import(alias.asname or alias.name, f"{module}.{alias.name}")
            elif coverage.home(module) and coverage.is_module(module):
                for name in getattr(coverage.lookup(module).target, "__all__", ()):
                    self._bind_import(name, f"{module}.{name}")

    def on_Global(self, node: ast.Global | ast.Nonlocal) -> None:
        self.scope.shared.update(node.names)

    on_Nonlocal = on_Global

    def on_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        self.share(node.value)
        for target in node.targets:
            match target, node.value:
                case ast.Tuple(elts=names), ast.Tuple(elts=members) if len(names) == len(members) and not any(
                    isinstance(part, ast.Starred) for part in (*names, *members)
                ):
                    for name, member in zip(names, members, strict=True):
                        self.assign(name, self.values[member])
                case _:
                    self.assign(target, value)
            if self.scope.is_class and isinstance(target, ast.Name):
                self.summaries.widen(target.id, value)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.visit(node.annotation)
        value = self.visit(node.value) if node.value else ANYTHING
        promised = hints.from_annotation(node.annotation)
        if value == ANYTHING or self.scope.is_class:
            value = promised
        self.assign(node.target, value)
        if self.scope.is_class and isinstance(node.target, ast.Name):
            self.summaries.widen(node.target.id, value)

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        old, operand = self.visit(node.target), self.visit(node.value)
        value = v.arithmetic(old, operand, isinstance(node.op, ast.Div))
        if old.must(v.LIST) and not operand.may(v.TENSOR):
            value = v.holding(v.LIST, v.join(v.element(old), v.element(operand)))
        self.assign(node.target, value)

    def on_Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def on_Return(self, node: ast.Return) -> None:
        self.summaries.widen(self.scope.node, self.visit(node.value) if node.value else NOTHING)

    def on_Yield(self, node: ast.Yield | ast.YieldFrom) -> None:
        self.children(node)
        self.summaries.widen(self.scope.node, ANYTHING)

    on_YieldFrom = on_Yield

    def _enter(self, function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        """Open the scope of a function, with its parameters bound."""
        args = function.args
        named = [*args.posonlyargs, *args.args, *args.kwonlyargs]
        given = [*[None] * (len(args.posonlyargs + args.args) - len(args.defaults)), *args.defaults]
        defaults = [self.visit(node) if node else NOTHING for node in (*given, *args.kw_defaults)]
        for arg in (*named, args.vararg, args.kwarg):
            if arg and arg.annotation:
                self.visit(arg.annotation)
        mentioned = {} if isinstance(function, ast.Lambda) else hints.from_docstring(function)
        names = [getattr(function, "name", "<lambda>")]
        if names == ["__init__"] and isinstance(self.scope.node, ast.ClassDef):
            names.append(self.scope.node.name)
        self.scope = Scope(function, self.scope)
        first = -1 if named and named[0].arg in ("self", "cls") else 0
        for position, (arg, default) in enumerate(zip(named, defaults, strict=True), first):
            value = hints.from_annotation(arg.annotation)
            keys = [(name, "argument", key) for name in names for key in (position, arg.arg)]
            passed = v.join_all(map(self.summaries.get, keys))
            if value.may(v.UNKNOWN):
                guessed = [hints.from_name(arg.arg), Value(mentioned.get(arg.arg, 0))]
                value = v.join_all([value, passed, *guessed])
            else:
                # TensorFlow code often passes a scalar tensor for a `float`.
                value = v.join(value, Value(passed.kinds & v.TENSOR if value.must(v.NUMBER) else 0))
            self.bind(arg.arg, v.join(value, default._replace(path="")))
        for arg, kinds in ((args.vararg, v.TUPLE), (args.kwarg, v.MAPPING)):
            if arg:
                self.bind(arg.arg, Value(kinds, ANYTHING))

    def on_Lambda(self, node: ast.Lambda) -> Value:
        outer = self.scope
        self._enter(node)
        returned = self.visit(node.body)
        self.scope = outer
        return v.holding(v.OTHER, returned)

    def on_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        decorators = [self.visit(decorator) for decorator in node.decorator_list]
        if node.returns:
            self.visit(node.returns)
        outer = self.scope
        self._enter(node)
        self._block(node.body)
        self.scope = outer
        returned = self.summaries.values.get(node, ANYTHING)
        if returned.may(v.UNKNOWN) and node.returns:
            returned = hints.from_annotation(node.returns)
        plain = isinstance(node, ast.FunctionDef) and all(d.path.endswith(".function") for d in decorators)
        self.bind(node.name, v.holding(v.OTHER, returned) if plain else ANYTHING)

    on_AsyncFunctionDef = on_FunctionDef

    def on_ClassDef(self, node: ast.ClassDef) -> None:
        bases = [self.visit(base) for base in node.bases]
        for other in (*node.decorator_list, *node.keywords):
            self.visit(other)
        outer = self.scope
        self.scope = Scope(node, outer, is_class=True)
        self._block(node.body)
        self.scope = outer
        metric = Value(v.METRIC)
        is_metric = any(
            b.item == metric or (coverage.home(b.path) and coverage.is_metric(b.path)) for b in bases
        )
        self.bind(node.name, Value(v.OTHER, metric if is_metric else ANYTHING))

    def _alternatives(self, bodies: list[list[ast.stmt]]) -> None:
        """Walk blocks of which one runs."""
        branches = [(self.scope.branch(partial(self._block, body)), body) for body in bodies]
        self.scope.merge(
            [
                bound
                for bound, body in branches
                if not body or not isinstance(body[-1], ast.Return | ast.Raise)
            ]
        )

    def on_If(self, node: ast.If) -> None:
        # A chain of `elif` is nested in the tree, but not to its reader.
        bodies, rest = [], [node]
        while len(rest) == 1 and isinstance(link := rest[0], ast.If):
            self.visit(link.test)
            bodies.append(link.body)
            rest = link.orelse  # type: ignore[assignment]
        self._alternatives([*bodies, rest])  # type: ignore[list-item]

    def on_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        for case in node.cases:
            self.visit(case.pattern)
            if case.guard:
                self.visit(case.guard)
        self._alternatives([[], *(case.body for case in node.cases)])

    def on_MatchAs(self, node: ast.MatchAs | ast.MatchStar | ast.ExceptHandler) -> None:
        if node.name:
            self.bind(node.name, ANYTHING)
        self.children(node)

    on_MatchStar = on_ExceptHandler = on_MatchAs

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, head: Callable[[], object]) -> None:
        """Walk a loop, whose body starts with whatever the last walk saw it bind."""

        def turn() -> None:
            head()
            self._block(node.body)

        carried = self._carried.get(node, {})
        self.scope.merge([carried, {}])
        self._carried[node] = bound = self.scope.partly(turn)
        self.summaries.stale |= bound != carried
        self.scope.merge([bound, {}])
        self._alternatives([node.orelse, []])

    def on_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.visit(node.iter)
        self._loop(node, partial(self.loop_target, node.target, node.iter))

    on_AsyncFor = on_For

    def on_While(self, node: ast.While) -> None:
        self._loop(node, partial(self.visit, node.test))

    def on_Try(self, node: ast.Try) -> None:
        self.scope.merge([self.scope.partly(partial(self._block, node.body)), {}])
        self._alternatives([node.orelse, *([handler] for handler in node.handlers)])  # type: ignore[list-item]
        self._block(node.finalbody)

    def on_withitem(self, node: ast.withitem) -> None:
        self.visit(node.context_expr)
        if node.optional_vars:
            self.assign(node.optional_vars, ANYTHING)
