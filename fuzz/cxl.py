"""Fuzzes CXL: python -m fuzz.cxl SECONDS [SEED].

Programs come from the grammar and from the table of methods. One must be refused, or else give each row the same
result alone as in a batch. The run goes on after a fault, and prints the first program of each kind.
"""

import random
import re
import sys
import traceback
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from math import nan

from polars.exceptions import PanicException

from fuzz.mutation import explore, seed_and_rounds
from holdback.cxl import compile_expression, compile_program
from holdback.cxl.builtins.table import builtins
from holdback.cxl.syntax.layout import lay_out
from holdback.cxl.syntax.source import Source
from holdback.errors import Refused
from tests.cxl.harness import COLUMNS, run, scope, total

ROWS = [
    dict(zip(COLUMNS, row, strict=False))
    for row in [
        (
            3,
            2.5,
            Decimal("7.25"),
            "a,%d",
            True,
            date(2031, 1, 31),
            datetime(2031, 2, 3, 4),
            [1, "a", None],
            {"k": 1},
            2,
        ),
        (),
        (0, nan, Decimal("0.00"), "", False, date.min, datetime.min, [], {}, [[1.5], {"k": date.max}]),
        (-(2**63), -1e300, Decimal("9" * 20 + ".99"), "(é", True, date.max, datetime.max, [[2]], {"k": {}}, "7"),
    ]
]
ATOMS = {
    "int": ["qty", "0", "1", "2", "-1", "9223372036854775807"],
    "float": ["rate", "0.0", "0.5", "$pipeline.total", "1" + "0" * 30 + ".0"],
    "decimal": ["price", '"1.5".to_decimal()', "qty.to_decimal()"],
    "string": ["name", '""', '"k"', '"k.j[0]"', '"("', '"12"', '"2031-02-03"', '"%Y-%m-%d"', '"%s%.3f"', '"%-j %y%"'],
    "bool": ["ok", "true", "false"],
    "moment": ["day", "at", "#2031-02-03#"],
    "array": ["tags", "[]", "[1, 2.5]"],
    "map": ["meta", "{}", "{k: [1]}"],
    "any": ["thing", "null", "meta.k", "tags[0]", "$doc.a.b"],
}
NUMBERS = ["int", "float", "decimal"]
KINDS = {"number": NUMBERS, "regex": ["string"], "text": ["string"], "date": ["moment"], "datetime": ["moment"]}
FORMS = {
    "bool": ["(<T> == <T>)", "(<T> < <T>)", "(<bool> and <bool>)", "(<bool> or <bool>)", "(not <any>)"],
    "array": ["[<any>, <any>]", "[<any> for x in <array> if <bool>]", "[[x, <any>] for x in <array>]"],
    "map": ["{k: <any>, [<string>]: <any>}"],
    "string": ["(<string> + <string>)"],
    "any": ["<array>[<int>]", "<map>[<string>]", "(<any>).k", "(<any> + <any>)"],
    **{
        kind: [f"(<T> {symbol} <{other}>)" for symbol in "+-*/%" for other in ("T", "int")] + ["(-<T>)"]
        for kind in NUMBERS
    },
}
CHOICES = ["(if <bool> then <T> else <T>)", "(<T> ?? <T>)", "(match <any> { <any> => <T>, _ => <T> })"]
STATEMENTS = [
    *["emit out = <any>"] * 6, "emit qty = <any>", "let thing = <any>", "let name = <string>", "filter <bool>",
    "trace if <bool> <any>", "distinct by thing", "emit $record.mark = <any>", "emit $pipeline.total = <any>",
    "emit each thing in <array> { <statement> }", "emit each it in <any> outer {\n<statement>\n<statement> }",
    *(f"emit out = {name}(<any>)" for name in ["sum", "avg", "min", "max", "any", "collect", "count"]),
    "emit out = weighted_avg(<number>, <number>) / count(*)",
    "emit out = $window.lag(<int>).qty", "emit out = $window.any(<bool>)",
]  # fmt: skip
DATE_PIECES = ["%F", "%T", " ", *(f"%{flag}{letter}" for flag in ["", "-", "_", ".", "3"] for letter in "YjfsUaIpz%")]
JUNK = [*"()[]{}.,:#$\"'\\\n\0é\ud800_", "=>", "it", "if", "else", "use", "fn", "for", "each", "match", "??", "1e9"]


