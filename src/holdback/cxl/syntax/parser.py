"""Parsing whole programs and lone expressions."""

from holdback.cxl.syntax import tree
from holdback.cxl.syntax.expressions import ExpressionParser
from holdback.cxl.syntax.source import SYNTAX, Source, quoted
from holdback.cxl.syntax.tree import Node

MAX_SOURCE_BYTES = 64 * 1024
MAX_BLOCK_DEPTH = 32
WRITABLE = ("pipeline", "source", "record")

_LEVELS = ("debug", "info", "warn", "error")
_VALUE_STARTS = {"literal", "name", "it", "now", "null", "true", "false", "$", "(", "[", "{", "if", "match", "not", "-"}


def parse_script(source: Source, most_bytes: int = MAX_SOURCE_BYTES) -> tree.Script:
    _check_size(source, most_bytes)
    with tree.deep_stack():
        return _ScriptParser(source).script()


def parse_expression(source: Source) -> Node:
    _check_size(source, MAX_SOURCE_BYTES)
    parser = ExpressionParser(source)
    parser.skip_breaks()
    with tree.deep_stack():
        node = parser.expression()
    if not parser.accept_past_breaks("end"):
        raise parser.unexpected("the end of the expression", "only one expression may stand here")
    return node


def _check_size(source: Source, most_bytes: int) -> None:
    if len(source.text.encode(errors="replace")) > most_bytes:
        message = f"this CXL is longer than {most_bytes // 1024} KiB"
        raise source.refusal(0, SYNTAX, message, "split it over several nodes, or move parts of it into a module")


class _ScriptParser(ExpressionParser):
    def script(self) -> tree.Script:
        uses = []
        while self.accept_past_breaks("use"):
            uses.append(self._use())
        return tree.Script(tuple(uses), self._statements("end", 0))

    def _use(self) -> tree.Use:
        at, parts = self.peek().at, [self.name()]
        while self.accept("."):
            parts.append(self.name(or_keyword=True))
        return tree.Use(at, ".".join(parts), self.name() if self.accept("as") else parts[-1])

    def _statements(self, close: str, depth: int) -> tuple[Node, ...]:
        statements = []
        while not self.accept_past_breaks(close):
            self.skip_breaks()
            if self.peek().kind == "end":
                raise self.unexpected("`}`", "close the `emit each` block")
            statements.append(self._statement(depth))
        return tuple(statements)

    def _statement(self, depth: int) -> Node:
        token = self.advance()
        at = token.at
        match token.kind:
            case "let":
                return tree.Let(at, self.name(), self._assigned())
            case "fn":
                return tree.Function(at, self.name(), self.listed(self.name), self._assigned())
            case "emit" if self.peek().text == "each":
                return self._emit_each(at, depth + 1)
            case "emit":
                return tree.Emit(at, self._target(), self._assigned())
            case "filter":
                return tree.Filter(at, self.expression())
            case "distinct":
                return tree.Distinct(at, tree.Name(self.peek().at, (self.name(),)) if self.accept("by") else None)
            case "trace":
                return self._trace(at)
            case "use":
                raise self.refusal(at, "`use` comes too late", "move it above all other statements")
        self.position -= 1
        return tree.Evaluate(at, self.expression())

    def _assigned(self) -> Node:
        self.expect("=")
        return self.expression()

    def _target(self) -> str | tree.Dollar:
        at = self.peek().at
        if not self.accept("$"):
            if self.peek(1).kind == ".":
                message = "the name of an emitted column cannot hold a `.`"
                raise self.refusal(self.peek(1).at, message, "rename it in the Sink, or emit a map: `emit a = {b: …}`")
            return self.name()
        variable = self.variable(at)
        if variable.namespace not in WRITABLE:
            message = f"{quoted(f'${variable.namespace}.{variable.name}')} cannot be written"
            raise self.refusal(at, message, "only `$pipeline`, `$source` and `$record` variables can")
        return variable

    def _emit_each(self, at: int, depth: int) -> Node:
        if depth > MAX_BLOCK_DEPTH:
            message = f"`emit each` is nested more than {MAX_BLOCK_DEPTH} deep"
            raise self.refusal(at, message, "split it over several transforms")
        self.advance()
        if self.peek().kind == "=":
            raise self.refusal(at, "`each` cannot be emitted as a column", "choose another name")
        name = "it" if self.accept("it") else self.name()
        self.expect("in")
        source = self.expression()
        outer = self.peek().text == "outer" and self.accept("name")
        self.expect("{")
        return tree.EmitEach(at, name, source, outer, self._statements("}", depth))

    def _trace(self, at: int) -> Node:
        # A level is an ordinary name, so `trace error` alone logs the column `error`.
        has_level = self.peek().text in _LEVELS and self.peek(1).kind in _VALUE_STARTS
        level = self.advance().text if has_level else "trace"
        guard = self.expression() if self.accept("if") else None
        if self.peek().kind == "then":
            raise self.unexpected("the message", "`trace if` takes no `then`: remove it")
        return tree.Trace(at, level, guard, self.expression())
