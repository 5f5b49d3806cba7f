import json
import logging
import operator
import os
import random
from pathlib import Path

import pytest

from holdback.runtime import Limits
from tests.nodes.harness import combine, letter_rows, letters, output, refusal, run, sink, source, transform

pytestmark = pytest.mark.usefixtures("folder")

OPERATORS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SHOWN = "source_name source_row error_category trigger"
BOTH = "emit v = a.v\nemit w = b.w"


def pair(left, right):
    return source("a", f"k:int?,v:int | {left}"), source("b", f"k:int?,w:int | {right}")


@pytest.mark.parametrize("seed", range(int(os.environ.get("HOLDBACK_SEEDS", 8))))
def test_a_combine_agrees_with_nested_loops(seed, any_size):
    rng = random.Random(seed)
    names = rng.choice(["ab", "ab", "abc"])
    tables = {
        name: [(n, *(rng.choice([*range(5), None]) for _ in "xy")) for n in range(rng.choice([1, 8, 14]))]
        for name in names
    }
    match, on_miss = rng.choice(["first", "all"]), rng.choice(["skip", "null_fields"])
    expects, has_residual = rng.random() < 0.2, rng.random() < 0.4
    tests = {
        name: [
            (rng.choice(names[:at]), rng.choice([1, 2]), rng.choice([*OPERATORS]), rng.choice([1, 2]))
            for _ in range(rng.randint(1, 3))
        ]
        for at, name in enumerate(names[1:], 1)
    }

    def holds(joined, name, row):
        pairs = [(joined[other][left], sign, row[right]) for other, left, sign, right in tests[name]]
        compared = all(None not in (left, right) and OPERATORS[sign](left, right) for left, sign, right in pairs)
        return compared and not (has_residual and name == "b" and (joined["a"][0] + row[0]) % 3 == 0)

    def joined_rows(driver):
        rows = [{"a": driver}]
        for name in names[1:]:
            matches = [[row for row in tables[name] if holds(joined, name, row)] for joined in rows]
            if expects and any(len(found) > 1 for found in matches):
                return None
            missed = [(None, None, None)] if on_miss == "null_fields" else []
            kept = [found[: 1 if match == "first" else None] or missed for found in matches]
            rows = [joined | {name: row} for joined, found in zip(rows, kept, strict=True) for row in found]
        return rows

    def text(cells):
        return ",".join("" if cell is None else str(cell) for cell in cells)

    where = [
        f"{other}.{'nxy'[left]} {sign} {name}.{'nxy'[right]}"
        for name in tests
        for other, left, sign, right in tests[name]
    ]
    where += ["(a.n + b.n) % 3 != 0"] * has_residual
    sources = [source(name, " | ".join(["n:int,x:int?,y:int?", *map(text, rows)])) for name, rows in tables.items()]
    cxl = "\n".join(f"emit {name}n = {name}.n" for name in names)
    step = combine(" and ".join(where), cxl, names, match=match, on_miss=on_miss, expect="one" if expects else None)
    results = [joined_rows(driver) for driver in tables["a"]]
    expected = [text(row[0] for row in joined.values()) for rows in results for joined in rows or ()]
    assert output(*sources, step).split(" | ")[1:] == expected
    assert [int(row["source_row"]) for row in letter_rows()] == [n for n, rows in enumerate(results, 1) if rows is None]


@pytest.mark.parametrize("types", [("int", "float"), ("int", "decimal"), ("decimal", "decimal"), ("float", "int")])
@pytest.mark.parametrize("where", ["a.k == b.k", "(a.k >= b.k and b.k >= a.k) ?? false"])
def test_numbers_match_by_value_whatever_their_types(types, where):
    sources = source("a", f"k:{types[0]},v | 2,x | 3,y"), source("b", f"k:{types[1]},w | 2.00,z")
    assert output(*sources, combine(where, "emit v = v\nemit w = w")) == "v,w | x,z | y,"


