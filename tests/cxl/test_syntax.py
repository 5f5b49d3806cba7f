from datetime import date

import pytest

from holdback.cxl.syntax.layout import lay_out
from holdback.cxl.syntax.source import Source
from tests.cxl.harness import refusal, run, value_of


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("9223372036854775807", 2**63 - 1),
        ("5.abs()", 5),
        (r"'it\'s' + " + r'"\"\t\d\\d"', "it's\"\t\\d\\d"),
        ('"é # ü"  # a comment', "é # ü"),
        ("#2032-02-29#", date(2032, 2, 29)),
        ("1 + 2 * 3 - 4 - 5", -2),
        ("-17 / 5 * 10 + -17 % 5", -32),
        ("-2.abs()", -2),
        ("not 1 == 2", True),
        ("true or true and false", True),
        ("7 ?? 0 > 5", 7),
        ("(1 < 2) == true", True),
        ("if true then 1 else 2 + 3", 1),
        ("if true then if false then 1 else 2", 2),
        ("if false then 1\n  # why\n  else 2", 2),
        ("match 2 {\n 1 => 10\n 2 => 20,\n _ => 0\n}", 20),
        ("match { _ => 1, true => 2 }", 1),
        ("match null { null => 1, _ => 2 }", 1),
        ("[\n1, # one\n2,\n]", [1, 2]),
        ('{\nk: 1,\n"k 2": 2,\n["k" + "3"]: 3,\n}', {"k": 1, "k 2": 2, "k3": 3}),
        ("[x * 2\n for x in [1, 2]\n if x > 1\n]", [4]),
        ('{"if": 1}.if', 1),
        ('"ab".length', 2),
    ],
)
def test_expressions_read_as_written(source, value):
    assert repr(value_of(source)) == repr(value)


def test_statements_need_no_separator_and_soft_keywords_are_names():
    source = "let outer = 1 let sum = 2 let each = 3 let warn = 4 fn f(x) = x emit a = outer + sum emit b = each + warn"
    assert run(source) == [[{"a": 3, "b": 7}]]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("emit a = 9223372036854775808", "too large for an Int"),
        ("emit a = 1e3", "not a number"),
        ("emit a = 1_000", "not a number"),
        ("emit a = .5", "write it as 0.5"),
        ("emit a = 5.", "expected a name"),
        ('emit a = "open', "never closed"),
        ("emit a = #2031-02-29#", "not a real date"),
        ("#1st try", "put a space after"),
        ("emit a = ok && ok", "write `and`"),
        ("emit a = !ok", "write `not`"),
        ("emit a = 1;", "no separator"),
        ("emit a = qty in tags", "no `in` operator"),
        ("emit a = upper(name)", "no free functions"),
        ("emit a = 1 +\n2", "a line break ends an expression"),
        ("emit a = name.left(\n2)", "a line break ends an expression"),
        ("emit a = 1 < 2 < 3", "cannot be chained"),
        ("emit a = if ok ?? true then 1", "parentheses"),
        ("filter qty = 1", "compare with `==`"),
        ("emit a.b = 1", "cannot hold a `.`"),
        ("let by = 1", "keyword"),
        ("emit a = {in: 1}", "keyword"),
        ('emit a = {k: 1, "k": 2}', "repeated"),
        (r'emit a = {"\k": 1}', "backslash"),
        ("emit $vars.x = 1", "cannot be written"),
        ("emit a = 1\nuse m", "too late"),
        ('trace if ok then "x"', "takes no `then`"),
        ("emit each x in tags {", "close the `emit each` block"),
    ],
)
def test_a_syntax_error_says_what_to_write(source, words):
    error = refusal(source)
    assert error.code == "E202"
    assert words in str(error)


def test_an_error_points_at_its_line_and_column():
    assert refusal("emit a = 1\nemit b = 2 + qtty").place[1:] == (2, 14, "emit b = 2 + qtty")


DEEP = {
    "parentheses": lambda n: "emit a = " + "(" * n + "1" + ")" * n,
    "signs": lambda n: "emit a = " + "-" * n + "1",
    "arrays": lambda n: "emit a = " + "[" * n + "]" * n,
    "branches": lambda n: "emit a = " + "if ok then 1 else " * n + "0",
    "path": lambda n: "emit a = thing" + ".k" * n,
}


@pytest.mark.parametrize("nested", DEEP.values(), ids=DEEP)
def test_nesting_is_limited(nested):
    assert len(run(nested(255))) == 1
    assert "more than 256" in refusal(nested(3000)).message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        pytest.param("# " + "é" * 2**15, "longer than 64 KiB", id="source"),
        pytest.param("emit each x in tags {" * 33 + "}" * 33, "more than 32 deep", id="blocks"),
        pytest.param("emit a = " + "tags.any(it => " * 101 + "ok" + ")" * 101, "more than 100 deep", id="loops"),
        pytest.param("emit a = 1" + "+1" * 30_000, "too large", id="chain"),
    ],
)
def test_a_program_past_a_limit_gets_a_short_refusal(source, words):
    message = str(refusal(source))
    assert words in message
    assert len(message) < 500


@pytest.mark.parametrize(
    ("source", "laid_out"),
    [
        ("emit a=-1+tags [0]   emit b={k:1}", "emit a = -1 + tags[0]\nemit b = {k: 1}\n"),
        ("let a=name . left( 2 )#why\n\n\n\nfilter(ok)", "let a = name.left(2)  #why\n\nfilter (ok)\n"),
        ("emit each x in tags{emit a=x}", "emit each x in tags {\n  emit a = x\n}\n"),
        ("fn f (x)=sum (x)", "fn f(x) = sum(x)\n"),
        ("trace if ok (1).abs()", "trace if ok (1).abs()\n"),
    ],
)
def test_layout_evens_the_spacing_and_keeps_comments(source, laid_out):
    assert lay_out(Source(source)) == laid_out
