import random

import pytest

from tests.nodes.harness import letters, output, route, source, transform, window

pytestmark = pytest.mark.usefixtures("folder")

CALLS = {
    "count()": lambda values, _: len(values),
    "sum(v)": lambda values, _: sum(present(values)) if present(values) else None,
    "min(v)": lambda values, _: min(present(values), default=None),
    "first_value(v)": lambda values, _: values[0],
    "last().v": lambda values, _: values[-1],
    "collect(v).join('+')": lambda values, _: "+".join(map(str, present(values))),
    "distinct(v).join('+')": lambda values, _: "+".join(map(str, dict.fromkeys(present(values)))),
    "any(v > 7)": lambda values, _: (
        "true" if max(present(values), default=0) > 7 else None if None in values else "false"
    ),
    "any(v > own)": lambda values, at: verdict(
        [None if None in (v, values[at]) else v > values[at] for v in values], True
    ),
    "every(v != own or n == place)": lambda values, at: str(values.count(values[at]) == 1).lower(),
    "row_number()": lambda _, at: at + 1,
    "cumulative_sum(v)": lambda values, at: sum(present(values[: at + 1])) if present(values[: at + 1]) else None,
    "lag(2).v": lambda values, at: values[at - 2] if at > 1 else None,
    "lead(1).v": lambda values, at: [*values, None][at + 1],
}


def present(values):
    return [value for value in values if value is not None]


def verdict(tests, deciding):
    return str(deciding).lower() if deciding in tests else None if None in tests else str(not deciding).lower()


def line(cells):
    return ",".join("" if cell is None else str(cell) for cell in cells)


@pytest.mark.parametrize("seed", range(2))
def test_windows_agree_with_plain_python(seed, any_size):
    rng = random.Random(seed)
    rows = [(n, rng.choice("AAAB"), rng.choice([1, 2, 3, None]), rng.choice([*range(10), None])) for n in range(24)]
    sign, nulls = rng.choice([1, -1]), ["first", "last"][seed % 2]

    def sort_value(row):
        return (row[2] is None) == (nulls == "last"), sign * (row[2] or 0)

    expected = []
    for row in rows:
        partition = sorted((other for other in rows if other[1] == row[1]), key=sort_value)
        before = [sort_value(other) for other in partition if sort_value(other) < sort_value(row)]
        results = [call([other[3] for other in partition], partition.index(row)) for call in CALLS.values()]
        expected.append(line([*row, *results, len(before) + 1, len(set(before)) + 1]))
    cxl = "let own = v let place = n\n"
    cxl += "\n".join(f"emit w{n} = $window.{call}" for n, call in enumerate([*CALLS, "rank()", "dense_rank()"]))
    order = [{"field": "s", "order": "asc" if sign > 0 else "desc", "null_order": nulls}]
    table = " | ".join(["n,k,s:int?,v:int?", *map(line, rows)])
    assert output(source("a", table), window(cxl, ["k"], sort_by=order)).split(" | ")[1:] == expected


def test_a_partition_holds_rows_that_are_later_filtered_or_fail():
    cxl = "filter v != 1\nlet x = 1 / v\nemit n = $window.count()"
    assert output(source("a", "v:int | 0 | 1 | 2"), window(cxl, [])) == "v,n | 2,3"


@pytest.mark.parametrize("type_", ["int", "decimal", "float", "any"])
def test_a_loop_name_can_say_how_far_to_look(type_, any_size):
    cxl = "emit each i in [2, null, -1] { let far = i emit back = $window.lag(i).v emit on = $window.lead(far).v }"
    rows = output(source("a", f"k,v:{type_}? | A,1 | B,9 | A, | A,3"), window(cxl, ["k"])).split(" | ")[1:]
    assert [rows[at : at + 3] for at in range(0, 12, 3)] == [
        ["A,1,,3", "A,1,,", "A,1,1,1"],
        ["B,9,,", "B,9,,", "B,9,9,9"],
        ["A,,,", "A,,1,3", "A,,,"],
        ["A,3,1,", "A,3,,", "A,3,3,3"],
    ]


