"""One step of a Combine: finds each row's matches in one build input."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl

from holdback.nodes.combine.config import CombineConfig
from holdback.nodes.combine.index import BUILD, Index
from holdback.nodes.combine.links import Link
from holdback.nodes.combine.narrowing import relevant
from holdback.nodes.evaluation import INDEX
from holdback.nodes.failures import WHY
from holdback.nodes.origin import ORIGIN, source_row
from holdback.nodes.step import Step
from holdback.runtime import Narrowing, Notes, Rows, join, park, sort, stack
from holdback.runtime.blocks import size_of
from holdback.values import CATEGORY, DETAIL, FILE, LINE, MAP, box, hidden
from holdback.values.series import flags

_HOLDS, _SENT = hidden("holds"), hidden("sent")

type Reject = Callable[[Notes, pl.DataFrame | None], None]
type Watch = Callable[[pl.DataFrame, bool, Notes], None]  # joined rows, and whether they are all of each left row's


class Matching:
    def __init__(self, link: Link, config: CombineConfig, step: Step, reject: Reject, needed: set[str] | None) -> None:
        """`needed` are the build columns that anything reads; None if a failure may have to show them all."""
        self.link, self.config, self.step, self.reject, self.side = link, config, step, reject, link.side
        self.kept = [column for column in self.side.names.values() if needed is None or column in needed]

    def join(self, rows: Rows, build: Rows, variables: list[pl.Expr], watch: Watch | None) -> Rows:
        link = self.link
        table = park(sort(build, self.side.layout.order_keys).noting(partial(self._key_build, variables)))
        firsts = self.config.match == "first" and not link.residuals
        index = partial(Index, equalities=link.equalities, ranges=link.ranges, firsts=firsts)
        size = rows.engine.limits.batch_bytes

        def probe(frame: pl.DataFrame, pieces: Sequence[Index], notes: Notes) -> Iterator[pl.DataFrame]:
            parts = [frame]
            if self.config.match == "collect" and len(pieces) == 1 and frame.height:
                # Boxing the matches takes several times their room.
                parts = list(frame.iter_slices(max(frame.height * size // (2 * size_of(frame)), 1)))
            for joined in (one for part in parts for one in self._probe(size, part, pieces, notes)):
                if watch:
                    watch(joined, len(pieces) == 1, notes)
                yield joined

        narrowing = Narrowing(list(link.ranges), partial(relevant, link, firsts)) if firsts or link.ranges else None
        return join(rows.noting(self._key), table, link.equalities, index, probe, narrowing)

    def _key_build(self, variables: list[pl.Expr], frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        passed, failed = self.link.keyed(self.side.qualified(frame, variables), build=True)
        if failed is not None:
            self.step.fail(notes, self.side.restored(failed, *WHY), self.side.layout)
        self.step.absorb(notes, passed.height)
        keys = [one.column for one in self.link.comparisons]
        return passed[[*keys, *(column for column in self.kept if column in passed)]].drop_nulls(keys)

    def _key(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        passed, failed = self.link.keyed(frame, build=False)
        self.reject(notes, failed)
        return passed

    def _probe(self, size: int, frame: pl.DataFrame, pieces: Sequence[Index], notes: Notes) -> Iterator[pl.DataFrame]:
        keys = [one.column for one in self.link.comparisons]
        rows = frame.drop(keys)
        earlier: list[pl.DataFrame] = []  # the matches in the pieces so far
        for number in range(len(pieces)):
            if number > 1 and self.config.match != "collect":
                earlier = [self._deciding(stack(earlier).sort(INDEX, maintain_order=True))]
            index = pieces[number]
            pair_bytes = size_of(frame) // (frame.height + 1) + size_of(index.rows) // (index.rows.height + 1) + 32
            for start, stop, pairs in index.candidates(frame, size // pair_bytes + 1):
                builds = index.rows.drop(keys)
                matches = self._tested(rows, pairs.select(INDEX, *builds[pairs[BUILD]] if builds.width else ()))
                if number < len(pieces) - 1:
                    if self.config.match == "all":
                        yield self._beside(rows, sound := _sound(matches))
                        self.step.create(notes, sound.height)
                    earlier.append(matches if self.config.match == "collect" else self._deciding(matches))
                    continue
                if earlier:
                    within = pl.col(INDEX).is_between(start, stop, closed="left")
                    matches = stack([*(one.filter(within) for one in earlier), matches]).sort(
                        INDEX, maintain_order=True
                    )
                single = index.unique and not earlier
                yield self._settle(rows[start:stop], matches.with_columns(pl.col(INDEX) - start), single, notes)

    def _tested(self, rows: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
        """The pairs that pass the residuals, and with WHY those on which one fails."""
        if not self.link.residuals:
            return pairs
        passed, faults = self._beside(rows, pairs, INDEX).with_row_index(BUILD), []
        for residual in self.link.residuals:
            passed, failed = residual.evaluate(passed, _HOLDS)
            passed = passed.filter(_HOLDS).drop(_HOLDS)
            faults += [] if failed is None else [failed[[BUILD, *pairs.columns, *WHY]]]
        passed = passed[[BUILD, *pairs.columns]]
        return (stack([passed, *faults]).sort(BUILD) if faults else passed).drop(BUILD)

    def _deciding(self, matches: pl.DataFrame) -> pl.DataFrame:
        """A row's first two matches and its faults are all that its outcome depends on."""
        sound = _sound(matches)
        firsts = sound.filter(pl.col(INDEX).ne_missing(pl.col(INDEX).shift(2)))
        firsts = firsts.with_columns(pl.lit(self.config.match == "all").alias(_SENT))
        return stack([firsts, _first_of_each(matches.drop_nulls(DETAIL))]) if DETAIL in matches else firsts

    def _settle(self, rows: pl.DataFrame, matches: pl.DataFrame, single: bool, notes: Notes) -> pl.DataFrame:
        """`single`: no row can have two matches."""
        faults = [_first_of_each(matches.drop_nulls(DETAIL))] if DETAIL in matches else []
        matches = _sound(matches)
        later = matches.clear() if single else matches.filter(pl.col(INDEX).eq_missing(pl.col(INDEX).shift()))
        if later.height and self.config.expect:
            faults.append(self._ambiguous(_first_of_each(matches), _first_of_each(later)))
        elif later.height and self.config.match == "first":
            sentence = f"`{self.step.label}` took the first of several matches for {{}} rows; `expect: one` fails them"
            self.step.remark(notes, sentence, later[INDEX].n_unique())
        standing = pl.repeat(True, rows.height, eager=True)
        if faults and (failed := _first_of_each(stack(faults).sort(INDEX, maintain_order=True))).height:
            self.reject(notes, self._beside(rows, failed))
            standing = ~flags(failed[INDEX], rows.height)
            matches = matches.filter(standing.gather(matches[INDEX]))
        if self.config.match == "collect":
            return self._collected(rows, matches).filter(standing)
        if self.config.match == "first" and later.height:
            matches = _first_of_each(matches)
        matched = flags(matches[INDEX], rows.height) if matches.height != rows.height or later.height else standing
        if _SENT in matches:
            matches = matches.filter(pl.col(_SENT).ne_missing(True)).drop(_SENT)
        self.step.create(notes, matches.height - int(matched.sum()))
        missed = (standing & ~matched).arg_true().alias(INDEX)
        if len(missed) and self.config.on_miss == "null_fields":
            matches = stack([matches, missed.to_frame()]).sort(INDEX, maintain_order=True)
        elif len(missed):
            self.step.drop(notes, "unmatched", len(missed))
            if self.config.on_miss == "error":
                notes.put(
                    (self.step.number, "misses"), rows[missed[:1]].select(ORIGIN, FILE, LINE, row=source_row(rows))
                )
        whole = matches.height == rows.height and (self.config.match == "first" or single)
        return rows.hstack(matches.drop(INDEX).get_columns()) if whole else self._beside(rows, matches)

    def _ambiguous(self, firsts: pl.DataFrame, seconds: pl.DataFrame) -> pl.DataFrame:
        def numbers(matches: pl.DataFrame) -> pl.Series:
            restored = self.side.restored(matches)
            return restored.select(source_row(restored)).to_series()

        firsts = firsts.filter(pl.col(INDEX).is_in(seconds[INDEX].implode()))
        said = pl.lit(f"`{self.side.qualifier}` should have one match for this row")
        detail = pl.format(
            "{}, but its rows {} and {} both match", said, pl.lit(numbers(firsts)), pl.lit(numbers(seconds))
        )
        return seconds.select(INDEX, detail.alias(DETAIL), pl.lit("ambiguous_match").alias(CATEGORY))

    def _collected(self, rows: pl.DataFrame, matches: pl.DataFrame) -> pl.DataFrame:
        entries = pl.concat_list(
            pl.struct(key=pl.lit(str(name)), value=box(pl.col(self.side.column(name)), type_))
            for name, type_ in self.side.layout.columns.items()
        )
        hidden_columns = [name for name in matches.columns if name.startswith(hidden(f"{self.side.qualifier} "))]
        lists = (
            matches.with_columns(box(entries, MAP).alias(BUILD)).group_by(INDEX).agg(BUILD, pl.first(*hidden_columns))
        )
        joined = rows.with_row_index(INDEX).join(lists, on=INDEX, how="left", maintain_order="left")
        return joined.with_columns(pl.col(BUILD).fill_null([]))

    def _beside(self, rows: pl.DataFrame, matches: pl.DataFrame, *also: str) -> pl.DataFrame:
        return rows[matches[INDEX]].hstack(matches.drop({INDEX, _SENT} - {*also}, strict=False).get_columns())


def _sound(matches: pl.DataFrame) -> pl.DataFrame:
    return matches.filter(pl.col(DETAIL).is_null()).drop(WHY) if DETAIL in matches else matches


def _first_of_each(matches: pl.DataFrame) -> pl.DataFrame:
    return matches.filter(pl.col(INDEX).ne_missing(pl.col(INDEX).shift()))
