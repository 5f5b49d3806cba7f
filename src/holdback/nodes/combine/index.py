"""Build rows, arranged so that those which may match a row are a few runs found by search."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import polars as pl

from holdback.nodes.evaluation import INDEX
from holdback.runtime import KeyIndex
from holdback.runtime.blocks import size_of
from holdback.values import hidden

BUILD = hidden("build row")
_GROUP, _CLASS, _START, _STOP = "group", "class", "start", "stop"


class Index:
    """Rows are sorted by their equality keys, then by their value in the first range.

    A value in a range is replaced by its rank, so that one integer holds both the group and the value.
    """

    def __init__(self, rows: pl.DataFrame, equalities: Sequence[str], ranges: Mapping[str, str], firsts: bool) -> None:
        """With `firsts`, a row's two earliest matches are enough."""
        self.rows = rows = rows.rechunk()
        self.row_bytes = size_of(rows) // (rows.height + 1)
        self.ranges, self.firsts = ranges, firsts and len(ranges) < 2
        self.keys = KeyIndex(rows, equalities) if equalities else None
        self.unique = self.keys is not None and self.keys.unique and not ranges
        if self.unique:
            return
        self.values = {name: rows[name].to_physical().unique().sort() for name in ranges}
        self.width = rows.height + 2
        group = self.keys.firsts if self.keys else pl.zeros(rows.height, pl.UInt32, eager=True)
        ranks = (self._rank(rows[name], "left") for name in ranges)
        self.ranks = pl.DataFrame([group.cast(pl.Int64).alias(_GROUP), *ranks])
        ranked = self.ranks.with_row_index(BUILD).with_columns(self._class().alias(_CLASS))
        self.classes = [self._arrange(part) for part in ranked.partition_by(_CLASS)]

    def candidates(self, frame: pl.DataFrame, most: int) -> Iterator[tuple[int, int, pl.DataFrame]]:
        """Slices of `frame` that cover it, each with its pairs of INDEX and BUILD in order: about `most` of them."""
        group = self.keys.find(frame) if self.keys else pl.zeros(frame.height, pl.UInt32, eager=True)
        if self.unique or not self.classes:
            found = group if self.unique else group.clear(frame.height)
            yield 0, frame.height, found.to_frame(BUILD).with_row_index(INDEX).drop_nulls()
            return
        limits = pl.DataFrame([group.cast(pl.Int64).alias(_GROUP), *(self._limit(frame[name]) for name in self.ranges)])
        runs = [self._runs(part, limits) for part in self.classes]
        sizes = pl.select(pl.sum_horizontal(run[_STOP] - run[_START] for run in runs)).to_series()
        ends = (sizes.clip(0, 2) if self.firsts else sizes).cum_sum()
        start = 0
        while True:
            stop = max(ends.search_sorted((ends[start - 1] if start else 0) + most, "right"), start + 1)
            pairs = pl.concat(self._pairs(*pair, start, stop) for pair in zip(self.classes, runs, strict=True))
            yield start, stop, self._exact(pairs, limits).sort(INDEX, BUILD) if self.ranges else pairs
            if (start := stop) >= frame.height:
                return

    def _rank(self, values: pl.Series, side: Literal["left", "right"]) -> pl.Series:
        ranks = self.values[values.name].search_sorted(values.to_physical(), side)
        return ranks.cast(pl.Int64).alias(values.name).set(values.is_null(), None)

    def _limit(self, values: pl.Series) -> pl.Series:
        """The rank that matching build rows stay below, or for `>` and `>=` must reach."""
        return self._rank(values, "left" if self.ranges[values.name] in ("<", ">=") else "right")

    def _class(self) -> pl.Expr:
        """One long interval among short ones would widen every search, so each length has its own class."""
        if len(self.ranges) < 2:
            return pl.lit(0)
        (first, first_operator), (second, second_operator), *_ = self.ranges.items()
        place = [pl.col(name).rank("min").over(_GROUP).cast(pl.Int64) for name in (first, second)]
        if first_operator[0] == second_operator[0]:
            return pl.lit(0)
        return ((place[0] - place[1]).abs() + 1).log(8).cast(pl.Int32)

    def _arrange(self, part: pl.DataFrame) -> pl.DataFrame:
        """Each range's column becomes a bound that never falls, which a binary search needs."""
        part = part.sort(_GROUP, *list(self.ranges)[:1], maintain_order=True)
        placed = {name: pl.col(_GROUP) * self.width + pl.col(name) for name in self.ranges}
        bounds = {
            name: value.cum_min(reverse=True) if self.ranges[name][0] == "<" else value.cum_max()
            for name, value in placed.items()
        }
        if self.firsts and self.ranges:
            upward = next(iter(self.ranges.values()))[0] == ">"
            earliest = pl.col(BUILD).cum_min(reverse=upward)
            passed_over = pl.max_horizontal(BUILD, earliest.shift(-1 if upward else 1, fill_value=self.rows.height))
            bounds |= {"earliest": earliest.over(_GROUP), "next": passed_over.cum_min(reverse=upward).over(_GROUP)}
        return part.with_columns(**bounds)

    def _runs(self, part: pl.DataFrame, limits: pl.DataFrame) -> pl.DataFrame:
        group = limits[_GROUP]
        starts, stops = [part[_GROUP].search_sorted(group, "left")], [part[_GROUP].search_sorted(group, "right")]
        for name, operator in self.ranges.items():
            place = part[name].search_sorted(group * self.width + limits[name])
            (stops if operator[0] == "<" else starts).append(place)
        start = pl.max_horizontal(map(pl.lit, starts)).cast(pl.Int64)
        stop = pl.when(pl.all_horizontal(pl.all().is_not_null())).then(pl.min_horizontal(map(pl.lit, stops)))
        return limits.select(start.alias(_START), pl.max_horizontal(start, stop).alias(_STOP)).with_row_index(INDEX)

    def _pairs(self, part: pl.DataFrame, runs: pl.DataFrame, start: int, stop: int) -> pl.DataFrame:
        runs = runs[start:stop].filter(pl.col(_STOP) > pl.col(_START))
        if self.firsts and self.ranges:
            end = runs[_START] if next(iter(self.ranges.values()))[0] == ">" else runs[_STOP] - 1
            both = pl.concat(runs.select(INDEX, part[name].gather(end).alias(BUILD)) for name in ("earliest", "next"))
            return both.filter(pl.col(BUILD) < self.rows.height)
        stops = pl.min_horizontal(_STOP, pl.col(_START) + 2) if self.firsts else pl.col(_STOP)
        places = runs.select(INDEX, pl.int_ranges(_START, stops, dtype=pl.UInt32).alias(BUILD)).explode(BUILD)
        return places.with_columns(part[BUILD].gather(places[BUILD]))

    def _exact(self, pairs: pl.DataFrame, limits: pl.DataFrame) -> pl.DataFrame:
        for name, operator in list(self.ranges.items())[1:]:
            below = self.ranks[name].gather(pairs[BUILD]) < limits[name].gather(pairs[INDEX])
            pairs = pairs.filter(below if operator[0] == "<" else ~below)
        return pairs
