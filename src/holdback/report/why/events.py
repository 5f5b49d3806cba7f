"""An event is one thing that happened to the rows of one origin in one step."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum, auto

import polars as pl

from holdback.cxl import READ_SEPARATOR
from holdback.cxl.machine.run import Crowded, Run
from holdback.cxl.machine.steps import Begin, Keep, Step
from holdback.nodes.failures import cell
from holdback.nodes.origin import ORIGIN
from holdback.values import FILE, LINE, Columns


class Event(StrEnum):
    ASKED = auto()  # so that a line of which nothing else is known has a story too
    MADE = auto()  # a total; `values` are those of its group
    ENTERED = auto()  # `index` is the feed
    REACHED = auto()  # `index` is the stage of the step's program
    FILTERED = auto()  # `index` says by which of the program's filters
    COUNTED = auto()  # in the `other` total
    LEFT = auto()  # `detail` is the port
    WRITTEN = auto()
    WRITTEN_IN_TOTAL = auto()  # a total that counts it is written, directly or in a further total
    FAILED = auto()  # `detail` has the reasons, as JSON
    CONDEMNED = auto()  # `other` is the origin at fault
    DEAD_LETTER = auto()  # `detail` is its category


SCHEMA = pl.Schema(
    {ORIGIN: pl.Int64, FILE: pl.UInt32, LINE: pl.UInt32}
    | dict.fromkeys(("step", "run", "index", "other"), pl.Int64)  # `run` counts the step's runs, from 1
    | dict.fromkeys(("event", "detail", "values"), pl.String)
)


def events(rows: pl.DataFrame, event: Event, **fields: pl.Expr | int | str) -> pl.DataFrame:
    given = {name: pl.col(name) for name in (ORIGIN, FILE, LINE) if name in rows} | {"event": pl.lit(event.value)}
    given |= {name: value if isinstance(value, pl.Expr) else pl.lit(value) for name, value in fields.items()}
    columns = (given.get(name, pl.lit(None)).cast(dtype).alias(name) for name, dtype in SCHEMA.items())
    return rows.select(columns).unique([ORIGIN, "step", "index", "other", "detail"], keep="first", maintain_order=True)


def texts(columns: Columns) -> dict[str, pl.Expr]:
    return {str(name): cell(pl.col(name), type_) for name, type_ in columns.items()}


def as_json(values: Mapping[str, pl.Expr]) -> pl.Expr:
    fields = [value.alias(name) for name, value in values.items()]
    return pl.struct(fields).struct.json_encode() if fields else pl.lit("{}")


def filtered(
    rows: pl.DataFrame, steps: Sequence[Step], columns: Columns
) -> Iterator[tuple[int, pl.DataFrame, pl.Expr]]:
    """Runs the compiled program again, a step at a time: each filter's number, the rows it drops, and what it read."""
    run, number, read = Run(rows), 0, ""
    last = max((index for index, step in enumerate(steps) if isinstance(step, Keep)), default=-1)
    try:
        for step in steps[: last + 1]:
            read = step.read if isinstance(step, Begin) else read
            if isinstance(step, Keep):
                dropped = run.frame.filter(run.living() & ~run.living(step.condition))
                shown = {name: columns[name] for name in read.split(READ_SEPARATOR) if name in columns}
                yield number, dropped, as_json(texts(shown))
                number += 1
            step.run(run)
    except Crowded as crowded:
        for piece in crowded.split(rows):
            yield from filtered(piece, steps, columns)
