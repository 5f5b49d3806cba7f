"""Laying a program out in one way: a statement a line, even spacing, comments and blank lines kept."""

import re

from holdback.cxl.syntax import tree
from holdback.cxl.syntax.expressions import AGGREGATES
from holdback.cxl.syntax.lexer import Token, tokenize
from holdback.cxl.syntax.parser import parse_script
from holdback.cxl.syntax.source import Source

_INDENT = "  "
_OPENERS = ("(", "[", "{")
_CLOSERS = (")", "]", "}")


def lay_out(source: Source) -> str:
    layout = _Layout(parse_script(source))
    for token in tokenize(source):
        layout.add(token)
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(layout.lines)).strip("\n")
    return text and text + "\n"


class _Layout:
    def __init__(self, script: tree.Script) -> None:
        nodes = list(tree.walk(*script.statements))
        blocks = [node.body for node in nodes if isinstance(node, tree.EmitEach)]
        self.statements = {statement.at for block in [script.statements, *blocks] for statement in block}
        self.indexes = {node.at for node in nodes if isinstance(node, tree.Index)}
        self.signs = {node.at for node in nodes if isinstance(node, tree.Unary) and node.operator == "-"}
        self.maps = {node.at for node in nodes if isinstance(node, tree.Map)}
        self.lines = [""]
        self.open: list[tuple[Token, int]] = []  # each open bracket, and the indent of its line
        self.blocks: set[int] = set()  # the open brackets that hold statements
        self.indent = 0
        self.previous = Token("break", "", 0)
        self.callable = False  # whether a parenthesis after the previous token starts its arguments

    def add(self, token: Token) -> None:
        if token.kind in ("break", "end"):
            self.lines.append("")
            return
        indent = self.open[-1][1] + 1 if self.open else 0
        opener = None
        if token.kind in _CLOSERS:
            opener, indent = self.open.pop()
        elif token.at in self.statements and self.open:
            self.blocks.add(self.open[-1][0].at)
        starts = token.at in self.statements or (token.kind == "use" and self.previous.kind != ".")
        if self.lines[-1] and (starts or (opener and opener.at in self.blocks)):
            self.lines.append("")
        if not self.lines[-1]:
            self.indent = indent + (token.kind == "else")
            self.lines[-1] = _INDENT * self.indent
        elif token.kind == "comment":
            self.lines[-1] += "  "
        elif self._spaced(token, opener):
            self.lines[-1] += " "
        self.lines[-1] += token.text.rstrip()
        if token.kind in _OPENERS:
            self.open.append((token, self.indent))
        self.callable = self.previous.kind in (".", "fn") or token.text in AGGREGATES
        self.previous = token

    def _spaced(self, token: Token, opener: Token | None) -> bool:
        previous = self.previous
        if previous.kind in ("(", "[", ".", "$") or previous.at in self.signs or previous.at in self.maps:
            return False
        if token.kind == "(":
            return not self.callable
        if token.kind == "}":
            return opener is not None and opener.at not in self.maps
        return token.kind not in (")", "]", ",", ".", ":") and token.at not in self.indexes
