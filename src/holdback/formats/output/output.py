"""A Sink's way from rows to files. It is made at plan time, with every check that needs no data."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import count, dropwhile
from typing import Any, BinaryIO, Self

import polars as pl

from holdback.config import plain
from holdback.errors import Refused, did_you_mean
from holdback.formats.output.columns import Choice
from holdback.formats.output.config import SinkFormat
from holdback.formats.output.encoder import Encoder, Fault, Layout
from holdback.formats.output.joining import join_fault, read_joins
from holdback.formats.output.ordinary import ordinary_frame
from holdback.formats.output.paths import Naming, PathTemplate, PieceNames, Target
from holdback.formats.output.pieces import Run
from holdback.formats.output.scaling import TOO_LARGE, may_round, scaled, scaled_type, too_large
from holdback.formats.output.series import contents, through
from holdback.formats.output.sifting import Finding, sift
from holdback.formats.output.table import Field, Table
from holdback.formats.output.writer import Encoded, Writer
from holdback.formats.registry import Format, choose_format
from holdback.formats.schema import MAX_COLUMNS, load_schema
from holdback.values import ANY, Columns, group_key
from holdback.values.hidden import EXTRAS, FILE, Sifted
from holdback.values.series import nulls


class Output:
    def __init__(
        self,
        config: SinkFormat,
        *,
        node: str,
        columns: Columns,
        stored_as: Mapping[str, str] = {},
        emitted: Collection[str] | None = None,
        may_have_extras: bool = False,
        multiple: Collection[str] = (),
        sources: Mapping[str, str] = {},
        merged: bool = False,
    ) -> None:
        """
        stored_as: the frame's name for a column, where that is not its own.
        emitted: what the Transform before the Sink emits.
        multiple: the columns that a Source declares so.
        sources: the `path` of each Source upstream.
        merged: rows no longer have one input file.
        """
        format = choose_format(config.type, config.path, config.options)
        schema = load_schema(config.schema or [])
        joins = read_joins(config.join_values or ())
        self._scales = {column.name: column.scale for column in schema if column.scale is not None}
        named = dict.fromkeys(self._scales, "schema") | dict.fromkeys(joins, "join_values")
        if config.split and config.split.group_key is not None:
            named[config.split.group_key] = "split.group_key"
        self.choice = choice = Choice(config, columns, emitted, may_have_extras, named)
        self._template = PathTemplate(config.path, sources, merged)
        self._pieces = PieceNames(config.split.naming) if config.split else None
        self._inputs = {name: (stored_as.get(name, name), type) for name, type in columns.items()}
        self._extra_names: Sequence[str] = ()

        types = {
            name: scaled_type(columns.get(source, ANY), self._scales.get(name))
            for name, source in choice.sources.items()
        }
        self._rounded = {
            name: self._inputs[source]
            for name, source in choice.sources.items()
            if name in self._scales and source in columns and may_round(columns[source], self._scales[name])
        }
        arrays = [name for name, source in choice.sources.items() if source in multiple]
        self.layout = Layout(node, config, format.options, types, arrays, schema, joins)
        module = format.module("writer")
        encoder: type[Encoder[Any]] = module.ENCODER
        _check_keys(self.layout, format, encoder, columns, choice.carries_extras)
        self.layout.options_as(module.Options)  # so that a writer which heeds none still refuses unknown ones
        self.encoder = encoder(self.layout)

        read = {self._inputs[source][0] for source in choice.sources.values() if source in columns}
        hidden = {EXTRAS: choice.carries_extras, FILE: self._template.per_file}
        self.reads = frozenset(read | {name for name, is_read in hidden.items() if is_read})
        self.needs_extra_names = choice.carries_extras and encoder.has_fixed_columns
        # The second is all that counts once it is known that no row has extras.
        self.can_fail_without_extras = bool(self._rounded) or any(
            self.encoder.can_fail(name, type) for name, type in types.items() if choice.sources[name] in columns
        )
        self.can_fail = self.can_fail_without_extras or (choice.carries_extras and self.encoder.can_fail("", ANY))

    def sift(self, frame: pl.DataFrame) -> Sifted:
        """Fail the rows that hold a value which the format cannot write."""
        if self.can_fail if EXTRAS in frame else self.can_fail_without_extras:
            return sift(frame, self._table(frame), self.encoder, self._overflows(frame))
        return Sifted(frame)

    def extra_names(self, frame: pl.DataFrame) -> list[str]:
        """The extras that these rows add to the columns, in the order first seen."""
        return self._extras(frame).without_extras(self.choice.unwritten_extras).extra_names()

    def with_extras(self, names: Sequence[str]) -> Self:
        if len(self.layout.columns) + len(names) > MAX_COLUMNS:
            remedy = "set `include_unmapped: false`, or write JSON, in which each row has its own fields"
            raise self.layout.fatal(f"would have more than {MAX_COLUMNS:,} columns", remedy)
        output = copy(self)
        output._extra_names = list(names)
        return output

    def encode(self, frame: pl.DataFrame) -> Encoded:
        """The rows must have passed `sift`."""
        if not frame.height:
            return Encoded(())
        runs, warnings = [], []
        for part in frame.partition_by(FILE) if self._template.per_file else [frame]:
            table = self._table(part)
            groups = self._groups(table)
            if self.encoder.has_fixed_columns:
                table = table.widened(self._extra_names)
            runs.append(Run(part[FILE][0] if self._template.per_file else None, self.encoder.encode(table), groups))
            warnings += self.encoder.warnings(table)
        watched = self.choice.watched_extras
        present = self._extras(frame).extra_names() if watched else []
        return Encoded(runs, [name for name in watched if name in present], warnings)

    def frame(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The output's columns in ordinary Polars types, as a Parquet file would hold them."""
        return ordinary_frame(self._table(frame).widened(self._extra_names))

    def writer(self, naming: Naming, create: Callable[[Target], BinaryIO]) -> Writer:
        return Writer(self, self._template.paths(naming), create)

    def targets(self, naming: Naming) -> list[Target]:
        """The files that are known before any row is read. Of a split, that is the first piece."""
        return [self.target(path, 1) for path in dict.fromkeys(self._template.paths(naming).values())]

    def sequels(self, naming: Naming, written: Collection[str]) -> Iterator[Iterator[Target]]:
        """For each series of a split, the pieces that would have followed those written, without end."""
        for path in dict.fromkeys(self._template.paths(naming).values()) if self._pieces else ():
            yield dropwhile(lambda piece: piece.path in written, map(partial(self.target, path), count(1)))

    def target(self, path: str, piece: int) -> Target:
        config = self.layout.config
        return Target(
            self._pieces.path(path, piece) if self._pieces else path,
            config.if_exists,
            config.unique_suffix_width,
            config.write_meta,
            plain(config.storage_options),
            self.layout.sink,
            config.path,
        )

    def blank(self, *, has_rows: bool) -> Table:
        fields = [Field(name, type, nulls(0, type.dtype)) for name, type in self.layout.columns.items()]
        has_extras = self.encoder.has_fixed_columns and (has_rows or not fields)
        return Table(0, fields).widened(self._extra_names if has_extras else ())

    def _table(self, frame: pl.DataFrame) -> Table:
        extras = self._extras(frame)
        mapped = {extra.name: extra.values for extra in extras.extra_fields(self.choice.mapped_extras)}
        fields = []
        for name, source in self.choice.sources.items():
            column, type = self._inputs.get(source, (source, ANY))
            values = mapped[source] if source in mapped else frame.get_column(column)
            if name in self._scales:
                values = scaled(values, type, self._scales[name])
            fields.append(Field(name, self.layout.columns[name], values))
        return extras.without_extras(self.choice.unwritten_extras)._replace(fields=fields)

    def _overflows(self, frame: pl.DataFrame) -> Iterator[Finding]:
        for name, (column, type) in self._rounded.items():
            values = frame.get_column(column)
            yield Finding(Field(name, type, values), Fault(too_large(values, type, self._scales[name]), TOO_LARGE))

    def _extras(self, frame: pl.DataFrame) -> Table:
        """With no fields, and with those extras too that are not written as they are."""
        table = Table(frame.height, ())
        return table.with_extras(contents(frame[EXTRAS])) if self.choice.carries_extras and EXTRAS in frame else table

    def _groups(self, table: Table) -> pl.Series | None:
        split = self.layout.config.split
        if split is None or split.group_key is None:
            return None
        named = (field for field in table.fields if field.name == split.group_key)
        field = next(named, None) or table.extra_fields([split.group_key])[0]
        return through(field.values, group_key, field.type)


