import random
from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from tests.nodes.harness import aggregate, combine, letter_rows, letters, merge, output, run, source, transform, written

pytestmark = pytest.mark.usefixtures("folder")

HOURLY = {"tumbling": {"size": "1h"}}


def timed(name, *times, key=None, **watermark):
    lines = [f"A,{2**n},2031-01-01 {time}" for n, time in enumerate(times)]
    return source(name, " | ".join(["k,v:int,t:date_time", *lines]), key, watermark={"column": "t", **watermark})


@pytest.mark.parametrize(
    ("table", "totals"),
    [
        ("k:decimal,v:int | 2.50,1 | 2.5,2", "2.50,3"),
        ("k:float,v:int | -0.0,1 | 0,2", "-0,3"),
        ("k:string?,v:int | ,1 | NULL,2 | ,4", ",5 | ,2"),
    ],
)
def test_equal_values_group_under_the_first_and_null_is_not_empty_text(table, totals, any_size):
    assert output(source("a", table, options={"null_values": ["NULL"]}), aggregate(["k"])) == f"k,total | {totals}"


def test_an_int_groups_with_the_equal_float():
    mixed = transform("emit k = [1, 1.0, 'x'][v]")
    assert output(source("a", "v:int | 0 | 1 | 2"), mixed, aggregate(["k"])) == "k,total | 1,1 | x,2"


@pytest.mark.parametrize("key", ["'nan'.to_float()", "[v]", "{a: v}"])
def test_a_row_with_an_unkeyable_key_fails(key):
    assert output(source("a", "v:int | 1"), transform(f"emit k = {key}"), aggregate(["k"], "emit k = 0")) == "k"
    assert letters("error_category stage") == "aggregate_finalize,aggregate:totals"


def test_a_filter_selects_rows_wherever_it_stands_and_its_error_fails_the_row():
    cxl = "emit total = sum(v)\nemit n = count(*)\nfilter 4 / v < 4"
    assert output(source("a", "v:int | 0 | 1 | 2"), aggregate([], cxl)) == "total,n | 2,1"
    assert letters() == "1,aggregate_finalize,true"


def test_a_total_has_its_smallest_source_row_or_0_and_no_extras():
    rows = source("a", "k,v:int,note:- | B,1,x | A,2,y | A,3,z", "k")
    numbered = transform("emit row = $source.row")
    assert output(rows, aggregate(["k"]), numbered) == "k,total,row | A,5,2 | B,1,1"
    assert output(rows, aggregate([], "filter false\nemit all = collect(v)"), numbered) == "all,row | ,0"


def test_a_grouped_aggregate_of_no_rows_gives_none():
    assert output(source("a", "k,v:int"), aggregate(["k"])) == "k,total"


def test_per_document_gives_nothing_for_a_file_whose_rows_do_not_arrive():
    source("a1", "v | 1 | 2"), source("a2", "v | 0"), source("a3", "v | 4")
    files = source("files", "v:int", glob="a?.csv")
    assert output(files, transform("filter v > 0"), aggregate([], per_document=True)) == "total | 3 | 4"


def test_delay_moves_a_row_between_windows_and_rewriting_the_column_does_not():
    rows, rewrite = timed("a", "00:50", "01:05", "01:20", delay="10m"), transform("emit t = now")
    assert output(rows, rewrite, aggregate([], time_window=HOURLY)) == "total | 3 | 4"


def test_a_date_is_midnight_and_windows_count_from_1970():
    rows = source("a", "v:int,t:date | 1,1969-12-30 | 2,1969-12-31 | 4,1970-01-01", watermark={"column": "t"})
    assert output(rows, aggregate([], time_window={"tumbling": {"size": "2d"}})) == "total | 3 | 4"


def test_lateness_is_decided_before_the_filter():
    assert (
        output(timed("a", "02:00", "00:10"), aggregate([], "filter false\nemit n = count(*)", time_window=HOURLY))
        == "n"
    )
    assert letters("source_row error_category stage") == "2,late_record,time_window:totals"


def test_a_combines_build_side_needs_no_watermark():
    nodes = timed("a", "00:10", "01:10"), source("b", "k | A"), combine("a.k == b.k", "emit v = a.v")
    assert output(*nodes, aggregate([], time_window=HOURLY)) == "total | 1 | 2"


def test_a_late_record_condemns_its_group_under_fail_fast_too():
    run(timed("a", "02:00", "00:10", key="k"), aggregate(["k"], time_window=HOURLY), errors={})
    assert (written(), letters()) == ("k,total", "2,late_record,true | 1,correlated,false")


def windows_of(row, rows, kind):
    """Each as (start, end)."""
    _, key, time = row
    if "session" not in kind:
        size, slide = (
            int(kind.get("hopping", kind.get("tumbling")).get(name, "5m")[:-1]) for name in ("size", "slide")
        )
        return [(start, start + size) for start in range(-10 * slide, 200, slide) if start <= time < start + size]
    times = sorted(other for _, own, other in rows if own == key)
    steps = [(earlier, later) for earlier, later in pairwise(times) if later - earlier > 3]
    start = max([times[0], *(later for _, later in steps if later <= time)])
    return [(start, min([times[-1], *(earlier for earlier, _ in steps if earlier >= time)]) + 3)]


@pytest.mark.parametrize(
    "kind",
    [
        {"tumbling": {"size": "5m"}},
        {"hopping": {"size": "7m", "slide": "3m"}},
        {"hopping": {"size": "2m", "slide": "3m"}},
        {"session": {"gap": "3m"}},
    ],
    ids=str,
)
@pytest.mark.parametrize("mode", ["concat", "interleave"])
def test_time_windows_agree_with_plain_python(kind, mode, any_size):
    rng = random.Random(f"{kind}{mode}")
    lateness = rng.choice([0, 2])
    files = {name: [(name, rng.choice("XY"), 3 * n + rng.randrange(12)) for n in range(12)] for name in "ab"}
    rows = (
        files["a"] + files["b"]
        if mode == "concat"
        else [row for pair in zip(*files.values(), strict=True) for row in pair]
    )
    greatest, counts, late = {}, {}, 0
    for row in rows:
        name, key, time = row
        windows = windows_of(row, rows, kind)
        still_open = [start for start, end in windows if min(greatest.values(), default=-1) < end + lateness]
        late += bool(windows) and not still_open
        for start in still_open:
            greatest[name] = max(time, greatest.get(name, time))
            counts[key, start] = counts.get((key, start), 0) + 1
    in_order = sorted(counts, key=lambda group: group if "session" in kind else group[1])

    def table(lines):
        return " | ".join(
            ["k,t:date_time", *(f"{k},{datetime(1970, 1, 1) + timedelta(minutes=t)}" for _, k, t in lines)]
        )

    sources = [source(name, table(lines), watermark={"column": "t"}) for name, lines in files.items()]
    totals = aggregate(["k"], "emit n = count(*)", time_window=kind, allowed_lateness=f"{lateness}m")
    assert output(*sources, merge("a", "b", mode=mode), totals).split(" | ")[1:] == [
        f"{g[0]},{counts[g]}" for g in in_order
    ]
    assert len(letter_rows()) == late
