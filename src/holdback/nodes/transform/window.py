"""A Transform's `analytic_window`: adds each `$window` call's result to the rows as a column.

Only the columns that the calls need are dealt by partition and sorted. The rows stay where they are.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from holdback.config import sort_fields
from holdback.cxl import WindowCall
from holdback.errors import Refused
from holdback.nodes.evaluation import Grouping, attempt
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.nodes.transform.config import WindowConfig
from holdback.nodes.transform.partitions import (
    LISTING,
    MEMBER,
    POSITIONAL,
    Load,
    Partitions,
    Work,
    argument_of,
    fault_of,
)
from holdback.nodes.transform.sharing import shared_out
from holdback.runtime import (
    KeyIndex,
    Notes,
    Rows,
    SortKey,
    Stream,
    align,
    hash_buckets,
    park,
    settled,
    sort,
    sort_frame,
)
from holdback.values import convert, group_key, hidden, unify

_FOUND = hidden("partition found")


class Window:
    def __init__(self, config: WindowConfig, calls: Sequence[WindowCall], step: Step) -> None:
        self.step, self.calls, self.config = step, calls, config
        self.layout = layout = step.feeds[-1].layout  # of the partitioned rows
        for name in config.group_by:
            layout.type_of(name, step.label, "E150b")
        self.grouping = Grouping(config.group_by, layout.columns)
        self.keys = dict(self.grouping.keys)
        fields = sort_fields(config.sort_by)
        peers = layout.sort_keys(fields, step.label, "E150b")
        self.narrow = {hidden(f"peer {at}"): key.value for at, key in enumerate(peers)}
        self.sort_keys = [SortKey(pl.col(name)) for name in self.keys]
        if required := [pl.col(field.field).is_not_null() for field in fields if field.null_order == "drop"]:
            self.sort_keys.append(SortKey(pl.col(MEMBER), descending=True))
        self.sort_keys += [key._replace(value=pl.col(name)) for name, key in zip(self.narrow, peers, strict=True)]
        self.sort_keys += layout.order_keys
        # The results of these are looked up by key, and those of the others by position.
        self.shared = [call for call in calls if len(step.feeds) > 1 or call.function in LISTING]
        self.by_key, self.by_position = (
            Partitions(some, layout.columns, list(self.keys), list(self.narrow))
            for some in (self.shared, [call for call in calls if call.function not in LISTING])
        )
        self.narrow[MEMBER] = pl.all_horizontal(pl.repeat(True, pl.len()), *required)

        self.own = self.grouping  # how an input row picks its partition
        self.own_keys = self.keys
        if len(step.feeds) > 1:
            self._look_across()
        elif config.on is not None:
            raise Refused(
                "`on` needs a `source`", at=config.on, remedy="name the Source whose rows make the partitions"
            )

    def _look_across(self) -> None:
        config, label, own = self.config, self.step.label, self.step.feeds[0].layout
        if call := next((call for call in self.calls if call.function in POSITIONAL), None):
            fault = f"`$window.{call.function}` needs the row's own position, which `{config.source}` does not hold"
            raise Refused(fault, code="E200", at=config.source, remedy=f"remove `source` from the window of `{label}`")
        if config.on is not None and len(config.group_by) != 1:
            raise Refused(
                "`on` needs exactly one `group_by` field", at=config.on, remedy="remove `on`, or the other fields"
            )
        names = config.group_by if config.on is None else [config.on]
        self.own_keys = dict(self.keys)
        for key, name, theirs in zip(list(self.keys), names, config.group_by, strict=False):
            types = own.type_of(name, label, "E150b"), self.layout.columns[theirs]
            if (common := unify(*types)) is None:
                fault = f"`{name}` is {types[0]}, and cannot be looked up in `{theirs}`, which is {types[1]}"
                raise Refused(fault, code="E200", at=name, remedy="declare both with one type")
            self.own_keys[key] = group_key(convert(pl.col(name), types[0], common), common)
            self.keys[key] = group_key(convert(pl.col(theirs), types[1], common), common)
        self.own = Grouping(names, own.columns)

    def annotate(self, rows: Rows, others: Sequence[Rows], run: Run) -> Rows:
        narrow = partial(self._narrow, self.step.variable_columns(self.layout, run))

        def results(numbered: Rows, position: str) -> Rows:
            return self._sorted(numbered.map(partial(narrow, [position])), partial(self.by_position.results, position))

        if not others and self.by_position.calls:
            rows = align(rows, results)
        if others or self.shared:
            partitioned = others[0].noting(self._absorb) if others else (rows := settled(rows))
            summaries = park(self._sorted(partitioned.map(partial(narrow, [])), self.by_key.summaries).map(self._found))
            rows = shared_out(rows.map(lambda frame: frame.with_columns(**self.own_keys)), summaries, list(self.keys))
        return rows.map(self._with_faults) if self.calls else rows

    def _narrow(self, variables: list[pl.Expr], also: list[str], frame: pl.DataFrame) -> pl.DataFrame:
        frame, kept = frame.with_columns(variables), [*also, *self.layout.order]
        for call in self.calls:
            if call.argument is not None:
                frame = attempt(call.argument, frame, argument_of(call), fault_of(call))
                kept += [argument_of(call), fault_of(call)]
            kept += [call.column] if call.column else []
        return frame.select(*dict.fromkeys(kept), **self.keys, **self.narrow)

    def _sorted(self, rows: Rows, work: Work) -> Rows:
        """Each task gets whole partitions, sorted: in one frame if they fit, else in pieces."""

        def task(pieces: Sequence[Load], _: Notes) -> Iterator[pl.DataFrame]:
            return work(pieces)

        def in_one(load: Load) -> pl.DataFrame:
            frame = load()  # partitions need only stand together, and their numbers sort faster than their keys
            partition = SortKey(pl.lit(KeyIndex(frame, list(self.keys)).firsts))
            return sort_frame(frame, [partition, *self.sort_keys[len(self.keys) :]])

        engine, parts = rows.engine, []
        for bucket in hash_buckets(rows, list(self.keys)):
            if bucket.fits(engine.limits):
                parts.append(partial(task, [partial(in_one, bucket.load)]))
            else:
                pieces = park(sort(bucket.stream(engine), self.sort_keys)).pieces(engine.limits.bucket_bytes)
                parts.append(partial(task, [piece.load for piece in pieces]))
        return Stream(engine, parts, len(parts))

    def _absorb(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        self.step.absorb(notes, frame.height)
        return frame

    def _found(self, summaries: pl.DataFrame) -> pl.DataFrame:
        return summaries.with_columns(pl.lit(True).alias(_FOUND))

    def _with_faults(self, frame: pl.DataFrame) -> pl.DataFrame:
        names = ", ".join(self.own.types)
        homeless = [*(pl.col(name).is_null() for name in self.own.types), *self.own.unfit.values()]
        faults = [
            pl.when(pl.any_horizontal(False, *homeless)).then(
                pl.lit(f"the row is in no window partition: its {names} is empty or not a plain value")
            )
        ]
        if _FOUND in frame:
            faults.append(
                pl.when(pl.col(_FOUND).is_null()).then(
                    pl.lit(f"no row of `{self.config.source}` has this row's {names}")
                )
            )
        return frame.with_columns(
            pl.coalesce(*faults, *([call.fault] if call.fault in frame else [])).alias(call.fault)
            for call in self.calls
        )
