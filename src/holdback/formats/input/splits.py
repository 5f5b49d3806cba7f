"""The checks on `split_values` and `split_to_rows`."""

from collections.abc import Sequence
from itertools import permutations

from holdback.errors import Refused, did_you_mean
from holdback.formats.input.config import SourceFormat, SplitToRows, SplitValues
from holdback.formats.registry import Format
from holdback.formats.schema import Column


def checked_splits(
    config: SourceFormat, columns: Sequence[Column], format_: Format
) -> tuple[dict[str, SplitValues], list[SplitToRows]]:
    values = [SplitValues(entry) if isinstance(entry, str) else entry for entry in config.split_values]
    rows = [SplitToRows(entry) if isinstance(entry, str) else entry for entry in config.split_to_rows]
    multiple = [column.field for column in columns if column.multiple]
    _refuse_repeats([*(entry.field for entry in values), *(entry.field for entry in rows)], "is split twice")
    _refuse_repeats([entry.position_column for entry in rows if entry.position_column], "takes two positions")
    for entry in values:
        _check_values(entry, multiple, format_)
    _check_rows(rows, multiple, format_)
    by_field = {entry.field: entry for entry in values}
    for column in columns:
        if column.multiple and format_.is_flat and column.field not in by_field:
            fault = f"is `multiple`, but a {format_.label} cell holds only one text"
            raise column.refused(fault, f"say how to cut it: `split_values: [{column.field}]`", "E361")
    return by_field, rows


def _check_values(entry: SplitValues, multiple: list[str], format_: Format) -> None:
    field = entry.field
    if field not in multiple:
        remedy = "add `multiple: true` to its column, and name it here as the input does"
        nearest = f"; {did_you_mean(field, multiple)}" if multiple else ""
        raise _refused(field, "is in `split_values`, but is not the field of a `multiple` column", remedy + nearest)
    if not entry.delimiter:
        raise _refused(field, "has an empty `delimiter`", "give the text that stands between its items")
    if (entry.escape is not None or entry.json) and format_.name != "csv":
        raise _refused(field, "has `escape` or `json`, which are for CSV only", "remove it")
    if entry.escape is not None and entry.json:
        raise _refused(field, "has both `escape` and `json`", "keep one of them")
    if entry.escape is not None and not (
        len(entry.escape) == len(entry.delimiter) == 1 and entry.escape != entry.delimiter
    ):
        raise _refused(field, "has an unusable `escape`", "`escape` and `delimiter` must be two different characters")


def _check_rows(rows: list[SplitToRows], multiple: list[str], format_: Format) -> None:
    for entry in rows:
        if not format_.is_nested:
            raise _refused(entry.field, "is in `split_to_rows`, which is for JSON and XML", "use `split_values`")
        if entry.field in multiple:
            raise _refused(entry.field, "is in `split_to_rows`, but its column is `multiple`", "keep one of the two")
    for outer, inner in permutations(rows, 2):
        if inner.field.startswith(f"{outer.field}.") and (format_.name != "json" or outer.mode != "split"):
            remedy = "nested fields can be split only in JSON, with `mode: split` on the outer one"
            raise _refused(inner.field, f"lies inside `{outer.field}`, which is in `split_to_rows` too", remedy)


def _refuse_repeats(names: list[str], fault: str) -> None:
    for at, name in enumerate(names):
        if name in names[:at]:
            raise _refused(name, fault, "keep one entry for it")


def _refused(field: str, fault: str, remedy: str) -> Refused:
    return Refused(f"the field `{field}` {fault}", code="E358", at=field, remedy=remedy)
