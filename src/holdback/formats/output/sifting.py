"""Finding the rows that a format cannot write, before any group is judged."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from holdback.errors import EXCERPT_WIDTH
from holdback.formats.output.encoder import Encoder, Fault
from holdback.formats.output.series import as_text, concat
from holdback.formats.output.table import Field, Table
from holdback.values import ANY
from holdback.values.hidden import CATEGORY, DETAIL, FIELD, VALUE, Sifted
from holdback.values.series import flags


class Finding(NamedTuple):
    field: Field
    fault: Fault
    extras: pl.DataFrame | None = None  # the `row` and `key` of each value, if these are extras


def sift(frame: pl.DataFrame, table: Table, encoder: Encoder[Any], known: Iterable[Finding]) -> Sifted:
    """`table` has the same rows as `frame`. A row with several unwritable values fails for the first."""
    findings = chain(known, _findings(table, encoder))
    failures = [_failures(encoder.layout.sink, finding) for finding in findings if finding.fault.rows.any()]
    if not failures:
        return Sifted(frame)
    reasons = pl.concat(failures).unique("row", keep="first", maintain_order=True).sort("row")
    failed = frame[reasons["row"]].with_columns(reasons.drop("row").get_columns())
    return Sifted(frame.filter(~flags(reasons["row"], frame.height)), failed)


def _findings(table: Table, encoder: Encoder[Any]) -> Iterator[Finding]:
    tested: list[tuple[Field, pl.DataFrame | None]] = [(field, None) for field in table.fields]
    if table.extras is not None:
        named = [*encoder.layout.joins, *(column.name for column in encoder.layout.schema)]
        rule = pl.when(pl.col("key").is_in(named)).then("key").otherwise(pl.lit(""))
        parts = table.extras.group_by(rule.alias("rule"), maintain_order=True) if named else [(("",), table.extras)]
        tested += [(Field(str(name), ANY, part["value"]), part) for (name,), part in parts]
    for field, extras in tested:
        if encoder.can_fail(field.name, field.type):
            yield from (Finding(field, fault, extras) for fault in encoder.faults(field))


def _failures(sink: str, finding: Finding) -> pl.DataFrame:
    field, fault, extras = finding
    found = fault.rows.arg_true()
    places = found.to_frame("row").with_columns(key=pl.lit(str(field.name))) if extras is None else extras[found]
    values = as_text(field.values.gather(found), field.type).alias(VALUE)
    shown = values.str.head(EXCERPT_WIDTH).str.replace_all(r"\p{Cc}", " ")
    detail = concat(f"the Sink `{sink}` cannot write `", shown, "` in `", places["key"], f"`: {fault.reason}")
    category = pl.lit(fault.category, pl.String).alias(CATEGORY)
    return places.select("row", values, pl.col("key").alias(FIELD), category, detail.alias(DETAIL))
