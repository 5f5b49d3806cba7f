"""A Transform's `analytic_window`: adds each `$window` call's result to the rows as a column.

Only the columns that the calls need are dealt by partition and sorted. The rows stay where they are.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl

from holdback.config import sort_fields
from holdback.cxl import Expression, WindowCall
from holdback.errors import Refused
from holdback.nodes.counts import Count
from holdback.nodes.evaluation import INDEX, Grouping
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.nodes.transform.config import WindowConfig
from holdback.nodes.transform.partitions import LISTING, MEMBER, POSITIONAL, Partitions, argument_of, fault_of
from holdback.nodes.transform.pieces import Load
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
from holdback.values import DETAIL, convert, group_key, hidden, unify

_FOUND = hidden("partition found")


class Window:
    def __init__(self, config: WindowConfig, calls: Sequence[WindowCall], step: Step) -> None:
        self.step, self.calls, self.config = step, calls, config
        self.layout = layout = step.feeds[-1].layout  # of the partitioned rows
        for name in config.group_by:
            layout.type_of(name, step.label, "E150b")
        self.own = Grouping(config.group_by, layout.columns)  # how an input row picks its partition
        self.keys, self.own_keys = dict(self.own.keys), dict(self.own.keys)

        fields = sort_fields(config.sort_by)
        peers = {hidden(f"peer {at}"): key for at, key in enumerate(layout.sort_keys(fields, step.label, "E150b"))}
        required = [pl.col(field.field).is_not_null() for field in fields if field.null_order == "drop"]
        self.sort_columns = {name: key.value for name, key in peers.items()}
        self.sort_columns[MEMBER] = pl.all_horizontal(pl.repeat(True, pl.len()), *required)
        self.within = [SortKey(pl.col(MEMBER), descending=True)] if required else []  # the order in a partition
        self.within += [key._replace(value=pl.col(name)) for name, key in peers.items()] + layout.order_keys

        # The results of these are looked up by key, and those of the others by position.
        self.shared = [call for call in calls if len(step.feeds) > 1 or call.function in LISTING]
        others = [call for call in calls if call.function not in LISTING]
        self.by_key = Partitions(self.shared, layout.columns, list(self.keys), list(peers))
        self.by_position = Partitions(others, layout.columns, list(self.keys), list(peers))
        if len(step.feeds) > 1:
            self._look_across()
        elif config.on is not None:
            remedy = "name the Source whose rows make the partitions"
            raise Refused("`on` needs a `source`", at=config.on, remedy=remedy)

    def _look_across(self) -> None:
        """The partitions are those of another Source, so the keys on both sides must be of one type."""
        config, label, own = self.config, self.step.label, self.step.feeds[0].layout
        if call := next((call for call in self.calls if call.function in POSITIONAL), None):
            fault = f"`$window.{call.function}` needs the row's own position, which `{config.source}` does not hold"
            raise Refused(fault, code="E200", at=config.source, remedy=f"remove `source` from the window of `{label}`")
        if config.on is not None and len(config.group_by) != 1:
            fault = "`on` needs exactly one `group_by` field"
            raise Refused(fault, at=config.on, remedy="remove `on`, or the other fields")
        fields = list(dict.fromkeys(config.group_by))
        names = fields if config.on is None else [config.on]
        for key, name, theirs in zip(self.keys, names, fields, strict=False):
            own_type, their_type = own.type_of(name, label, "E150b"), self.layout.columns[theirs]
            if (common := unify(own_type, their_type)) is None:
                fault = f"`{name}` is {own_type}, and cannot be looked up in `{theirs}`, which is {their_type}"
                raise Refused(fault, code="E200", at=name, remedy="declare both with one type")
            self.own_keys[key] = group_key(convert(pl.col(name), own_type, common), common)
            self.keys[key] = group_key(convert(pl.col(theirs), their_type, common), common)
        self.own = Grouping(names, own.columns)

    def annotate(self, rows: Rows, others: Sequence[Rows], run: Run) -> Rows:
        narrow = partial(self._narrow, self.step.variable_columns(self.layout, run))

        def results(numbered: Rows, position: str) -> Rows:
            return self._sorted(numbered.map(partial(narrow, [position])), partial(self.by_position.results, position))

        if not others and self.by_position.calls:
            rows = align(rows, results)
        if others or self.shared:
            rows = rows if others else settled(rows)
            partitioned = others[0].counted((self.step.number, Count.FOLDED)) if others else rows
            summaries = park(self._sorted(partitioned.map(partial(narrow, [])), self.by_key.summaries).map(_found))
            rows = shared_out(rows.with_columns(**self.own_keys), summaries, list(self.keys))
        return rows.map(self._with_faults) if self.calls else rows

    def _narrow(self, variables: list[pl.Expr], also: list[str], frame: pl.DataFrame) -> pl.DataFrame:
        frame, kept = frame.with_columns(variables), [*also, *self.layout.order]
        for call in self.calls:
            if call.argument is not None:
                frame = _attempt(call.argument, frame, argument_of(call), fault_of(call))
                kept += [argument_of(call), fault_of(call)]
            kept += [call.column] if call.column else []
        return frame.select(*dict.fromkeys(kept), **self.keys, **self.sort_columns)

    def _sorted(self, rows: Rows, work: Callable[[Sequence[Load]], Iterator[pl.DataFrame]]) -> Rows:
        """Each task gets whole partitions, sorted: in one frame if they fit, else in pieces."""

        def task(pieces: Sequence[Load], _: Notes) -> Iterator[pl.DataFrame]:
            return work(pieces)

        def in_one(load: Load) -> pl.DataFrame:
            frame = load()  # partitions need only stand together, and their numbers sort faster than their keys
            partition = SortKey(pl.lit(KeyIndex(frame, list(self.keys)).firsts))
            return sort_frame(frame, [partition, *self.within])

        engine, parts = rows.engine, []
        for bucket in hash_buckets(rows, list(self.keys)):
            if bucket.fits(engine.limits):
                parts.append(partial(task, [partial(in_one, bucket.load)]))
            else:
                # Written once more, since each piece is loaded several times.
                order = [*(SortKey(pl.col(name)) for name in self.keys), *self.within]
                pieces = park(sort(bucket.stream(engine), order)).pieces(engine.limits.bucket_bytes)
                parts.append(partial(task, [piece.load for piece in pieces]))
        return Stream(engine, parts, len(parts))

    def _with_faults(self, frame: pl.DataFrame) -> pl.DataFrame:
        names = ", ".join(self.own.types)
        homeless = pl.any_horizontal(False, *(pl.col(n).is_null() for n in self.own.types), *self.own.unfit.values())
        detail = f"the row is in no window partition: its {names} is empty or not a plain value"
        faults = [pl.when(homeless).then(pl.lit(detail))]
        if _FOUND in frame:
            detail = f"no row of `{self.config.source}` has this row's {names}"
            faults.append(pl.when(pl.col(_FOUND).is_null()).then(pl.lit(detail)))
        return frame.with_columns(
            pl.coalesce(*faults, *([call.fault] if call.fault in frame else [])).alias(call.fault)
            for call in self.calls
        )


def _found(summaries: pl.DataFrame) -> pl.DataFrame:
    return summaries.with_columns(pl.lit(True).alias(_FOUND))


def _attempt(expression: Expression, frame: pl.DataFrame, into: str, fault: str) -> pl.DataFrame:
    """Keeps every row: one that fails has a null value, and the detail in `fault`."""
    passed, failed = expression.evaluate(frame.with_row_index(INDEX), into)
    passed = passed.with_columns(pl.lit(None, pl.String).alias(fault))
    if failed is not None:
        failed = failed.select(*frame.columns, INDEX, pl.col(DETAIL).alias(fault))
        passed = pl.concat([passed, failed], how="diagonal").sort(INDEX)
    return passed.drop(INDEX)
