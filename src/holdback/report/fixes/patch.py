"""Laying fixes over one batch of a Source's cells."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl
from msgspec import Struct

from holdback.errors import Error
from holdback.formats import Block, Input
from holdback.formats.input.source import reread
from holdback.nodes.origin import NUMBER_BITS, ORIGIN
from holdback.report.fixes.cells import as_text, corrected, digests, stacked
from holdback.report.fixes.entries import refusal
from holdback.report.fixes.sheet import DROP, EMPTY, WHOLE_LINE
from holdback.runtime import Notes, Table
from holdback.values import ANY, FILE, LINE, box_value, hidden, text

APPLIED, STALE, LINES = ("fixes", "applied"), ("fixes", "stale"), ("fixes", "lines")
CHECK = hidden("check")  # of a fixed line: its digest as it was read


class Span(NamedTuple):
    """The fixes from one origin to another, which a batch loads only if it has such a line."""

    first: int
    last: int
    fixes: Table

    @property
    def steps(self) -> range:
        return range(self.first >> NUMBER_BITS, (self.last >> NUMBER_BITS) + 1)


class SourcePatch(Struct, frozen=True):
    reader: Input
    spans: Sequence[Span]
    path: str
    keeps_lines: bool  # as text, under LINES and the Source's number

    def __call__(self, cells: pl.DataFrame, blocks: Mapping[int, Block], notes: Notes, /) -> pl.DataFrame:
        first, last = cells[ORIGIN][0], cells[ORIGIN][-1]
        near = [span.fixes.load() for span in self.spans if span.first <= last and span.last >= first]
        checks = pl.DataFrame(schema={ORIGIN: pl.Int64, CHECK: pl.String})
        if near and (fixes := pl.concat(near).filter(pl.col(ORIGIN).is_between(first, last))).height:
            named = cells[fixes[ORIGIN].unique() - first]
            checks = named.select(ORIGIN, digests(as_text(named, self.reader.schema), self.reader.schema).alias(CHECK))
            fixes, holds = fixes.join(checks, on=ORIGIN), (pl.col("check") == pl.col(CHECK)).fill_null(True)
            notes.put(STALE, fixes.filter(~holds)[[LINE]])
            fixes = fixes.filter(holds).sort(ORIGIN, LINE).unique([ORIGIN, "field"], keep="first", maintain_order=True)
            notes.count(APPLIED, fixes.height)
            cells = self._applied(fixes, cells, blocks)
        if self.keeps_lines:
            lines = as_text(cells, self.reader.schema).join(checks, on=ORIGIN, how="left")
            notes.put((*LINES, first >> NUMBER_BITS), lines)
        return cells

    def _applied(self, fixes: pl.DataFrame, cells: pl.DataFrame, blocks: Mapping[int, Block]) -> pl.DataFrame:
        """A whole line is replaced before its cells are."""
        stays = ~pl.col(ORIGIN).is_in(fixes.filter(pl.col("now") == box_value(DROP))[ORIGIN].implode())
        cells, fixes = cells.filter(stays), fixes.filter(stays)
        if (whole := fixes.filter(pl.col("field") == WHOLE_LINE)).height:
            places = whole[[ORIGIN]].join(cells[[ORIGIN, FILE, LINE]], on=ORIGIN, maintain_order="left")
            by_file = whole.with_columns(places[FILE]).group_by(FILE, maintain_order=True)
            records = [self._read_again(own, blocks[file]) for (file,), own in by_file]
            new = stacked(records, self.reader.schema).drop(LINE).hstack(places)
            cells = stacked([cells.join(whole, on=ORIGIN, how="anti"), new], self.reader.schema).sort(ORIGIN)
        for column in self.reader.schema:
            if (own := fixes.filter(pl.col("field") == str(column.field))).height:
                now = cells[[ORIGIN]].join(own, on=ORIGIN, how="left", maintain_order="left")["now"]
                cells = cells.with_columns(corrected(cells[column.name], now, column, self.reader))
        return cells

    def _read_again(self, fixes: pl.DataFrame, block: Block) -> pl.DataFrame:
        """A record for each fix."""
        texts = fixes.select(text(pl.col("now"), ANY).replace(EMPTY, "")).to_series()
        if not texts.str.contains(r"[\r\n]").any():
            with suppress(Error):  # they are tried one by one below, to name the one at fault
                together = reread(block, "\n".join(texts))
                if together is not None and together.height == together[LINE].n_unique() == fixes.height:
                    return together
        records = [self._record(block, written, line) for written, line in zip(texts, fixes[LINE], strict=True)]
        return stacked(records, self.reader.schema)

    def _record(self, block: Block, written: str, line: int) -> pl.DataFrame:
        fault, remedy = "`now` is not one whole line of that file", f"correct it, or leave the line out with {DROP}"
        with suppress(Error):
            if (cells := reread(block, written)) is None:
                fault = "in this format a whole line cannot be rewritten"
                remedy = f"correct the file itself, or leave the line out with {DROP}"
            elif cells.height == 1:
                return cells
            if self.reader.reading.split_to_rows:
                fault = "under `split_to_rows`, `now` must give exactly one row, so that later rows keep their numbers"
                remedy = f"correct the file itself, or leave the line out with {DROP}"
        raise refusal(self.path, [pl.Series([line])], fault, remedy)