def test_a_float_that_is_not_finite_is_in_no_range():
    sources = source("a", "v | inf | 1 | nan"), source("b", "w | 0 | -inf")
    assert (
        output(*sources, combine("a.v.to_float() > b.w.to_float()", BOTH, match="all", on_miss="skip")) == "v,w | 1,0"
    )


def test_a_residual_on_the_driver_alone_makes_a_miss():
    assert output(*pair("1,1 | 1,2", "1,7"), combine("a.k == b.k and a.v > 1", BOTH)) == "v,w | 1, | 2,7"


def test_a_residual_is_evaluated_only_for_pairs_that_pass_the_keys():
    assert output(*pair("1,1", "2,1 | 1,2"), combine("1 / (b.w - a.v) > 0 and a.k == b.k", BOTH)) == "v,w | 1,2"


@pytest.mark.parametrize("match", ["first", "all"])
def test_an_error_in_a_residual_fails_the_driver_row_and_shows_the_first_build_row(match, any_size):
    step = combine("a.k == b.k and 1 / (b.w - a.v) < 9", BOTH, match=match)
    assert output(*pair("1,1 | 1,5", "1,1 | 1,2 | 1,1"), step).startswith("v,w | 5,1")
    assert letters(SHOWN) == "a,1,combine_output_row,true | b,1,combine_output_row,false"


def test_a_driver_row_that_fails_on_one_match_yields_none(any_size):
    step = combine("a.k == b.k", "emit x = 6 / (b.w - a.v)", match="all")
    assert output(*pair("1,2 | 1,0", "1,1 | 1,2 | 1,3"), step) == "x | 6 | 3 | 2"
    assert letters(SHOWN) == "a,1,combine_output_row,true | b,2,combine_output_row,false"


def test_an_error_in_a_driver_key_or_on_a_miss_shows_no_build_row():
    run(*pair("1,0 | 9,1", "1,7"), combine("a.k / a.v == b.k", "emit x = 1 / (b.w ?? 0)"))
    assert letters(SHOWN) == "a,1,combine_output_row,true | a,2,combine_output_row,true"


@pytest.mark.parametrize("match", ["all", "collect"])
def test_expect_one_names_the_first_two_matches_whatever_match_is(match, any_size):
    step = combine("a.k == b.k", BOTH if match == "all" else None, match=match, expect="one")
    run(*pair("1,1", "2,0 | 1,0 | 3,0 | 1,0 | 1,0"), step, sink(path="out.ndjson"))
    assert letters("error_category stage") == "ambiguous_match,combine:joined"
    assert "2 and 4" in letters("error_detail")


def test_collect_replaces_a_column_of_its_name_and_ignores_on_miss(any_size):
    sources = source("a", "b,k:int | x,1 | y,2"), source("b", "k:int,w:int,note:- | 1,5,n | 3,0,n | 1,4,n")
    run(*sources, combine("a.k == b.k", match="collect", on_miss="error"), sink(path="out.json"))
    assert json.loads(Path("out.json").read_text()) == [
        {"b": [{"k": 1, "w": 5}, {"k": 1, "w": 4}], "k": 1},
        {"b": [], "k": 2},
    ]


def test_collect_keeps_the_order_of_more_matches_than_fit_in_memory(any_size):
    builds = " | ".join(f"{n % 2},{n}" for n in range(40))
    run(*pair("1,3 | 7,0 | 0,9", builds), combine("a.k == b.k and b.w > a.v", match="collect"), sink(path="out.json"))
    collected = [[match["w"] for match in row["b"]] for row in json.loads(Path("out.json").read_text())]
    assert collected == [[*range(5, 40, 2)], [], [*range(10, 40, 2)]]


def test_several_matches_under_first_are_told_in_the_summary():
    summary = repr(run(*pair("1,1 | 1,2 | 2,3", "1,7 | 1,8 | 2,9"), combine("a.k == b.k", BOTH)))
    assert "`joined` took the first of several matches for 2 rows" in summary


