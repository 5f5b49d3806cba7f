"""Finding the rows that a format cannot write, before any group is judged."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from holdback.errors import EXCERPT_WIDTH
from holdback.formats.output.encoder import Encoder, Fault
from holdback.formats.output.series import as_text
from holdback.formats.output.table import Field, Table
from holdback.values import ANY
from holdback.values.hidden import CATEGORY, DETAIL, FIELD, VALUE, Sifted
from holdback.values.series import flags


def sift(frame: pl.DataFrame, table: Table, encoder: Encoder[Any], known: Iterable[tuple[Field, Fault]]) -> Sifted:
    """`table` has the same rows as `frame`. A row with several unwritable values fails for the first."""
    sink = encoder.layout.sink
    failures = [
        failure for field, fault in known for failure in _failures(sink, [fault], field, pl.Series([field.name]))
    ]
    for field, names, rows in _fields(table, encoder):
        failures += _failures(sink, encoder.faults(field), field, names, rows)
    if not failures:
        return Sifted(frame)
    reasons = pl.concat(failures).unique("row", keep="first", maintain_order=True).sort("row")
    failed = frame[reasons["row"]].with_columns(reasons.drop("row").get_columns())
    return Sifted(frame.filter(~flags(reasons["row"], frame.height)), failed)


def _fields(table: Table, encoder: Encoder[Any]) -> Iterator[tuple[Field, pl.Series, pl.Series | None]]:
    """The values to be tested, with the name of each and, for extras, its row."""
    for field in table.fields:
        if encoder.can_fail(field.name, field.type):
            yield field, pl.Series([field.name]), None
    if table.extras is not None:
        named = [*encoder.layout.joins, *(column.name for column in encoder.layout.schema)]
        rule = pl.when(pl.col("key").is_in(named)).then("key").otherwise(pl.lit(""))
        parts = table.extras.group_by(rule.alias("rule"), maintain_order=True) if named else [(("",), table.extras)]
        for (name,), part in parts:
            if encoder.can_fail(str(name), ANY):
                yield Field(str(name), ANY, part["value"]), part["key"], part["row"]


def _failures(
    sink: str, faults: Iterable[Fault], field: Field, names: pl.Series, rows: pl.Series | None = None
) -> Iterator[pl.DataFrame]:
    for fault in faults:
        found = fault.rows.arg_true()
        if found.is_empty():
            continue
        shown = pl.col(VALUE).str.head(EXCERPT_WIDTH).str.replace_all(r"\p{Cc}", " ")
        opening = pl.lit(f"the Sink `{sink}` cannot write `")
        detail = pl.concat_str(opening, shown, pl.lit("` in `"), FIELD, pl.lit(f"`: {fault.reason}"))
        values = as_text(field.values.gather(found), field.type)
        name = names[0] if len(names) == 1 else names.gather(found)
        yield (
            pl.DataFrame({"row": found if rows is None else rows.gather(found), VALUE: values})
            .with_columns(pl.lit(name).alias(FIELD), pl.lit(fault.category, pl.String).alias(CATEGORY))
            .with_columns(detail.alias(DETAIL))
        )
