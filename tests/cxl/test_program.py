import logging
from datetime import date, datetime
from decimal import Decimal
from math import nan

import pytest

from holdback import values as v
from holdback.cxl import READ, compile_program
from holdback.cxl.machine import loop, steps
from tests.cxl.harness import COLUMNS, FAILS, frame_of, run, scope, value_of


def test_emit_binds_no_name_and_the_last_wins_in_the_place_of_the_first():
    ((row,),) = run("emit qty = 9 emit next = qty + 1 emit qty = 7", [{"qty": 1}])
    assert list(row.items()) == [("qty", 7), ("next", 2)]


def test_a_filter_stops_later_statements_but_not_earlier_ones():
    rows = [{"qty": qty} for qty in (0, 1, None, 3)]
    assert run("let unused = 1 / qty filter qty > 1 emit a = 6 / (qty - 1)", rows) == [FAILS, [], [], [{"a": 3}]]


def test_distinct_keeps_the_first_row_of_equal_values():
    things = [1, 1.0, None, None, Decimal("2.5"), Decimal("2.50"), 0.0, -0.0, nan, []]
    assert run("distinct by thing", [{"thing": thing} for thing in things]) == [[{}], []] * 4 + [FAILS] * 2


@pytest.mark.parametrize(
    ("source", "thing", "rows"),
    [
        ("emit each x in thing { emit a = x }", [1, "b"], [{"a": 1}, {"a": "b"}]),
        ("emit each x in thing { emit a = x }", None, []),
        ("emit each x in thing outer { emit a = x }", [], [{"a": None}]),
        ("emit each x in thing outer { emit a = x }", 5, FAILS),
        ("emit each x in thing { emit a = 1 / x }", [1, 0], FAILS),
        ("emit each x in thing { filter true }", [1], FAILS),
        ("emit each x in thing { trace 1 / 0 }", [1], [{}]),
        ("emit each x in thing { emit a = x } filter false", [1], []),
        ("emit a = 1 emit each x in thing {} emit a = 2 emit b = 3", [0], [{"a": 1, "b": None}]),
        ("emit each x in thing { emit each x in x { emit a = x } }", [[1, 2], [], [3]], [{"a": n} for n in (1, 2, 3)]),
        ("emit each x in thing { emit a = 1 } emit each x in thing { emit a = 0.5 }", [0], [{"a": 1}, {"a": 0.5}]),
        ("emit each x in thing {} emit each x in thing {}", [0, 0], FAILS),
        ("emit each x in thing {}", [0] * 4, FAILS),
        ("emit each x in thing { emit a = x.k }", [{"k": 1}], [{"a": 1}]),
    ],
)
def test_emit_each(source, thing, rows):
    assert repr(run(source, [{"thing": thing}], max_expansion=3)) == repr([rows])


def test_long_strings_give_the_same_rows_in_small_pieces(monkeypatch):
    source = 'emit a = "ab,".repeat(6 / tags.length()).split(",").length()'
    rows = [{"tags": list(range(start, 6))} for start in range(7)]
    whole = run(source, rows)
    monkeypatch.setattr(steps, "_BATCH_TEXT_BYTES", 8)
    assert run(source, rows) == whole