def generate(choose: random.Random, kind: str = "statement", depth: int = 4) -> str:
    if kind == "closure":
        return "it => " + re.sub(r"\b(thing|qty|name)\b", "it", generate(choose, choose.choice(["bool", "any"]), depth))
    if kind != "statement":
        kind = choose.choice(KINDS.get(kind) or ([kind] if kind in ATOMS and kind != "any" else list(ATOMS)))
        kind = "any" if choose.random() < 0.1 else kind
        if kind == "string" and choose.random() < 0.1:
            return '"' + "".join(choose.choices(DATE_PIECES, k=choose.randint(1, 4))) + '"'
        if depth <= 0 or choose.random() < 0.25:
            return choose.choice(ATOMS[kind])
    form = choose.choice(STATEMENTS) if kind == "statement" else _form(choose, kind)
    form = form.replace("<T>", f"<{choose.choice(list(ATOMS)) if kind == 'bool' else kind}>")
    return re.sub(r"<(\w+)>", lambda hole: generate(choose, hole[1], depth - 1), form)


def _form(choose: random.Random, kind: str) -> str:
    if choose.random() < 0.5:
        return choose.choice(FORMS.get(kind, []) + CHOICES)
    entry = choose.choice([e for e in builtins() if not e.result or kind in KINDS.get(str(e.result), [str(e.result)])])
    receiver = choose.choice(entry.signature.partition(".")[0].split("|")) if entry.result else kind
    arguments = [f"<{each.takes}>" for each in entry.parameters if not each.optional or choose.random() < 0.5]
    return f"(<{receiver}>).{entry.name}({', '.join(arguments)})"


def mutate(choose: random.Random, program: str) -> str:
    tokens = re.findall(r"\w+|\s+|.", program)
    at = choose.randrange(len(tokens) + 1)
    new = choose.choice(["", choose.choice(JUNK), choose.choice(tokens or JUNK), generate(choose, "any", 1)])
    return "".join([*tokens[:at], new, *tokens[at + choose.randrange(2) :]])


def next_program(choose: random.Random, corpus: list[str]) -> str:
    if corpus and choose.random() < 0.5:
        return mutate(choose, choose.choice(corpus))
    return "\n".join(generate(choose) for _ in range(choose.randint(1, 2)))


def assert_alike(together: list[object], alone: list[object]) -> None:
    """The message shows the difference, so that one fault does not hide another as being of its kind."""
    for one, other in zip(together, alone, strict=True):
        assert repr(one) == repr(other), (one, other)


def exercise(program: str) -> bool:
    """Whether it compiled and ran. Any exception is a fault."""
    with suppress(Refused):
        assert_alike(total(program, ROWS), total(program, [], *([row] for row in ROWS)))
    with suppress(Refused):
        compile_program(program, scope(), window=COLUMNS)
    with suppress(Refused):
        compile_expression(program.partition("=")[2], scope(), condition=True)
    try:
        laid_out, together = lay_out(Source(program)), run(program, ROWS)
    except Refused as refusal:
        assert refusal.place and refusal.remedy
        return False
    assert lay_out(Source(laid_out)) == laid_out
    assert run(program, []) == []
    if "distinct" not in program:
        assert_alike(together, [run(laid_out, [row])[0] for row in ROWS])
    return True


def main() -> int:
    faults = set()

    def check(program: str) -> None:
        try:
            exercise(program)
        except (Exception, PanicException) as error:
            place = traceback.extract_tb(error.__traceback__)[-1][:2]
            kind = re.sub(r"\d+", "", repr(error))[:60], place
            if kind not in faults:
                faults.add(kind)
                print(f"{program!r}\n  {repr(error)[:300]} at {place}", flush=True)

    tried = explore(check, next_program, [], *seed_and_rounds())
    print(f"{tried} programs, {len(faults)} kinds of fault")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