def test_a_closure_can_say_how_far_to_look():
    cxl = "emit before = [1, 2].map(it => $window.lag(it).v ?? 0).join('+')"
    assert output(source("a", "v:int | 1 | 2 | 3"), window(cxl, [])) == "v,before | 1,0+0 | 2,1+0 | 3,2+1"


def test_a_test_that_uses_the_current_row_stops_once_it_is_decided():
    cxl = "let own = v\nemit x = $window.any(6 / v == own)"
    assert output(source("a", "v:int | 2 | 3 | 0"), window(cxl, [])) == "v,x | 2,true | 3,true"
    assert letters("source_row") == "3"


def test_a_let_keeps_the_current_rows_variables_and_window_results():
    cxl = "let row = $source.row let n = $window.count()\nemit x = $window.any($source.row > row and v < n)"
    assert output(source("a", "v:int | 5 | 2 | 7"), window(cxl, [])) == "v,x | 5,true | 2,false | 7,false"


def test_a_test_that_uses_the_current_row_fails_in_too_large_a_partition(monkeypatch):
    monkeypatch.setattr("holdback.cxl.windows.MAX_COMPARED", 1)
    cxl = "let own = k\nemit x = $window.not_exists(k != own)"
    assert output(source("a", "k | A | B | B"), window(cxl, ["k"])) == "k,x | A,true"


def test_a_row_fails_if_its_distance_does():
    cxl = "emit back = $window.lag(2 / v).v"
    assert output(source("a", "v:int | 1 | 0 | 2"), window(cxl, [])) == "v,back | 1, | 2,0"
    assert letters("source_row") == "2"


def test_a_row_with_a_null_key_fails_only_if_it_evaluates_a_call():
    cxl = "emit n = if v > 1 then $window.count() else 0"
    assert output(source("a", "k:int?,v:int | ,1 | ,2 | 1,3"), window(cxl, ["k"])) == "k,v,n | ,1,0 | 1,3,1"
    assert letters() == "2,type_coercion_failure,true"


def test_a_row_dropped_from_its_partition_is_still_output(any_size):
    step = window(
        "emit r = $window.row_number()\nemit n = $window.count()", [], sort_by=[{"field": "v", "null_order": "drop"}]
    )
    assert output(source("a", "k,v:int? | A,2 | B, | C,1"), step) == "k,v,r,n | A,2,2,2 | B,,,2 | C,1,1,2"


def test_a_window_after_a_route_sees_only_its_branch():
    nodes = route({"big": "v > 1"}), window("emit n = $window.count()", [], input="fork.big")
    assert output(source("a", "v:int | 1 | 2 | 3"), *nodes) == "v,n | 2,2 | 3,2"


def test_a_row_with_no_partition_in_the_other_source_fails(any_size):
    rates = source("b", "id:float,rate:int | 1,5 | 1,6")
    step = window("emit rate = $window.last_value(rate)", ["id"], source="b", on="k")
    assert output(rates, source("a", "k:int | 1 | 2"), step) == "k,rate | 1,6"
    assert letters("source_name source_row") == "a,2"


def test_a_repeated_field_does_not_hide_the_later_ones_from_a_lookup():
    step = window("emit n = $window.count()", ["k", "k", "v"], source="b")
    assert output(source("b", "k,v | x,1 | x,1 | x,2"), source("a", "k,v | x,1 | x,2"), step) == "k,v,n | x,1,2 | x,2,1"


def test_naming_a_source_upstream_means_the_ordinary_window():
    step = window("emit r = $window.row_number()", [], source="a")
    assert output(source("a", "v:int | 1 | 2"), transform("filter v > 1", "first"), step) == "v,r | 2,1"