def _check_keys(
    layout: Layout, format: Format, encoder: type[Encoder[Any]], inputs: Columns, carries_extras: bool
) -> None:
    """The keys whose sense depends on the format, or on which columns are written."""
    config, split = layout.config, layout.config.split
    if encoder.has_fixed_columns and not layout.columns and not carries_extras:
        raise Refused(f"the Sink `{layout.sink}` has no columns to write", at=config.path, remedy="shorten `exclude`")
    for join in layout.joins.values():
        if "join_values" not in encoder.keys:
            raise join_fault(join, f"cannot be joined in {format.label} output", "remove `join_values`")
        if join.field not in layout.columns and (join.field in inputs or not carries_extras):
            remedy = did_you_mean(join.field, layout.columns)
            layout.warn(f"`join_values` names `{join.field}`, which is not written under that name; {remedy}")
    if split and split.max_bytes and "max_bytes" not in encoder.keys:
        message = f"`split.max_bytes` cannot be used for {format.label}: a file's size is known only once it is closed"
        raise Refused(message, at=config.path, remedy="use `max_records`")
    if split and (key := split.group_key) is not None and key not in layout.columns and not carries_extras:
        message = f"`split.group_key` is `{key}`, which is not an output column"
        raise Refused(message, at=key, remedy=did_you_mean(key, layout.columns))
    changed = {
        "include_header": not config.include_header,
        "repeat_header": split and not split.repeat_header,
        "preserve_nulls": config.preserve_nulls,
    }
    for key, is_changed in changed.items():
        if is_changed and key not in encoder.keys:
            layout.warn(f"`{key}` has no effect on {format.label} output")
