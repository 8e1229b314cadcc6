"""Rewrites the project's code as it is compiled, so that it reports to the recorder.

Every node keeps its position, so tracebacks read as they do without us.
"""

import ast
import builtins
import os
from collections.abc import Callable, Collection
from importlib.machinery import SourceFileLoader
from typing import Any, TypeVar

VALUE, MADE, RAN, IS_HOT = (f"_minrepro_{name}" for name in ("value", "made", "ran", "is_hot"))
NodeT = TypeVar("NodeT", bound=ast.AST)
NewSite = Callable[[str, str, ast.AST], int]

_WATCHED = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.IfExp),
    *(ast.ListComp, ast.DictComp, ast.JoinedStr),
)
_MAKERS = (ast.Call, ast.Lambda)
_LEFT_ALONE = {"annotation", "returns", "pattern", "type_params", "format_spec"}


def instrument_on_compile(paths: Collection[str], new_site: NewSite) -> None:
    real_compile, real_get_code = builtins.compile, SourceFileLoader.get_code

    def compile_instrumented(source: Any, filename: Any, mode: str, flags: int = 0, *args: Any, **kwargs: Any) -> Any:
        path = os.path.abspath(filename) if isinstance(filename, str) else ""
        if path in paths and mode == "exec" and not flags & ast.PyCF_ONLY_AST and isinstance(source, str | bytes):
            source, plain = (real_compile(source, filename, mode, ast.PyCF_ONLY_AST) for _ in range(2))
            _Instrumenter(path, new_site, plain).visit(source)
        if len(args) < 1:
            kwargs.setdefault("dont_inherit", True)
        return real_compile(source, filename, mode, flags, *args, **kwargs)

    def get_code(loader: SourceFileLoader, fullname: str) -> Any:
        if os.path.abspath(loader.path) in paths:  # never from stored bytecode
            return compile_instrumented(loader.get_data(loader.path), loader.path, "exec")
        return real_get_code(loader, fullname)

    builtins.compile = compile_instrumented
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


class _Instrumenter:
    def __init__(self, path: str, new_site: NewSite, plain: ast.AST) -> None:
        self.path, self.new_site = path, new_site
        functions = (node for node in ast.walk(plain) if isinstance(node, ast.FunctionDef))
        self.plain_bodies = {(node.lineno, node.col_offset): node.body for node in functions}

    def visit(self, node: ast.AST) -> Any:
        for name, old in ast.iter_fields(node):
            if name in _LEFT_ALONE:
                continue
            if isinstance(old, list) and old and isinstance(old[0], ast.stmt):
                setattr(node, name, self.block(node, old))
            elif isinstance(old, list):
                old[:] = [self.visit(item) if isinstance(item, ast.AST) else item for item in old]
            elif isinstance(old, ast.AST):
                setattr(node, name, self.visit(old))
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple):
            node.value = self.call(VALUE, "value", node.value, node.value)
        if isinstance(node, _MAKERS):
            return self.call(MADE, "value", node, node)
        if isinstance(node, _WATCHED) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return self.call(VALUE, "value", node, node)
        return node

    def block(self, owner: ast.AST, body: list[ast.stmt]) -> list[ast.stmt]:
        first = next((index for index, node in enumerate(body) if not _must_come_first(node)), len(body))
        block: list[ast.stmt] = []
        if isinstance(owner, ast.FunctionDef | ast.AsyncFunctionDef):
            arguments = owner.args
            every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg]
            block += [self.report_name(VALUE, "value", argument, argument.arg) for argument in every if argument]
        for node in body[first:]:
            block += [_at(node, ast.Expr(self.call(RAN, "statement", node))), self.visit(node)]
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                block.append(self.report_name(MADE, "definition", node, node.name))
        if isinstance(owner, ast.FunctionDef) and block:
            block = self.unwatched_when_hot(owner, block, self.plain_bodies[owner.lineno, owner.col_offset][first:])
        return body[:first] + block

    def unwatched_when_hot(
        self, function: ast.FunctionDef, watched: list[ast.stmt], plain: list[ast.stmt]
    ) -> list[ast.stmt]:
        """A data loader's inner loops would otherwise run tens of times slower."""
        declares = any(
            isinstance(node, ast.Global | ast.Nonlocal) for statement in plain for node in ast.walk(statement)
        )
        if declares or not plain:  # Python refuses a second declaration after a use
            return watched
        return [_at(function, ast.If(self.call(IS_HOT, "function", function), plain, watched))]

    def report_name(self, function: str, kind: str, node: ast.AST, name: str) -> ast.stmt:
        return _at(node, ast.Expr(self.call(function, kind, node, _at(node, ast.Name(name, ast.Load())))))

    def call(self, function: str, kind: str, node: ast.AST, *arguments: ast.expr) -> ast.expr:
        site = _at(node, ast.Constant(self.new_site(self.path, kind, node)))
        return _at(node, ast.Call(_at(node, ast.Name(function, ast.Load())), [site, *arguments], []))


def _at(old: ast.AST, new: NodeT) -> NodeT:
    return ast.copy_location(new, old)


def _must_come_first(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")
