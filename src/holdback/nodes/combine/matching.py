"""One step of a Combine: finds each row's matches in one build input."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial

import polars as pl
from msgspec import Struct

from holdback.nodes.combine.choice import Choice, beside, in_order
from holdback.nodes.combine.index import BUILD, Index
from holdback.nodes.combine.links import Link
from holdback.nodes.evaluation import INDEX, cut
from holdback.nodes.failures import WHY
from holdback.runtime import Narrowing, Notes, Rows, join, park, sort, stack
from holdback.runtime.blocks import size_of
from holdback.values import hidden

_HOLDS, _PAIR = hidden("holds"), hidden("pair")

type Watch = Callable[[pl.DataFrame, bool, Notes], None]  # joined rows, and whether they are all of each left row's


class Matching(Struct, frozen=True):
    link: Link
    choice: Choice
    needed: Container[str]  # the build columns that anything reads
    reject: Callable[[Notes, pl.DataFrame | None], None]

    def join(self, rows: Rows, build: Rows, variables: list[pl.Expr], watch: Watch | None) -> Rows:
        link, size = self.link, rows.engine.limits.batch_bytes
        table = park(sort(build, link.side.layout.order_keys).noting(partial(self._key_build, variables)))
        firsts = not (self.choice.config.needs_every_match or link.residuals)
        index = partial(Index, equalities=link.equalities, ranges=link.ranges, firsts=firsts)

        def probe(frame: pl.DataFrame, pieces: Sequence[Index], notes: Notes) -> Iterator[pl.DataFrame]:
            # Turning matches into maps takes several times their room.
            is_cut = self.choice.config.match == "collect" and len(pieces) == 1
            for part in cut(frame, size // 2) if is_cut else [frame]:
                for joined in self._probe(size, part, pieces, notes):
                    if watch:
                        watch(joined, len(pieces) == 1, notes)
                    yield joined

        narrowing = Narrowing(list(link.ranges), partial(link.relevant, firsts)) if firsts or link.ranges else None
        return join(rows.noting(self._key), table, link.equalities, index, probe, narrowing)

    def _key_build(self, variables: list[pl.Expr], frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        side, step, keys = self.link.side, self.choice.step, self.link.columns
        passed, failed = self.link.keyed(side.qualified(frame, variables), build=True)
        if failed is not None:
            step.fail(notes, side.restored(failed, *WHY), side.layout)
        step.absorb(notes, passed.height)
        kept = [column for column in side.names.values() if column in self.needed and column in passed]
        return passed.select(*keys, *kept).drop_nulls(keys)

    def _key(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        passed, failed = self.link.keyed(frame, build=False)
        self.reject(notes, failed)
        return passed

    def _probe(self, size: int, frame: pl.DataFrame, pieces: Sequence[Index], notes: Notes) -> Iterator[pl.DataFrame]:
        """The build rows come in several pieces only if those that these rows may match do not fit in memory."""
        rows, earlier = frame.drop(self.link.columns), None
        for number, index in enumerate(pieces, 1):
            undecided = []
            for start, stop, matches in self._matches(size, frame, index):
                if earlier is not None:
                    matches = in_order(earlier.filter(pl.col(INDEX).is_between(start, stop - 1)), matches)
                if number < len(pieces):
                    ready, needed = self.choice.thinned(matches, notes)
                    undecided.append(needed)
                    if ready.height:
                        yield beside(rows, ready)
                else:
                    within = matches.with_columns(matches[INDEX] - start)
                    joined, failed = self.choice.joined(rows[start:stop], within, notes)
                    self.reject(notes, failed)
                    yield joined
            earlier = stack(undecided) if undecided else None

    def _matches(self, size: int, frame: pl.DataFrame, index: Index) -> Iterator[tuple[int, int, pl.DataFrame]]:
        """Slices that cover the frame, each with its matches: about `size` bytes of them, once they are joined."""
        pair_bytes = size_of(frame) // (frame.height + 1) + index.row_bytes + 32
        builds = index.rows.drop(self.link.columns)
        for start, stop, pairs in index.candidates(frame, size // pair_bytes + 1):
            pairs = pairs.select(INDEX, *builds[pairs[BUILD]] if builds.width else ())
            yield start, stop, self._tested(frame, pairs) if self.link.residuals else pairs

    def _tested(self, rows: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
        """The pairs that pass the residuals, and with WHY those on which one fails."""
        pairs, faults = pairs.with_row_index(_PAIR), []
        passed = beside(rows, pairs).with_columns(pairs[INDEX])
        for residual in self.link.residuals:
            passed, failed = residual.evaluate(passed, _HOLDS)
            passed = passed.filter(_HOLDS).drop(_HOLDS)
            if failed is not None:
                faults.append(failed[[*pairs.columns, *WHY]])
        passed = passed[pairs.columns]
        return (stack([passed, *faults]).sort(_PAIR) if faults else passed).drop(_PAIR)
