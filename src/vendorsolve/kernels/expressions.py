"""Evaluates the integer expressions of C++ that size the kernels' arrays."""

import operator
import re
from collections.abc import Callable
from functools import cache
from typing import Protocol, TypeAlias


class Names(Protocol):
    def value(self, name: str) -> int: ...

    def size_of(self, type_name: str) -> int: ...


Expression: TypeAlias = Callable[[Names], int]

_TOKEN = re.compile(r"sizeof\(\w+\)|\w+(?:<int>)?|[<>=!]=|&&|\|\||<<|>>|\S")
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {"larger": max, "smaller": min, "ceil_div": lambda a, b: -(-a // b)}
# From the loosest binding to the tightest. Nothing that is divided is negative.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"<<": operator.lshift, ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.floordiv, "%": operator.mod},
)


def _applied(function: Callable[..., int], *operands: Expression) -> Expression:
    return lambda names: int(function(*(operand(names) for operand in operands)))


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, ["", *reversed(_TOKEN.findall(text))]

    def expect(self, token: str) -> None:
        if self.tokens.pop() != token:
            raise SyntaxError(f"{self.text!r} is more than kernels/expressions.py can evaluate")

    def ending_in(self, token: str) -> Expression:
        expression = self.binary(0)
        if self.tokens[-1] == "?":
            self.expect("?")
            condition, first, second = expression, self.ending_in(":"), self.ending_in(token)
            return lambda names: first(names) if condition(names) else second(names)
        self.expect(token)
        return expression

    def binary(self, level: int) -> Expression:
        if level == len(_LEVELS):
            return self.unary()
        left = self.binary(level + 1)
        while self.tokens[-1] in _LEVELS[level]:
            left = _applied(_LEVELS[level][self.tokens.pop()], left, self.binary(level + 1))
        return left

    def unary(self) -> Expression:
        token = self.tokens.pop().removesuffix("<int>")
        if token == "(":
            return self.ending_in(")")
        if token in ("-", "!"):
            return _applied(operator.neg if token == "-" else operator.not_, self.unary())
        if token in _FUNCTIONS:
            self.expect("(")
            return _applied(_FUNCTIONS[token], self.ending_in(","), self.ending_in(")"))
        if token.startswith("sizeof("):
            return lambda names: names.size_of(token[len("sizeof(") : -1])
        return (lambda _: int(token)) if token.isdigit() else lambda names: names.value(token)


@cache
def parsed(text: str) -> Expression:
    return _Parser(text).ending_in("")
