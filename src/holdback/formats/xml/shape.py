"""From the dotted fields of XML records to cells."""

import polars as pl

from holdback.formats.input.fanning import Occurrences, Shape
from holdback.formats.input.fields import KEY, ROW, VALUE, Fields, by_field, extras_of, repeats
from holdback.formats.input.reader import native_cell
from holdback.formats.schema import Column
from holdback.formats.xml.fields import HOLDER, STARTS
from holdback.values import ARRAY, FLOAT, Kind, box
from holdback.values.boxes import TAGS
from holdback.values.series import evaluate, listed, mended, spread

_FLOAT = r"^-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


class XmlShape(Shape):
    def occurrences(self, fields: Fields, index: int) -> Occurrences:
        split = self.splits[index]
        name = str(split.field)
        is_start = KEY.eq(name) & STARTS
        # An element's name may have a dot of its own, so only what follows a start in its row can lie inside.
        within = (KEY.eq(name) | KEY.str.starts_with(name + ".")) & (pl.when(is_start).then(ROW).forward_fill() == ROW)
        entries = fields.entries.with_columns(within=within.fill_null(False))
        inner, outer = (entries.filter(choice).drop("within") for choice in (pl.col("within"), ~pl.col("within")))
        rows = inner.filter(is_start)["row"]
        inner = inner.with_columns(row=is_start.cum_sum() - 1)
        if split.mode == "extract":
            last_part, rest = pl.lit(name.rpartition(".")[2]), KEY.str.slice(len(name) + 1)
            inner = inner.with_columns(key=pl.when(KEY.eq(name)).then(last_part).otherwise(rest))
        later = [str(other.field) for other in self.splits[index + 1 :]]
        return Occurrences(outer, rows, inner.filter(~HOLDER | KEY.is_in(pl.Series(later, dtype=pl.String).implode())))

    def cells(self, fields: Fields) -> pl.DataFrame:
        records, entries = fields.records, fields.entries.filter(~HOLDER.fill_null(False))
        declared, others = by_field(entries, [column.field for column in self.columns])
        repeated = [repeats(others).drop_nulls("value").select("row", "key").head(1)]
        cells = []
        for column in self.columns:
            rows, values = declared[column.field]
            if not column.multiple and len(twice := rows.filter(rows == rows.shift())):
                repeated.append(twice.head(1).to_frame().with_columns(key=pl.lit(str(column.field))))
            else:
                cells.append(_cells(values, rows, records.height, column).alias(column.name))
        for row, key in pl.concat(repeated).sort("row", maintain_order=True).head(1).iter_rows():
            remedy = (
                "declare it with `multiple: true`; for a row each, name its element in `record_path` or `split_to_rows`"
            )
            raise fields.fault(row, f"the field `{key[:80]}` is repeated in one record", remedy)
        if self.extras:
            others = others.filter(VALUE.is_not_null())
            cells.append(extras_of(others, _inferred(others["value"]), records.height))
        return records.hstack(cells)


def _cells(values: pl.Series, rows: pl.Series, height: int, column: Column) -> pl.Series:
    arrange = listed if column.multiple else spread
    if column.kind is not Kind.ANY:
        return arrange(values, rows, height)
    boxed = box(pl.first(), ARRAY) if column.multiple else pl.first()
    return evaluate(arrange(_inferred(values), rows, height), native_cell(boxed))


def _inferred(texts: pl.Series) -> pl.Series:
    """Boxes. A text is an int only if it would be written back as it is."""
    text = pl.first()
    is_int = text.cast(pl.Int64, strict=False).cast(pl.String) == text
    tag = pl.when(is_int).then(pl.lit(TAGS[Kind.INT])).when(text.is_in(["true", "false"])).then(pl.lit(TAGS[Kind.BOOL]))
    boxes = evaluate(texts, tag.otherwise(pl.lit(TAGS[Kind.STRING])) + text)
    number = text.str.slice(1).cast(pl.Float64)
    as_float = pl.when(number.is_finite()).then(box(number, FLOAT)).otherwise(text)
    is_float = texts.str.contains(_FLOAT) & texts.str.contains("[.eE]")
    return mended(boxes, is_float, lambda floats: evaluate(floats, as_float))
