import pytest

from holdback.cxl import compile_expression
from tests.cxl.harness import refusal, scope


@pytest.mark.parametrize(
    ("type_", "sources"),
    [
        ("int", ["qty / 2", "qty.round(2)", "rate.ceil()", "qty ?? null", "qty.catch(0)", "tags.length()"]),
        ("float", ["qty + rate", "if ok then 1 else 2.5", "qty.min(rate)", "match qty { 1 => 1, _ => rate }"]),
        ("decimal", ["price * qty", "price * -0.5", "price ?? 0", "price.clamp(0, 9.5)", "price.floor()"]),
        ("string", ["name + name", "if ok then name", "thing.upper()", "day.format_date(name)"]),
        ("bool", ["thing == 1", "price > 0.5", "not qty", "tags.any(it => it)"]),
        ("datetime", ["at.add_days(1)", "day.to_datetime()"]),
        ("any", ["thing + 1", "thing ?? 1", 'if ok then 1 else "x"', "tags[0]", "meta.k", "qty.catch(rate)"]),
        ("any", ["price ?? rate", "$doc.head.id", "tags.find(it => it)"]),
    ],
)
def test_each_expression_has_one_type(type_, sources):
    assert {source: str(compile_expression(source, scope()).type) for source in sources} == dict.fromkeys(
        sources, type_
    )


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        ('5 == "5"', "E200", "cannot mix int and string"),
        ("price * rate", "E200", ".to_decimal()"),
        ("let half = 0.5 price * half", "E200", "cannot mix decimal and float"),
        ("price * 0.1234567890123456789", "E200", "too many digits"),
        ('day.format_date("YYYY-MM")', "E200", '"%Y-%m"'),
        ('name.try_date("dd/mm/yyyy")', "E200", "has no `%`"),
        ("day < at", "E200", "cannot mix date and datetime"),
        ("day + 1", "E200", ".add_days(n)"),
        ("name - name", "E200", "`name`, which is string"),
        ("qty and ok", "E200", "`qty`, which is int"),
        ("filter qty", "E200", "must be bool"),
        ("match qty { 1 => 2 }", "E200", "no `_` arm"),
        ("emit each x in name {}", "E200", "needs an array"),
        ("emit each x in null {}", "E200", "needs an array"),
        ("[x for x in tags if 1]", "E200", "must be bool"),
        ("{[qty]: 1}", "E200", "a map key must be string"),
        ("qty.upper()", "E200", "of type int"),
        ("name.left()", "E200", "string.left(n: int)"),
        ('name.left("2")', "E200", "the argument `n`"),
        ('name.matches("(?=a)")', "E200", "not a valid regex"),
        ("tags.map(1)", "E200", "must be a closure"),
        ("name.left(it => 1)", "E200", "cannot be a closure"),
        ("price.min(rate)", "E200", "cannot mix"),
        ("sum(qty)", "E200", "aggregate"),
        ("emit $record.share = name", "E200", "declared as float"),
        ("$window.count()", "E003", "analytic_window"),
        ("qtty", "E203", "did you mean `qty`?"),
        ("name.uper()", "E203", "did you mean `upper`?"),
        ("emit total = 1 emit twice = total * 2", "E203", "binds no name"),
        ("it", "E203", "closure"),
        ("[1 for qty in tags]", "E203", "already a column"),
        ("distinct by nothing", "E203", "`nothing`"),
        ("name.first", "E203", "no field `first`"),
        ("$pipline.name", "E203", "did you mean `pipeline`?"),
    ],
)
def test_a_mistake_is_refused_with_its_code(source, code, words):
    error = refusal(source)
    assert error.code == code
    assert words in str(error)
