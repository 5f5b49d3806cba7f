"""A run with fixes equals a run on the corrected input."""

import json
import random
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import holdback
from tests.report.fixes.harness import pipeline, rows, save, source

FIELDS = {"id": "string", "dept": "nullable(string)", "qty": "int", "price": "decimal", "rate": "nullable(float)"}
WIDTH = 6


def write_text(path, lines, record, head="", separator="\n", tail=""):
    """A line that is a string is broken."""
    Path(path).write_text(head + separator.join(one if isinstance(one, str) else record(one) for one in lines) + tail)


def as_csv(line):
    return ",".join(line.values())


def as_fixed(line):
    return "".join(value.rjust(WIDTH) for value in line.values())


def as_json(line):
    def value(name, text):
        return text if name in ("qty", "price", "rate") and text[-1:].isdigit() else json.dumps(text)

    return "{" + ", ".join(f'"{name}": {value(name, text)}' for name, text in line.items()) + "}"


def as_xml(line):
    return "<r>" + "".join(f"<{name}>{text}</{name}>" for name, text in line.items()) + "</r>"


def write_xlsx(path, lines):
    book = openpyxl.Workbook()
    for cells in [FIELDS, *(line.values() for line in lines)]:
        book.active.append([int(text) if text.isdigit() else text for text in cells])
    book.save(path)


def write_parquet(path, lines):
    frame = pl.DataFrame(lines)
    frame.with_columns(pl.col("rate").replace("", None).cast(pl.Float64)).write_parquet(path)


POSITIONS = [{"start": WIDTH * index, "width": WIDTH} for index in range(len(FIELDS))]
# How a file is written, how a whole line is, and the Source's own keys.
FORMATS = {
    "csv": (lambda path, lines: write_text(path, lines, as_csv, ",".join(FIELDS) + "\n"), as_csv, {}),
    "txt": (lambda path, lines: write_text(path, lines, as_fixed), as_fixed, {"type": "fixed_width"}),
    "ndjson": (lambda path, lines: write_text(path, lines, as_json), as_json, {}),
    "json": (lambda path, lines: write_text(path, lines, as_json, "[", ",\n", "]"), as_json, {}),
    "xml": (
        lambda path, lines: write_text(path, lines, as_xml, "<a>", "\n", "</a>"),
        None,
        {"options": {"record_path": "a/r"}},
    ),
    "xlsx": (write_xlsx, None, {}),
    "parquet": (write_parquet, None, {}),
}


def good_line(rng):
    values = (rng.choice("ABCD"), rng.choice(["ENG", "OPS", ""]), rng.choice("123"), rng.choice(["1.50", "4"]))
    return dict(zip(FIELDS, (*values, rng.choice(["3", "0.5", ""])), strict=True))


def outputs(**options):
    result = holdback.run("pipeline.yaml", **options)
    letters = result.dead_letters.collect().select("_cxl_dlq_error_category", *FIELDS).rows()
    return Path("out.csv").read_bytes(), Path("sums.csv").read_bytes(), letters


def check_equivalence(extension, seed):
    rng, (write, whole_line, keys), path = random.Random(seed), FORMATS[extension], f"in.{extension}"
    places = POSITIONS if extension == "txt" else [{}] * len(FIELDS)
    schema = [
        {"name": name, "type": type_} | place for (name, type_), place in zip(FIELDS.items(), places, strict=True)
    ]
    pipeline(source(path=path, schema=schema, **keys))
    faults = [{}, {"qty": "x"}, {"qty": "0"}, {"price": "?"}, {"qty": "y", "price": "-1"}, *[None] * bool(whole_line)]
    lines = [
        good_line(rng) | fault if fault is not None else "17" for fault in [{}, *faults, *rng.choices(faults, k=4)]
    ]
    write(path, lines)
    holdback.fix("pipeline.yaml")

    corrected, fixes = dict(enumerate(lines, 1)), []
    for row in {row["row"]: row for row in rows()}.values():
        number, good = int(row["row"]), good_line(rng)
        if rng.random() < 0.15:
            fixes.append(row | {"now": "<drop>"})
            del corrected[number]
        elif row["column"] == "*":
            fixes.append(row | {"now": whole_line(good)})
            corrected[number] = good
        else:
            changes = {name: good[name] for name in FIELDS if rng.random() < 0.7}
            fixes += [row | {"column": name, "now": value or "<empty>"} for name, value in changes.items()]
            corrected[number] = corrected[number] | changes
    rng.shuffle(fixes)
    save(fixes)
    with_fixes = outputs(fixes="fixes.csv")
    write(path, list(corrected.values()))
    assert with_fixes == outputs()


@pytest.mark.parametrize("extension", FORMATS)
def test_a_run_with_fixes_equals_a_run_on_the_corrected_input(extension, folder):
    check_equivalence(extension, seed=len(extension))


@pytest.mark.parametrize("any_size", ["spilled"], indirect=True)
def test_that_holds_where_batches_are_small_and_differ_in_dtype(any_size, folder):
    check_equivalence("ndjson", seed=11)
