"""A Source: reads and numbers lines, types their cells, and copies their keys."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from holdback.config import parse_duration, sort_fields
from holdback.errors import Fatal, Refused, did_you_mean
from holdback.formats import Input, Records
from holdback.formats.input.reader import ReadBlock
from holdback.formats.input.typing.multiple import FatalCell
from holdback.formats.registry import compression_of
from holdback.nodes.counts import Count
from holdback.nodes.layout import ANY_SCALE, Key, Layout
from holdback.nodes.origin import BAGGAGE, EVENT_TIME, ORIGIN, number_of, origin_of
from holdback.nodes.run import Patch, Run
from holdback.nodes.source.checks import SortClaim, Uniqueness
from holdback.nodes.source.config import SourceConfig
from holdback.nodes.source.cutting import Cut, cut
from holdback.nodes.source.reading import Position, Read, read
from holdback.nodes.step import ONLY_PORT, Feed, Node, Site, Step
from holdback.runtime import Notes, Rows, Stream, park
from holdback.values import (
    ANY,
    CATEGORY,
    DATE,
    DATETIME,
    DECIMAL,
    EXTRAS,
    FILE,
    LINE,
    MAP,
    STRING,
    Kind,
    Type,
    box,
    group_key,
    text,
)


class SourceNode(Node, frozen=True, kw_only=True):
    config: SourceConfig

    def plan(self, site: Site, feeds: Sequence[Feed]) -> Step:
        return Source(self, site)


class Source(Step):
    def __init__(self, node: SourceNode, site: Site) -> None:
        super().__init__(node, site, [])
        self.stage = "source"
        self.folder = site.folder
        self.config = config = node.config
        self.input = Input(config, node=node.name, folder=site.folder, date_formats=site.date_formats)
        columns = self.input.columns
        self.layout = Layout(
            columns=columns,
            baggage=BAGGAGE,
            origins=frozenset([self.number]),
            keys_after=len(columns),
            sources={self.label: config.path or ""},
            extras_from=frozenset([self.number] if self.input.may_have_extras else []),
            multiple=frozenset(column.name for column in self.input.schema if column.multiple),
            untimed=f"the Source `{self.label}` declares no `watermark`",
        )
        self.control_topic = (self.number, "control totals")
        self.added: list[pl.Expr] = []
        self._add_key()
        self._add_event_time()
        self.uniqueness = Uniqueness(config.unique, self.layout, self) if config.unique else None
        self.sort_claim = SortClaim.of(config, self.layout, self)
        self.cross_row = self.uniqueness is not None
        if any(map(compression_of, [*self.input.discovery.named, config.glob or ""])):
            self.sequential = "a compressed file is unpacked from its start"
        for name in config.control_totals:
            if self.layout.type_of(name, self.label).kind not in (Kind.INT, Kind.FLOAT, Kind.DECIMAL):
                raise Refused(
                    f"`{name}` has no control total, as it is no number", at=name, remedy="remove it from the list"
                )
        self.ports = {ONLY_PORT: self.layout}

    def _add_key(self) -> None:
        config, columns = self.config, self.layout.columns
        fields = config.key_fields
        if not fields:
            if config.correlation_group is not None:
                fault = f"the Source `{self.label}` has a `correlation_group` but no key"
                raise Refused(fault, code="E153", at=config.correlation_group, remedy="add `correlation_key`")
            return
        for name in fields:
            if name not in columns or columns[name].kind in (Kind.ARRAY, Kind.MAP):
                fault = f"the `correlation_key` names `{name}`, which is no single-valued column of `{self.label}`"
                raise Refused(fault, code="E153", at=name, remedy=did_you_mean(name, columns.keys() - {name}))
        parts = [_key_part(pl.col(name), columns[name]) for name in fields]
        domain = f"group {config.correlation_group}" if config.correlation_group else f"source {self.name}"
        key = Key(domain, fields, tuple(type_ for _, type_ in parts))
        self.added += [part.alias(name) for name, (part, _) in zip(key.parts, parts, strict=True)]
        claimed = tuple(field.field for field in sort_fields(config.sort_order or []))
        self.layout = self.layout.but(
            keys=(key,),
            key_names=fields,
            baggage={**self.layout.baggage, **key.blanks},
            order=() if claimed[: len(fields)] == fields else tuple(key.parts),
        )

    def _add_event_time(self) -> None:
        if (watermark := self.config.watermark) is None:
            return
        name = watermark.column
        type_ = self.layout.type_of(name, self.label, "E154")
        if (
            type_ not in (DATE, DATETIME)
            or next(column for column in self.input.schema if column.name == name).nullable
        ):
            fault = f"the `watermark` column `{name}` of `{self.label}` must be a date or date_time that is never null"
            raise Refused(fault, code="E155", at=name, remedy="declare it as plain `date` or `date_time`")
        parse_duration(watermark.idle_timeout)
        moment = pl.col(name).cast(DATETIME.dtype).to_physical() - parse_duration(watermark.delay)
        self.added.append(moment.alias(EVENT_TIME))
        self.layout = self.layout.but(untimed="", baggage={**self.layout.baggage, EVENT_TIME: pl.lit(None, pl.Int64)})

    def run(self, inputs: Sequence[Rows], run: Run) -> Mapping[str, Rows]:
        size = sum(file.file.size for file in run.files if file.step == self.number)
        expected = size // run.engine.limits.block_bytes + 1
        blocks: Stream[Read] = Stream(run.engine, self._reads(run), expected)
        numbered = blocks.scan(lambda batch: batch.reach, Position.then, Position())
        paths = [file.path for _, _, file in run.files]
        rows = numbered.noting(partial(self._lines, paths, run.row_limit, run.patches.get(self.name)))
        if self.uniqueness:
            rows = self.uniqueness.enforce(rows)
        if self.sort_claim:
            rows = self.sort_claim.enforce(rows, run)
        if self.is_counted:
            rows = park(rows).stream(run.engine)
            run.memory.setdefault("row counts", {})[self.number] = self.rows_read(run)
        return {ONLY_PORT: rows}

    @property
    def is_counted(self) -> bool:
        """Whether CXL reads how many rows it has, so that none can go on until all are read."""
        return ("source", "count") in self.variables.built_ins_read

    def named_files(self) -> list[str]:
        return [path if "://" in path else str(self.folder / path) for path in self.input.discovery.named]

    def rows_read(self, run: Run) -> int:
        return run.engine.notes.counts[self.number, Count.CREATED]

    def conclude(self, run: Run) -> None:
        if run.row_limit is None and self.rows_read(run) < self.config.min_rows:
            fault = f"`{self.label}` has {self.rows_read(run)} rows, under its `min_rows` of {self.config.min_rows}"
            raise Fatal(fault, at=self.label, remedy="check that the delivery is complete")

    def _reads(self, run: Run) -> Iterator[partial[list[Read]]]:
        extras, empty = self.number in run.with_extras, True
        own = {number: file for number, (step, _, file) in enumerate(run.files) if step == self.number}
        for cuts in cut(self.input, own, extras, run):
            if not empty and run.halted(self.number):
                return
            empty = False
            yield partial(read, cuts)
        if empty:
            blank = pl.DataFrame(schema={LINE: pl.UInt32} | ({EXTRAS: MAP.dtype} if extras else {}))
            yield partial(read, [Cut(0, 0, partial(ReadBlock, Records(blank, 0)))])

    def _lines(
        self, paths: Sequence[str], limit: int | None, patch: Patch | None, placed: tuple[Read, Position], notes: Notes
    ) -> pl.DataFrame:
        batch, before = placed
        cells = batch.cells if limit is None else batch.cells.head(max(limit - before.rows, 0))
        height = cells.height
        numbers = pl.int_range(before.rows + 1, before.rows + height + 1)
        cells = cells.with_columns(origin_of(self.number, numbers), batch.lines_after(before))
        self.create(notes, height)
        if patch is not None and height:
            cells = patch(cells, batch.blocks, notes)
            self.drop(notes, "a fix", height - cells.height)
        if cells.is_empty():
            blank = cells.with_columns(
                pl.lit(None, type_.dtype).alias(name) for name, type_ in self.layout.columns.items()
            )
            return self.layout.trim(blank.with_columns(self.added))
        try:
            passed, failed, written = self.input.typed(cells)
        except FatalCell as error:
            row, file, line = cells.select(number_of(), FILE, LINE).row(error.index)
            error.message = f"row {row} of `{self.label}` ({paths[file]}, line {line}): {error.message}"
            raise
        self._note_amounts(passed, notes)
        if failed is not None and written is not None:
            self._reject(failed, written, notes)
        return self.layout.trim(passed.with_columns(self.added))

    def _reject(self, failed: pl.DataFrame, written: pl.DataFrame, notes: Notes) -> None:
        """`written` has the cells of the `failed` lines as the file has them."""
        self._note_amounts(failed, notes)
        for name in self.config.control_totals:
            unreadable = failed[name].is_null() & written[name].ne_missing("")
            notes.count((self.number, Count.UNREADABLE, name), int(unreadable.sum()))
        notes.count((self.number, Count.MISTYPED), int((failed[CATEGORY] == self.category).sum()))
        self.fail(notes, failed.with_columns(self.added).with_columns(_as_written(written, self.layout)), self.layout)

    def _note_amounts(self, lines: pl.DataFrame, notes: Notes) -> None:
        if self.config.control_totals:
            notes.put(self.control_topic, lines[[ORIGIN, *self.config.control_totals]])


def _key_part(value: pl.Expr, type_: Type) -> tuple[pl.Expr, Type]:
    """Parts are equal where the values are, sort as they do, and are null where they are empty."""
    if type_ == DECIMAL:
        return group_key(value, type_), ANY_SCALE
    if type_.kind in (Kind.STRING, Kind.ANY):
        return pl.when(text(value, type_) != "").then(group_key(value, type_)), type_
    return value, type_


def _as_written(written: pl.DataFrame, layout: Layout) -> list[pl.Series | pl.Expr]:
    return [
        box(pl.lit(written[name]), STRING).alias(name) if type_ == ANY else written[name]
        for name, type_ in layout.columns.items()
    ]
