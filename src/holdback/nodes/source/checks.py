"""What a Source promises about its lines taken together: `unique` and `sort_order`."""

import logging
from collections.abc import Sequence
from typing import Self

import polars as pl

from holdback.config import sort_fields
from holdback.cxl import READ, READ_SEPARATOR
from holdback.errors import Refused
from holdback.nodes.evaluation import Grouping, sift
from holdback.nodes.layout import Layout
from holdback.nodes.origin import ORIGIN, number_of
from holdback.nodes.run import Run
from holdback.nodes.source.config import SourceConfig
from holdback.nodes.step import Step
from holdback.runtime import Notes, Rows, SortKey, fold, lookup, park, sort
from holdback.values import DETAIL, FIELD, FILE, VALUE, hidden, text

_FIRST, _LAST = hidden("first row"), hidden("last row")


class Uniqueness:
    def __init__(self, names: Sequence[str], layout: Layout, source: Step) -> None:
        self.layout, self.source = layout, source
        self.texts = [text(pl.col(name), layout.type_of(name, source.label)) for name in names]
        self.names = list(dict.fromkeys(names))
        self.keys = Grouping(self.names, layout.columns).keys

    def enforce(self, rows: Rows) -> Rows:
        lines = park(rows).stream(rows.engine)
        spans = fold(lines.map(self._span), list(self.keys), lambda _: [pl.min(_FIRST), pl.max(_LAST)])
        repeated = park(spans.filter(pl.col(_FIRST) != pl.col(_LAST)))
        if not repeated.height:
            return lines
        return lookup(lines.with_columns(**self.keys), repeated, list(self.keys)).noting(self._reject)

    def _span(self, frame: pl.DataFrame) -> pl.DataFrame:
        filled = frame.filter(value != "" for value in self.texts)
        return filled.select(**self.keys, **{_FIRST: number_of(), _LAST: number_of()})

    def _reject(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        names, value = ", ".join(self.names), pl.concat_str(self.texts, separator=", ")
        other = pl.when(number_of() == pl.col(_FIRST)).then(_LAST).otherwise(_FIRST)
        detail = pl.format("{} must be unique, but row {} has `{}` too", pl.lit(names), other, value)
        why = {FIELD: pl.lit(names), VALUE: value, DETAIL: detail, READ: pl.lit(READ_SEPARATOR.join(self.names))}
        passed, failed = sift(frame, pl.col(_FIRST).is_not_null(), why)
        self.source.fail(notes, failed, self.layout, category="duplicate_key")
        return self.layout.trim(passed)


class SortClaim:
    def __init__(self, keys: list[SortKey], strict: bool, source: Step) -> None:
        self.keys, self.strict, self.source = keys, strict, source

    @classmethod
    def of(cls, config: SourceConfig, layout: Layout, source: Step) -> Self | None:
        if config.sort_order is None:
            if config.on_unsorted:
                fault = f"the Source `{source.label}` has `on_unsorted` but no `sort_order`"
                raise Refused(fault, at=config.on_unsorted, remedy="add `sort_order`, or remove `on_unsorted`")
            return None
        fields = sort_fields(config.sort_order)
        names = [field.field for field in fields]
        if not names or len(set(names)) < len(names) or any(field.null_order == "drop" for field in fields):
            fault = (
                f"the `sort_order` of the Source `{source.label}` is empty, repeats a field, or has `null_order: drop`"
            )
            raise Refused(fault, at=source.label, remedy="list each field once, with nulls `first` or `last`")
        return cls(layout.sort_keys(fields, source.label), config.on_unsorted == "error", source)

    def enforce(self, rows: Rows, run: Run) -> Rows:
        lines = park(rows).stream(rows.engine)
        narrow = lines.select(ORIGIN, FILE, *(key.value.alias(str(at)) for at, key in enumerate(self.keys)))
        before: list[pl.DataFrame] = []
        pairs = narrow.scan(lambda frame: frame.tail(1), lambda last, tail: [tail] if tail.height else last, before)
        breaks = pl.concat(pairs.map(lambda pair: self._breaks(pl.concat([*pair[1], pair[0]]))))
        for file, earlier, later in breaks.unique(FILE, keep="first", maintain_order=True).iter_rows():
            path, name = run.files[file].file.path, self.source.label
            fault = f"{path} breaks the `sort_order` of `{name}`: row {earlier} belongs after row {later}"
            if self.strict:
                raise Refused(
                    fault, code="E366", at=self.source.label, remedy="sort the file, or set `on_unsorted: warn`"
                )
            logging.getLogger("holdback").warning("W307: %s, so the file is sorted as it is read", fault)
        return sort(lines, [SortKey(pl.col(FILE)), *self.keys]) if breaks.height else lines

    def _breaks(self, frame: pl.DataFrame) -> pl.DataFrame:
        """In each file, the first row that belongs before the one above it."""
        out_of_order = pl.lit(False)
        for at, key in reversed(list(enumerate(self.keys))):
            value = pl.col(str(at))
            above = value.shift()
            by_value = value > above if key.descending else value < above
            by_null = (above if key.nulls_last else value).is_null()
            out_of_order = pl.when(value.eq_missing(above)).then(out_of_order).otherwise(by_value.fill_null(by_null))
        same_file = pl.col(FILE) == pl.col(FILE).shift()
        pairs = frame.select(FILE, number_of().shift().alias("earlier"), number_of(), broken=out_of_order & same_file)
        return pairs.filter("broken").drop("broken").unique(FILE, keep="first", maintain_order=True)
