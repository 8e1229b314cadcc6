"""Constraints such as `fsdp * tp == 8`. They are parsed and interpreted here; nothing in them is ever run."""

import ast
import difflib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from minrepro.errors import UsageError
from minrepro.fuzzing.values import Value, typed
from minrepro.launch.arguments import plain_name

LONGEST_CONSTRAINT = 2000  # characters; far more would overflow the parser's stack
LARGEST_EXPONENT = 64  # so that no constraint takes long to compute

_CONSTANTS = {"true": True, "false": False, "present": True, "absent": None}
_OPERATORS: dict[type[ast.AST], Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}

Term = Callable[[Mapping[str, Value]], Any]


def identifier(name: str) -> str:
    """What a constraint calls a setting: `--tp-size` is `tp_size`."""
    return plain_name(name.rpartition(":")[2])


class Constraint:
    """`names` are those of the settings that it uses."""

    def __init__(self, text: str, known: Sequence[str]) -> None:
        self.text = text
        self.names: list[str] = []
        self._known = known
        try:
            if len(text) > LONGEST_CONSTRAINT:
                raise SyntaxError(f"it is longer than {LONGEST_CONSTRAINT} characters")
            self._term = self._compiled(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            reason = getattr(error, "msg", "it is nested too deeply")
            raise UsageError(
                f"The constraint {text[:80]!r} can't be read: {reason}. Write one like a * b == 8."
            ) from None
        if not self.names:
            raise UsageError(f"The constraint {text!r} names no setting that is varied.")

    def holds(self, values: Mapping[str, Value]) -> bool:
        """Not where it can't be computed, as when it divides by zero or adds to a setting that is absent."""
        try:
            return bool(self._term(values))
        except (ArithmeticError, TypeError):
            return False

    def _compiled(self, node: ast.expr) -> Term:
        if isinstance(node, ast.Constant):
            return lambda values: node.value
        if isinstance(node, ast.Name | ast.Attribute):
            return self._variable(ast.unparse(node))
        if isinstance(node, ast.Tuple | ast.List | ast.Set):
            items = [self._compiled(item) for item in node.elts]
            return lambda values: [item(values) for item in items]
        if isinstance(node, ast.BoolOp):
            parts, combine = [self._compiled(part) for part in node.values], all if type(node.op) is ast.And else any
            return lambda values: combine(part(values) for part in parts)
        if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATORS:
            operand = self._compiled(node.operand)
            return lambda values: _OPERATORS[type(node.op)](operand(values))
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            left, right = self._compiled(node.left), self._compiled(node.right)
            return lambda values: _arithmetic(node.op, left(values), right(values))
        if isinstance(node, ast.Compare) and all(type(test) in _OPERATORS for test in node.ops):
            sides = [self._compiled(side) for side in (node.left, *node.comparators)]
            tests = list(zip((_OPERATORS[type(test)] for test in node.ops), sides, sides[1:], strict=False))
            return lambda values: all(test(one(values), other(values)) for test, one, other in tests)
        raise UsageError(
            f"The constraint {self.text!r} can't use `{ast.unparse(node)}`. "
            "It may hold names of settings, numbers, strings, arithmetic, comparisons, in, and, or and not."
        )

    def _variable(self, word: str) -> Term:
        exact = [name for name in self._known if identifier(name) == word]
        meant = exact or [name for name in self._known if identifier(name).endswith(f".{word}")]
        if len(meant) == 1:
            self.names += [name for name in meant if name not in self.names]
            return lambda values: typed(values[meant[0]])
        if meant:
            raise UsageError(
                f"In the constraint {self.text!r}, {word} could be {' or '.join(meant)}. Write it in full."
            )
        if word in _CONSTANTS:
            return lambda values: _CONSTANTS[word]
        close = difflib.get_close_matches(word, [identifier(name) for name in self._known], n=1)
        cure = f"Did you mean {close[0]}?" if close else "Vary it too, or put it in quotes if it is a value."
        raise UsageError(f"The constraint {self.text!r} uses {word}, which is not varied. {cure}")


def _arithmetic(operation: ast.operator, left: object, right: object) -> object:
    if not isinstance(left, int | float) or not isinstance(right, int | float):
        raise TypeError
    if isinstance(operation, ast.Pow) and (abs(right) > LARGEST_EXPONENT or abs(left) > 2**LARGEST_EXPONENT):
        raise OverflowError
    return _OPERATORS[type(operation)](left, right)