def test_the_earliest_listed_input_that_is_linked_is_joined_next():
    sources = source("a", "k | 1"), source("b", "m,w | 5,x | 6,y"), source("c", "k,m | 1,6 | 1,5")
    assert output(*sources, combine("b.m == c.m and a.k == c.k", "emit w = w", "abc", match="all")) == "w | y | x"


def test_the_output_has_the_drivers_extras_and_only_emitted_columns():
    sources = source("a", "k,v,mine:- | 1,2,x"), source("b", "k,w,theirs:- | 1,3,y")
    assert output(*sources, combine("a.k == b.k", "emit w = w\nemit v = v")) == "w,v,mine | 3,2,x"


def test_exactly_max_output_rows_is_allowed():
    assert output(*pair("1,1 | 2,2", "1,7"), combine("a.k == b.k", BOTH, max_output_rows=2)) == "v,w | 1,7 | 2,"


@pytest.mark.parametrize("cxl", [BOTH, "emit v = a.v + b.w"])
def test_a_runaway_join_ends_before_it_has_joined_every_row(cxl, any_size, caplog):
    caplog.set_level(logging.INFO)
    rows = " | ".join(["1,1"] * 200)
    step = combine("a.k == b.k", f'trace info "joined"\n{cxl}', match="all", max_output_rows=50)
    assert refusal(*pair(rows, "1,1 | 1,2 | 1,3"), step) == "E325"
    assert caplog.text.count("joined") < 300  # of 600; a few tasks are under way when it ends


def test_rows_that_are_filtered_or_fail_do_not_count_towards_max_output_rows(any_size):
    step = combine("a.k == b.k", "filter b.w < 3\nemit v = 6 / (a.v - b.w)", match="all", max_output_rows=2)
    assert output(*pair("1,2 | 1,4 | 1,2", "1,1 | 1,2 | 1,3"), step) == "v | 2 | 3"


@pytest.mark.parametrize("match", ["first", "all"])
@pytest.mark.parametrize("where", ["a.k == b.k", "a.v >= b.w and a.v < b.w + 3", "a.k == b.k and a.v > b.w"])
def test_a_build_side_that_is_narrowed_gives_the_same_rows(where, match, monkeypatch):
    rng = random.Random(0)
    tables = [" | ".join(f"{rng.choice([1, 1, 1, 2, ''])},{rng.randrange(40)}" for _ in range(n)) for n in (20, 60)]
    nodes = *pair(*tables), combine(where, BOTH, match=match)
    whole = output(*nodes)
    monkeypatch.setattr(Limits, "within", lambda *_: Limits(2, 400, 800, 800, 1 << 20))
    assert output(*nodes) == whole


def test_build_rows_arrive_in_the_order_of_their_correlation_key():
    sources = source("a", "k,v | 1,x"), source("b", "k,w | 1,B | 1,A", "w")
    assert output(*sources, combine("a.k == b.k", BOTH)) == "v,w | x,A"


@pytest.mark.parametrize("side", ["(%s > 0)", "[%s]"])
def test_values_that_have_no_order_are_in_no_range(side):
    step = combine(f"{side % 'a.v'} > {side % 'b.w'}", BOTH, on_miss="skip")
    assert output(*pair("1,1", "1,0"), step) == "v,w"


def test_a_record_variable_is_the_drivers_even_if_only_a_build_row_has_written_it():
    declared = [{"name": "x", "scope": "record", "type": "int", "default": 5}]
    writer = transform("emit $record.x = w", declares=declared)
    step = combine("a.k == b.k", "emit x = $record.x", {"a": "a", "b": "step"})
    assert output(*pair("1,1", "1,7"), writer, step) == "x | 5"


def test_collect_takes_a_qualifier_that_begins_like_a_hidden_column():
    step = combine("a.k == i.k", inputs={"a": "a", "i": "b"}, match="collect")
    run(source("a", "k:int | 1"), source("b", "k:int | 1"), step, sink(path="out.json"))
    assert json.loads(Path("out.json").read_text()) == [{"k": 1, "i": [{"k": 1}]}]
