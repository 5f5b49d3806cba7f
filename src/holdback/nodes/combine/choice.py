"""What `match`, `expect` and `on_miss` make of a row's matches.

Matches are a frame of build columns, in order of INDEX: the place of the row that each belongs to. A *fault* is one on
which a residual failed, and has WHY too.
"""

import polars as pl
from msgspec import Struct

from holdback.nodes.combine.config import CombineConfig
from holdback.nodes.combine.inputs import Side
from holdback.nodes.evaluation import INDEX
from holdback.nodes.failures import WHY
from holdback.nodes.origin import ORIGIN, source_row
from holdback.nodes.step import Step
from holdback.runtime import Notes, stack
from holdback.values import CATEGORY, DETAIL, FILE, LINE, Sifted, hidden
from holdback.values.series import flags, listed, spread

COLLECTED = hidden("collected")  # a row's matches, as an array of maps


class Choice(Struct, frozen=True):
    config: CombineConfig
    side: Side
    step: Step

    def thinned(self, matches: pl.DataFrame, notes: Notes) -> tuple[pl.DataFrame, pl.DataFrame]:
        """While more matches may come: those that can be output already, and those that `joined` will need."""
        needed, faults = _apart(matches)
        ready = needed.clear()
        if self.config.multiplies:  # the last stays, to show that its row is no miss
            ready, needed = needed.filter(_shares_row(-1)), needed.filter(~_shares_row(-1))
            self.step.create(notes, ready.height)
        elif not self.config.needs_every_match:
            needed = needed.filter(~_shares_row(2))
        return ready, in_order(needed, faults)

    def joined(self, rows: pl.DataFrame, matches: pl.DataFrame, notes: Notes) -> Sifted:
        """Once all the matches of these rows are known."""
        matches, faults = _apart(matches)
        firsts, later = _first_of_each(matches), matches.filter(_shares_row(1))
        if later.height and self.config.expect:
            faults = _first_of_each(in_order(faults, self._ambiguous(firsts, _first_of_each(later))))
        elif later.height and self.config.match == "first":
            sentence = f"`{self.step.label}` took the first of several matches for {{}} rows; `expect: one` fails them"
            self.step.remark(notes, sentence, later[INDEX].n_unique())

        kept, matched = ~flags(faults[INDEX], rows.height), flags(firsts[INDEX], rows.height)
        if self.config.on_miss != "null_fields" and self.config.match != "collect":
            self._drop_misses(rows, (kept & ~matched).arg_true(), notes)
            kept &= matched

        if self.config.multiplies and later.height:
            matches = in_order(matches, (kept & ~matched).arg_true().to_frame(INDEX))
            joined = beside(rows, matches.filter(kept.gather(matches[INDEX])))
            self.step.create(notes, joined.height - int(kept.sum()))
        else:
            columns = [spread(column, firsts[INDEX], rows.height) for column in firsts.drop(INDEX)]
            if self.config.match == "collect":
                maps = matches.select(self.side.as_map).to_series()
                columns.append(listed(maps, matches[INDEX], rows.height).fill_null([]).alias(COLLECTED))
            joined = rows.hstack(columns).filter(kept)
        return Sifted(joined, beside(rows, faults) if faults.height else None)

    def _ambiguous(self, firsts: pl.DataFrame, seconds: pl.DataFrame) -> pl.DataFrame:
        """A fault for each row that has a second match."""

        def numbers(matches: pl.DataFrame) -> pl.Expr:
            restored = self.side.restored(matches)
            return pl.lit(restored.select(source_row(restored)).to_series())

        firsts = firsts.filter(pl.col(INDEX).is_in(seconds[INDEX].implode()))
        said = pl.lit(f"`{self.side.qualifier}` should have one match for this row")
        detail = pl.format("{}, but its rows {} and {} both match", said, numbers(firsts), numbers(seconds))
        return seconds.select(INDEX, detail.alias(DETAIL), pl.lit("ambiguous_match").alias(CATEGORY))

    def _drop_misses(self, rows: pl.DataFrame, misses: pl.Series, notes: Notes) -> None:
        self.step.drop(notes, "unmatched", len(misses))
        if self.config.on_miss == "error":
            first = rows[misses[:1]].select(ORIGIN, FILE, LINE, row=source_row(rows))
            notes.put((self.step.number, "misses"), first)


def beside(rows: pl.DataFrame, matches: pl.DataFrame) -> pl.DataFrame:
    return rows[matches[INDEX]].hstack(matches.drop(INDEX).get_columns())


def in_order(earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
    return stack([earlier, later]).sort(INDEX, maintain_order=True) if later.height else earlier


def _apart(matches: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sound matches, and each row's first fault."""
    if DETAIL not in matches:
        return matches, matches.clear()
    return matches.filter(pl.col(DETAIL).is_null()).drop(WHY), _first_of_each(matches.drop_nulls(DETAIL))


def _shares_row(distance: int) -> pl.Expr:
    """Whether a match is of the same row as the one so many places before it."""
    return pl.col(INDEX).eq_missing(pl.col(INDEX).shift(distance))


def _first_of_each(matches: pl.DataFrame) -> pl.DataFrame:
    return matches.filter(~_shares_row(1))
