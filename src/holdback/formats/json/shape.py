"""From JSON objects to dotted fields, and from those to cells."""

import polars as pl

from holdback.formats.input.fanning import Occurrences, Shape
from holdback.formats.input.fields import KEY, MAX_NAME_BYTES, ROW, VALUE, Fields, by_field, extras_of, repeats
from holdback.formats.input.header import extras_column
from holdback.formats.json.values import boxes_of, cells_of, members_of, occurrences_in
from holdback.values import Kind
from holdback.values.series import listed, nulls, spread

_IS_OBJECT = VALUE.str.starts_with("{")


class JsonShape(Shape):
    @property
    def declared_objects(self) -> list[str]:
        return [str(column.field) for column in self.columns if column.kind in (Kind.MAP, Kind.ANY)]

    def flattened(self, fields: Fields, done: int) -> Fields:
        """Objects give way to their members, except those that are declared or that a split after `done` names."""
        whole = self.declared_objects + [str(split.field) for split in self.splits[done:]]
        entries = fields.entries
        while (opened := entries.select(_IS_OBJECT & ~KEY.is_in(whole) if whole else _IS_OBJECT).to_series()).any():
            entries = entries.with_row_index("place")
            parents = entries.filter(opened)
            for row in parents.filter(KEY.str.len_bytes() > MAX_NAME_BYTES)["row"]:
                fault = f"the dotted name of an object is longer than the limit of {MAX_NAME_BYTES} bytes"
                raise fields.fault(row, fault, "declare its outermost key as a column of type map")
            inner = members_of(parents["value"])
            children = parents[inner["row"]].with_columns(key=KEY + "." + inner["key"], value=inner["value"])
            entries = entries.filter(~opened).merge_sorted(children, "place").drop("place")
        return fields._replace(entries=entries)

    def occurrences(self, fields: Fields, index: int) -> Occurrences:
        split, (records, entries, blame) = self.splits[index], fields
        name = str(split.field)
        holders = entries.filter(KEY.eq(name))
        _refuse_clash(holders, fields)
        found = occurrences_in(holders["value"])
        items = holders[found["row"]].with_columns(found["value"])
        rows, items = items["row"], items.drop("row").with_row_index("row")
        objects, inner = items.filter(_IS_OBJECT), items.filter(~_IS_OBJECT)
        own = members_of(objects["value"])
        own = objects[own["row"]].with_columns(own["key"], own["value"])
        if split.mode == "extract":
            inner = inner.with_columns(key=pl.lit(name.rpartition(".")[2]))
        else:
            own = own.with_columns(key=name + "." + KEY)
        inner = pl.concat([inner, own]).sort("row", maintain_order=True)
        flat = self.flattened(Fields(records[rows], inner, blame), index + 1)
        return Occurrences(entries.filter(KEY.ne(name)), rows, flat.entries)

    def cells(self, fields: Fields) -> pl.DataFrame:
        records = fields.records
        declared, others = by_field(fields.entries, [column.field for column in self.columns])
        # No object has a key twice, so only a name with a dot can stand twice.
        _refuse_clash(others.filter(KEY.str.contains(".", literal=True)), fields)
        cells = []
        for column in self.columns:
            found = declared[column.field]
            if "." in column.field and not found["row"].is_unique().all():
                if not column.multiple:
                    _refuse_clash(found.with_columns(key=pl.lit(str(column.field))), fields)
                found = _merged(found, records.height)
            cells.append(cells_of(spread(found["value"], found["row"], records.height), column).alias(column.name))
        if self.extras:
            cells.append(extras_of(others, boxes_of(others["value"]), records.height))
        return records.hstack(cells)

    def uniform_cells(self, lines: pl.Series, values: dict[str, pl.Series]) -> pl.DataFrame:
        """As `cells`, where every record has the same fields, and each of them is a column already."""
        absent = nulls(len(lines))
        cells = [cells_of(values.get(column.field, absent), column).alias(column.name) for column in self.columns]
        records = lines.to_frame().hstack(cells)
        if not self.extras:
            return records
        declared = {column.field for column in self.columns}
        others = {name: pl.lit(boxes_of(texts)) for name, texts in values.items() if name not in declared}
        return records.with_columns(extras_column(others))


def _merged(found: pl.DataFrame, height: int) -> pl.DataFrame:
    """Where a row has several values, they become one array."""
    several = found.filter(ROW.is_duplicated())
    items = occurrences_in(several["value"])
    arrays = "[" + listed(items["value"], several["row"].gather(items["row"]), height).list.join(",") + "]"
    merged = arrays.to_frame("value").with_row_index("row").drop_nulls()
    return pl.concat([merged, found]).unique("row", keep="first").sort("row")


def _refuse_clash(entries: pl.DataFrame, fields: Fields) -> None:
    for row, key in repeats(entries).select("row", "key").head(1).iter_rows():
        remedy = "rename one of the keys, or declare that field with `multiple: true` to get both values"
        raise fields.fault(row, f"two keys flatten to the one name `{key[:80]}`", remedy)
