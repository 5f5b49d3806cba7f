"""Event-time windows: those that a row falls in, and whether they have closed before it arrives."""

from collections.abc import Iterator, Sequence

import polars as pl

from holdback.config import parse_duration
from holdback.errors import Refused
from holdback.nodes.aggregate.config import TimeWindow
from holdback.nodes.evaluation import sift
from holdback.nodes.failures import cell
from holdback.nodes.origin import EVENT_TIME, step_of
from holdback.nodes.step import Step
from holdback.runtime import Notes, Rows, SortKey, align, fold, lookup, park, sequential, sort
from holdback.values import DATETIME, DETAIL, hidden

WINDOW = hidden("window")  # its start
MAX_OVERLAP = 10_000
_FIRST, _LAST, _END = hidden("first window"), hidden("last window"), hidden("last window's end")
_WATERMARK = hidden("watermark")
_TIME = pl.col(EVENT_TIME)


class TimeWindows:
    def __init__(self, config: TimeWindow, lateness: int, step: Step) -> None:
        self.step, self.lateness = step, lateness
        self.gap = self.size = self.slide = 0
        match config:
            case TimeWindow(tumbling=tumbling, hopping=None, session=None) if tumbling:
                self.size = self.slide = _length(tumbling.size)
            case TimeWindow(tumbling=None, hopping=hopping, session=None) if hopping:
                self.size, self.slide = _length(hopping.size), _length(hopping.slide)
                if self.size > MAX_OVERLAP * self.slide:
                    fault = f"each row would fall in more than {MAX_OVERLAP:,} windows"
                    raise Refused(fault, at=hopping.slide, remedy="make `slide` longer, or `size` shorter")
            case TimeWindow(tumbling=None, hopping=None, session=session) if session:
                self.gap = _length(session.gap)
            case _:
                remedy = "give it exactly one of `tumbling`, `hopping` and `session`"
                raise Refused(f"the `time_window` of `{step.label}` is not clear", at=step.label, remedy=remedy)

    def admit(self, rows: Rows, keys: Sequence[str]) -> Rows:
        """The rows that have an open window."""
        placed = self._in_sessions(rows, keys) if self.gap else rows.noting(self._in_hops)
        return sequential(placed, self._with_watermarks).noting(self._reject_late)

    def spread(self, rows: Rows) -> Rows:
        """A row for each open window of each row."""
        if self.size <= self.slide:
            return rows.with_columns(pl.col(_LAST).alias(WINDOW))
        return rows.expand(self._overlapping)

    def _overlapping(self, frame: pl.DataFrame, _: Notes) -> Iterator[pl.DataFrame]:
        closed_to = (pl.col(_WATERMARK) - self.lateness - self.size) // self.slide * self.slide
        starts = pl.int_ranges(pl.max_horizontal(_FIRST, closed_to + self.slide), pl.col(_LAST) + 1, self.slide)
        for piece in list(frame.iter_slices(max(frame.height * self.slide // self.size, 16))) or [frame]:
            yield piece.with_columns(starts.alias(WINDOW)).explode(WINDOW)

    def _in_hops(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        first, last = ((_TIME - self.size) // self.slide + 1) * self.slide, _TIME // self.slide * self.slide
        placed = frame.with_columns(**{_FIRST: first, _LAST: last, _END: last + self.size}).filter(first <= last)
        self.step.drop(notes, "filtered", frame.height - placed.height)
        return placed

    def _in_sessions(self, rows: Rows, keys: Sequence[str]) -> Rows:
        same_key = pl.all_horizontal(pl.col(key).eq_missing(pl.col(key).shift()) for key in keys)
        opens = (~same_key | (_TIME.diff() > self.gap)).fill_null(True)

        def started(before: list[pl.DataFrame], frame: pl.DataFrame) -> pl.DataFrame:
            joined = pl.concat([*before, frame], how="diagonal")
            start = pl.coalesce(*([_LAST] if before else []), pl.when(opens).then(_TIME))
            return joined.with_columns(start.forward_fill().alias(_LAST)).slice(len(before))

        def scan(batches: Iterator[pl.DataFrame], _: Notes) -> Iterator[pl.DataFrame]:
            before: list[pl.DataFrame] = []
            for batch in batches:
                yield (batch := started(before, batch))
                before = [batch.tail(1)]

        def sessions(numbered: Rows, position: str) -> Rows:
            narrow = numbered.only(position, *keys, EVENT_TIME)
            marked = sequential(sort(narrow, [SortKey(pl.col(name)) for name in (*keys, EVENT_TIME)]), scan)
            ends = marked.select(*keys, _LAST, (_TIME + self.gap).alias(_END))
            spans = park(fold(ends, [*keys, _LAST], lambda _: [pl.max(_END)]))
            return lookup(marked, spans, [*keys, _LAST]).only(position, _LAST, _END)

        return align(rows, sessions)

    def _with_watermarks(self, batches: Iterator[pl.DataFrame], _: Notes) -> Iterator[pl.DataFrame]:
        """A late row cannot raise its Source's greatest time, so only a Source's first accepted row needs care."""
        greatest: dict[int, int] = {}
        for rest in batches:
            while True:
                marks = [
                    pl.when(step_of() == source).then(_TIME).shift().fill_null(time).clip(time).cum_max()
                    for source, time in greatest.items()
                ]
                marked = rest.with_columns(pl.min_horizontal(*marks, pl.lit(None, pl.Int64)).alias(_WATERMARK))
                joining = marked.select((~step_of().is_in(list(greatest)) & ~self._late).arg_true().min()).item()
                done = marked if joining is None else marked.head(joining + 1)
                for source, time in done.filter(~self._late).group_by(step_of()).agg(_TIME.max()).iter_rows():
                    greatest[source] = max(time, greatest.get(source, time))
                yield done
                if (rest := rest.slice(done.height)).is_empty():
                    break

    @property
    def _late(self) -> pl.Expr:
        return (pl.col(_WATERMARK) >= pl.col(_END) + self.lateness).fill_null(False)

    def _reject_late(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        times = (cell(pl.col(name).cast(DATETIME.dtype), DATETIME) for name in (EVENT_TIME, _WATERMARK))
        detail = pl.format("the row is of {}, but rows up to {} came before it, so its window had closed", *times)
        passed, late = sift(frame, self._late, {DETAIL: detail})
        self.step.fail(notes, late, category="late_record", stage=f"time_window:{self.step.label}", tolerated=True)
        return passed


def _length(text: str) -> int:
    if length := parse_duration(text):
        return length
    raise Refused("a time window's length cannot be zero", at=text, remedy="write a duration such as 15m")