def test_loops_give_the_same_rows_in_small_pieces(monkeypatch):
    source = "emit each x in tags { emit a = [6 / y for y in tags if y > x] emit b = tags.find(it => 6 / it > x) }"
    rows = [{"tags": list(range(start, 6))} for start in range(7)]
    whole = run(source, rows)
    monkeypatch.setattr(loop, "MAX_ELEMENTS", 4)
    assert run(source, rows) == whole


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("(if true then 1 else 2.5) / 2", 0.5),
        ('"7.50".to_decimal() * 0.5', Decimal("3.750")),
        ("[2.0][0] * 3.14159265358979323846", 6.283185307179586),
        ("null / 0", None),
        ("(1 / 0).catch(0)", FAILS),
        ("null.catch(1 / 0)", FAILS),
        ("null[1 / 0]", None),
        ("[1][0.0]", None),
        ('"abc".left(2.9)', "ab"),
        ('"abc".substring(1, ["x"][0])', None),
        ("{[null]: 1}", FAILS),
        (r'{"@k": 1, ["\@k"]: 2}', FAILS),
        ("[x for x in [1] if [1][0]]", FAILS),
        ("[[1], null, 2].flat_map(it => it)", [1, 2]),
        ("[[1, 2]].map(it => it.map(it => it + 1))", [[2, 3]]),
        ("[{k: 1}].map(it => it.k)", [1]),
        ('{a: [{}]}.set("a[0].b.c", null)', {"a": [{"b": {"c": None}}]}),
        ('{a: null}.set("a.b", 1)', None),
        ('{a: []}.set("a[0]", 1)', None),
        ('{a: 1}.unset("a.b")', {"a": 1}),
        ('{}.set("a" + ".a".repeat(63), 1).keys()', ["a"]),
        ('{}.set("a" + ".a".repeat(9999), 1)', FAILS),
        ('[{a: {b: 1}, b: "x"}, ["b"], "b", {}].map(it => it.b)', ["x", None, None, None]),
        ('"x".repeat(10485761)', FAILS),
        ('("x".repeat(10485759) + "y").length()', 10485760),
        ('"x".repeat(10485759) + "é"', FAILS),
        ('"x".repeat(6000000).concat(null, "y".repeat(6000000))', FAILS),
        ('"x".repeat(6000000).replace("x", "yz")', FAILS),
        ('"x".repeat(6000000).replace("", "y")', FAILS),
        ('"x".repeat(100000).replace("x", "y".repeat(1000000))', FAILS),
        ('",".repeat(100000).split(",").join("y".repeat(1000000))', FAILS),
        ('if false then "x".repeat(6000000).replace("x", "yz") else "a" + "b"', "ab"),
        ('["x".repeat(6000000)].flat_map(it => [it, it])', FAILS),
        ("[" * 64 + "1" + "]" * 64 + ".length()", 1),
        ("[" * 65 + "1" + "]" * 65, FAILS),
        ('"a".matches("(" + "")', FAILS),
        ('"b".capture("(a)|b", 1)', None),
        ('"b".capture("(b)", 5)', None),
        ('["a/b/.", "/", "a/..", "."].map(it => it.file_name())', ["b", None, None, None]),
        ('["a.txt", "/a", "/", "", "a//b/"].map(it => it.parent())', ["", "/", None, None, "a"]),
        ('[".rc", "a.", "a"].map(it => [it.file_stem(), it.extension()])', [[".rc", None], ["a", ""], ["a", None]]),
        ('#2031-02-03#.format_date("%H")', FAILS),
        ('#2031-02-03#.format_date("%Q")', FAILS),
        ('#2031-02-03#.format_date("iso")', "iso"),
        ('#0031-02-03#.format_date("%Y %_d %-m %e %%")', "0031  3 2  3 %"),
        ('"2031-02-03T04:05:06.5".to_datetime().format_date("%f %3f%.f%.6f")', "500000000 500.500.500000"),
        ('"2031-02-03T16:05:06".to_datetime().format_date("%c, %r")', "Mon Feb  3 16:05:06 2031, 04:05:06 PM"),
        ('"2031-02-03 04:05 PM".to_datetime("%F %H:%M %p")', FAILS),
        ('"2031-02-03 04:05:06".to_datetime("%F %H:%M:%M")', FAILS),
        ('"2031-02-03 04:05 (4h)".to_datetime("%F %R (%Hh)")', datetime(2031, 2, 3, 4, 5)),
        ('"2031-02-03T23:59:60".to_datetime()', FAILS),
        ('"3 FEBRUARY 69".to_date("%d %B %y")', date(2069, 2, 3)),
        ('"3/2/70".to_date("%d/%m/%y")', date(1970, 2, 3)),
        ('"3/2/31".to_date("%d/%m/%Y")', FAILS),
        ('"2031-02".to_date("%Y-%m")', FAILS),
        ('"Tue 2031-02-03".to_date("%a %F")', FAILS),
        ('"2031-02-03 04:05 +0200".to_datetime("%F %R %z")', datetime(2031, 2, 3, 4, 5)),
    ],
)
def test_values_at_the_edges(source, value):
    assert repr(value_of(source)) == repr(value)


@pytest.mark.parametrize("format_", ["%j %Y", "%G %V %u", "%Y %U %a", "%Y %W %A", "%Y%m%d", "%b %e, %Y", "%Y %U %w"])
def test_dates_are_written_as_python_does_and_read_back(format_):
    days = [date(2027, 1, 1), date(2028, 12, 31), date(2031, 6, 9)]
    source = f'let text = day.format_date("{format_}") emit text = text emit day = text.to_date("{format_}")'
    assert run(source, [{"day": day} for day in days]) == [[{"text": d.strftime(format_), "day": d}] for d in days]


def test_a_failure_names_the_first_cause_its_field_and_its_inputs():
    program = compile_program("let text = name.trim() emit n = text.to_int() + qty emit m = 1 / 0", scope())
    (outcome,) = program.stages[0].run(frame_of(COLUMNS, [{"name": " six "}]))
    assert outcome.failed.select(v.DETAIL, v.FIELD, v.VALUE, READ).rows() == [
        ('"six" is not a whole number that fits an int', "n", "six", "qty\x1fname")
    ]


def test_arithmetic_on_a_decimal_and_a_float_out_of_an_any_fails_the_row_and_blames_the_float():
    rows = [{"price": Decimal("7.25"), "thing": 0.5}, {"price": Decimal("7.25"), "thing": 2}, {"thing": 0.5}]
    (outcome,) = compile_program("emit a = price * thing", scope()).stages[0].run(frame_of(COLUMNS, rows))
    ((detail, value),) = outcome.failed.select(v.DETAIL, v.VALUE).rows()
    assert detail.startswith("7.25 * 0.5 mixes a float and a decimal: convert the float with `.to_decimal()`")
    assert value == "0.5"
    assert v.to_python(outcome.rows["a"], v.ANY) == [Decimal("14.50"), None]


def test_an_output_column_knows_the_inputs_behind_it():
    program = compile_program(
        "let n = qty emit a = rate emit a = n * price emit each x in tags { emit b = x }", scope()
    )
    assert [program.reads_for(name) for name in ("a", "b", "day")] == [{"qty", "price"}, {"tags"}, {"day"}]


def test_trace_logs_the_rows_that_its_guard_picks(caplog):
    run('trace warn if qty > 1 "big: " + name', [{"qty": 1, "name": "a"}, {"qty": 2, "name": "b"}])
    assert caplog.record_tuples == [("holdback", logging.WARNING, "big: b")]


def test_a_record_variable_is_not_seen_by_its_own_program_but_a_pipeline_variable_is():
    source = "emit $record.a = 1 emit $pipeline.b = 2 emit a = $record.a emit b = $pipeline.b"
    assert run(source) == [[{"a": 0.0, "b": 2.0}]]
    assert not compile_program(source, scope()).feeds_itself
    assert compile_program("emit $pipeline.b = $pipeline.b + 1", scope()).feeds_itself
