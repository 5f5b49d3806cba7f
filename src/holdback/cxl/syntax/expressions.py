"""A Pratt parser for expressions."""

import re
from collections.abc import Callable

from holdback.cxl.syntax import tree
from holdback.cxl.syntax.lexer import KEYWORDS, Token, tokenize
from holdback.cxl.syntax.source import SYNTAX, Source, quoted
from holdback.cxl.syntax.tree import Node
from holdback.errors import Refused

MAX_DEPTH = 256
AGGREGATES = frozenset({"count", "sum", "avg", "min", "max", "collect", "any", "weighted_avg"})
ROW_PICKERS = frozenset({"first", "last", "lag", "lead"})  # window functions that are followed by `.column`
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
MAP_KEY = r"(?s)^(?:$|[^\\]|\\[@\\]|\\#text$)"  # a leading backslash may only escape what writers treat specially
MAP_KEY_RULE = r"a key may begin with a backslash only as \@name, \#text or \\name"

_DEFAULT, _OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _NEGATE = range(1, 9)
_BINDING = {"??": _DEFAULT, "or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "%": _PRODUCT}
_BINDING |= dict.fromkeys(COMPARISONS, _COMPARE)
WORDS = {"null": None, "true": True, "false": False}
_HINTS = {
    "break": "a line break ends an expression: join the lines, or name a part of it with `let`",
    "=": "compare with `==`; set a column with `emit name = value`",
    "in": "there is no `in` operator: write `[a, b].any(it => it == x)`",
    "??": "put the `??` and its operands in parentheses",
    "=>": "a closure is written `it => …`, and only as the argument of a method",
}


class ExpressionParser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens = [token for token in tokenize(source) if token.kind != "comment"]
        self.position = 0
        self.depth = 0

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def advance(self) -> Token:
        self.position += 1
        return self.peek(-1)

    def accept(self, kind: str) -> bool:
        found = self.peek().kind == kind
        self.position += found
        return found

    def expect(self, kind: str, remedy: str = "") -> Token:
        if self.peek().kind != kind:
            raise self.unexpected(f"`{kind}`", remedy or f"add the missing `{kind}`")
        return self.advance()

    def skip_breaks(self) -> None:
        while self.accept("break"):
            pass

    def accept_past_breaks(self, kind: str) -> bool:
        start = self.position
        self.skip_breaks()
        if self.accept(kind):
            return True
        self.position = start
        return False

    def name(self, *, or_keyword: bool = False) -> str:
        token = self.peek()
        if token.kind == "name" or (or_keyword and token.kind in KEYWORDS):
            return self.advance().text
        if token.kind in KEYWORDS:
            raise self.refusal(token.at, f"`{token.text}` is a keyword, so it cannot be a name", "choose another name")
        raise self.unexpected("a name", "a name starts with a letter or `_`, and is never quoted")

    def refusal(self, at: int, message: str, remedy: str) -> Refused:
        return self.source.refusal(at, SYNTAX, message, remedy)

    def unexpected(self, wanted: str, remedy: str) -> Refused:
        token = self.peek()
        found = {"break": "the end of the line", "end": "the end of the text"}.get(token.kind) or quoted(token.text)
        if token.kind != "break" or self.peek(1).kind != "end":
            remedy = _HINTS.get(token.kind, remedy)
        return self.refusal(token.at, f"expected {wanted}, found {found}", remedy)

    def listed[T](self, item: Callable[[], T]) -> tuple[T, ...]:
        """Items between parentheses, on one line."""
        self.expect("(")
        if self.accept(")"):
            return ()
        items = [item()]
        while self.accept(","):
            items.append(item())
        self.expect(")")
        return tuple(items)

    def expression(self, loosest: int = _DEFAULT) -> Node:
        if self.depth > MAX_DEPTH:
            message = f"this expression is nested more than {MAX_DEPTH} deep"
            raise self.refusal(self.peek().at, message, "name its parts with `let`")
        self.depth += 1
        left = self._operand()
        if self.peek().text == "is" and self.peek(1).text.lower() in ("null", "not", "none"):
            raise self.refusal(self.peek().at, "there is no `is` operator", "write `x.is_null()` or `not x.is_null()`")
        while (binding := _BINDING.get(self.peek().kind, 0)) >= loosest:
            operator = self.advance()
            right = self.expression(binding if binding == _DEFAULT else binding + 1)
            left = tree.Binary(operator.at, operator.kind, left, right)
            if binding == _COMPARE and self.peek().kind in COMPARISONS:
                raise self.refusal(self.peek().at, "comparisons cannot be chained", "write `a < b and b < c`")
        self.depth -= 1
        return left

    def _operand(self) -> Node:
        token = self.peek()
        if self.accept("not"):
            return tree.Unary(token.at, "not", self.expression(_NOT))
        if self.accept("-"):
            return tree.Unary(token.at, "-", self.expression(_NEGATE))
        node = self._atom()
        while True:
            token = self.peek()
            if self.accept("["):
                node = tree.Index(token.at, node, self.expression())
                self.expect("]")
            elif self.accept("."):
                at, name = self.peek().at, self.name(or_keyword=True)
                called = self.peek().kind == "("
                node = tree.Call(at, node, name, self.listed(self._argument)) if called else tree.Member(at, node, name)
            else:
                return node

    def _argument(self) -> Node:
        if (self.peek().kind, self.peek(1).kind) != ("it", "=>"):
            return self.expression()
        at = self.advance().at
        self.advance()
        return tree.Closure(at, self.expression())

    def _atom(self) -> Node:
        token = self.advance()
        match token.kind:
            case "literal":
                return tree.Literal(token.at, token.value)
            case "null" | "true" | "false":
                return tree.Literal(token.at, WORDS[token.kind])
            case "name" | "it":
                return self._named(token)
            case "now":
                return tree.Dollar(token.at, "now", "")
            case "$":
                return self._dollar(token.at)
            case "(":
                inner = self.expression()
                self.expect(")")
                return inner
            case "if":
                return self._if(token.at)
            case "match":
                return self._match(token.at)
            case "[":
                return self._array(token.at)
            case "{":
                return self._map(token.at)
        self.position -= 1
        if token.kind in _BINDING or token.kind == ".":
            raise self.unexpected("a value", "an operator or a `.` needs a value before it, on the same line")
        raise self.unexpected("a value", "write a column, a literal or another expression here")

    def _named(self, token: Token) -> Node:
        if self.peek().kind == "(" and token.text in AGGREGATES:
            return tree.AggregateFunction(token.at, token.text, self._function_arguments())
        if self.peek().kind == "(" and self.peek().at == token.at + len(token.text):
            name = token.text[:60]
            remedy = (
                f"a method is `x.{name}()`; a function is `module.{name}(x)`, or `{name}.call(x)` in its own module"
            )
            raise self.refusal(token.at, f"{quoted(token.text)} cannot be called: CXL has no free functions", remedy)
        return tree.Name(token.at, (token.text, *self._fields()))

    def _function_arguments(self) -> tuple[Node, ...]:
        if (self.peek(1).kind, self.peek(2).kind) == ("*", ")"):
            self.position += 3
            return ()
        return self.listed(self.expression)

    def _fields(self, most: int = -1) -> list[str]:
        """The `.name`s that follow, up to the first that is called."""
        names: list[str] = []
        while len(names) != most and self.peek().kind == "." and self.peek(2).kind != "(":
            if len(names) == MAX_DEPTH:
                raise self.refusal(self.peek().at, f"this path has more than {MAX_DEPTH} steps", "shorten it")
            self.advance()
            names.append(self.name(or_keyword=True))
        return names

    def variable(self, at: int) -> tree.Dollar:
        namespace = self.name()
        self.expect(".", "a variable has two parts, as in `$vars.limit`")
        return tree.Dollar(at, namespace, self.name(or_keyword=True))

    def _dollar(self, at: int) -> Node:
        variable = self.variable(at)
        if variable.namespace == "doc":
            return tree.Dollar(at, "doc", ".".join([variable.name, *self._fields(1)]))
        if variable.namespace != "window":
            return variable
        arguments = self._function_arguments() if self.peek().kind == "(" else ()
        column = self._fields(1) if variable.name in ROW_PICKERS else []
        return tree.WindowFunction(at, variable.name, arguments, column[0] if column else None)

    def _if(self, at: int) -> Node:
        condition = self.expression(_OR)
        self.expect("then", "write `if condition then value else other`")
        then = self.expression()
        otherwise = self.expression() if self.accept_past_breaks("else") else tree.Literal(at, None)
        return tree.If(at, condition, then, otherwise)

    def _match(self, at: int) -> Node:
        subject = None if self.peek().kind == "{" else self.expression()
        self.expect("{")
        arms = []
        while not self.accept_past_breaks("}"):
            self.skip_breaks()
            start = self.peek().at
            pattern = None if self.accept("_") else self.expression()
            self.expect("=>", "write each arm as `pattern => result`")
            arms.append(tree.Arm(start, pattern, self.expression()))
            self.accept_past_breaks(",")
        return tree.Match(at, subject, tuple(arms))

    def _rest[T](self, first: T, item: Callable[[], T], close: str) -> tuple[T, ...]:
        """The rest of a literal, whose items may stand on lines of their own."""
        items = [first]
        while not self.accept_past_breaks(close):
            self.skip_breaks()
            self.expect(",", f"separate the items with `,` and end them with `{close}`")
            self.skip_breaks()
            if self.peek().kind != close:
                items.append(item())
        return tuple(items)

    def _array(self, at: int) -> Node:
        self.skip_breaks()
        if self.accept("]"):
            return tree.Array(at, ())
        first = self.expression()
        if not self.accept_past_breaks("for"):
            return tree.Array(at, self._rest(first, self.expression, "]"))
        self.skip_breaks()
        at, name = self.peek().at, self.name()
        self.expect("in")
        source, condition = self.expression(), None
        if self.accept_past_breaks("if"):
            self.skip_breaks()
            condition = self.expression()
        self.skip_breaks()
        self.expect("]")
        return tree.Comprehension(at, first, name, source, condition)

    def _map(self, at: int) -> Node:
        self.skip_breaks()
        entries = () if self.accept("}") else self._rest(self._entry(), self._entry, "}")
        seen = set()
        for entry in entries:
            if isinstance(entry.key, str):
                if not re.match(MAP_KEY, entry.key):
                    raise self.refusal(entry.at, f"{quoted(entry.key)} cannot be a map key", MAP_KEY_RULE)
                if (written := entry.key.removeprefix("\\")) in seen:
                    raise self.refusal(entry.at, f"the key {quoted(entry.key)} is repeated", "keep one of them")
                seen.add(written)
        return tree.Map(at, entries)

    def _entry(self) -> tree.Entry:
        token = self.peek()
        key: str | Node
        if self.accept("["):
            key = self.expression()
            self.expect("]")
        elif isinstance(token.value, str):
            self.advance()
            key = token.value
        elif token.kind in KEYWORDS:
            raise self.refusal(
                token.at, f"`{token.text}` is a keyword", f'as a key, write it in quotes: "{token.text}"'
            )
        else:
            key = self.name()
        self.expect(":")
        return tree.Entry(token.at, key, self.expression())
