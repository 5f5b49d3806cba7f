"""The `$window` functions, over rows sorted by partition.

The rows come in pieces, since one partition may be larger than memory. Everything is worked out from a row's index
among them all, and the index at which its partition starts.
"""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from holdback.cxl import WindowCall
from holdback.runtime import run_starts, stack
from holdback.values import ANY, FLOAT, INT, Aggregator, Columns, aggregator, convert, group_key, hidden

type Load = Callable[[], pl.DataFrame]
type Work = Callable[[Sequence[Load]], Iterator[pl.DataFrame]]

LISTING = ("collect", "distinct")
POSITIONAL = ("cumulative_sum", "row_number", "rank", "dense_rank", "lag", "lead")
MEMBER = hidden("member")  # false for a row that `null_order: drop` leaves out; those sort last
_AT, _PARTITION, _START, _SIZE = hidden("at"), hidden("partition"), hidden("start"), hidden("size")
_PEER_START, _PEER_GROUP, _FIRST_PEER_GROUP = hidden("peer start"), hidden("peer group"), hidden("first peer group")
_AGGREGATES = {"sum": "sum", "cumulative_sum": "sum", "avg": "avg", "min": "min", "max": "max"} | dict.fromkeys(
    LISTING, "collect"
)


def argument_of(call: WindowCall) -> str:
    return hidden(f"argument of {call.result}")


def fault_of(call: WindowCall) -> str:
    return hidden(f"fault in the argument of {call.result}")


class _Pieces:
    """Loaded anew whenever they are needed, unless there is only one. They are first gone through in order."""

    def __init__(
        self, loads: Sequence[Load], index: Callable[[pl.DataFrame, pl.DataFrame | None], pl.DataFrame]
    ) -> None:
        self.loads, self.index = loads, index
        self.only = [index(loads[0](), None)] if len(loads) == 1 else []
        self.starts = [0]  # the index of each one's first row, and at last the number of rows

    def __iter__(self) -> Iterator[pl.DataFrame]:
        last = None
        for number, load in enumerate(self.loads):
            piece = self.only[0] if self.only else self.index(load(), last)
            self.starts[number + 1 : number + 2] = [self.starts[number] + piece.height]
            last = piece.tail(1)
            yield piece

    def holding(self, column: str, wanted: pl.Series) -> Iterator[tuple[int, pl.Series]]:
        """The parts of a column that have those indexes, each with its first index."""
        if self.only:
            yield 0, self.only[0][column]
            return
        for number in pl.Series(self.starts).search_sorted(wanted.drop_nulls(), "right").unique() - 1:
            yield self.starts[number], self.loads[number]()[column]


class Partitions:
    def __init__(self, calls: Sequence[WindowCall], columns: Columns, keys: list[str], peers: list[str]) -> None:
        self.calls, self.keys, self.peers = calls, keys, peers
        self.whole = [call for call in calls if call.function not in POSITIONAL]
        self.ranks = any(call.function in ("rank", "dense_rank") for call in calls)
        self.aggregators: dict[str, tuple[Aggregator, pl.Expr]] = {}
        for call in calls:
            if call.function in _AGGREGATES:
                function, column = _AGGREGATES[call.function], call.column or argument_of(call)
                type_ = call.argument.type if call.argument else columns[column]
                taken = FLOAT if function == "sum" and type_ == INT else type_
                value = convert(pl.when(MEMBER).then(column), type_, taken)
                self.aggregators[call.result] = aggregator(function, [taken], call.result), value

    def summaries(self, loads: Sequence[Load]) -> Iterator[pl.DataFrame]:
        """A row for each partition, with its keys and the results that all its rows share."""
        pieces = _Pieces(loads, self._indexed)
        yield self._summarise(pieces, self.keys).drop(_PARTITION, _START, _SIZE)

    def results(self, position: str, loads: Sequence[Load]) -> Iterator[pl.DataFrame]:
        """A row for each row."""
        pieces = _Pieces(loads, self._indexed)
        summaries = self._summarise(pieces, []).drop(_PARTITION)
        carried: dict[str, pl.DataFrame] = {}
        for piece in pieces:
            shared = summaries[piece[_PARTITION]]
            piece = piece.hstack(shared[[_START, _SIZE]])
            positional = [
                pl.when(MEMBER).then(value).alias(name)
                for call in self.calls
                if call.function in POSITIONAL
                for name, value in (
                    self._running(call, piece, carried)
                    if call.function == "cumulative_sum"
                    else {call.result: self._positional(call, piece, pieces)}
                    | ({call.fault: pl.col(fault_of(call))} if call.argument else {})
                ).items()
            ]
            yield piece.select(position, *positional).hstack(shared.drop(_START, _SIZE).get_columns())

    def _indexed(self, piece: pl.DataFrame, last: pl.DataFrame | None) -> pl.DataFrame:
        """`last` is the row before the piece."""
        carry = last.row(0, named=True) if last is not None else dict.fromkeys((_AT, _PARTITION, _PEER_GROUP), -1)
        starts = _changes(piece, last, self.keys)
        at = pl.int_range(pl.len(), dtype=pl.Int64) + (carry[_AT] + 1)
        indexes = {_AT: at, _PARTITION: pl.lit(starts.cast(pl.Int64).cum_sum() + carry[_PARTITION])}
        if self.ranks:
            new_peers = _changes(piece, last, self.keys + self.peers)
            peer_group = pl.lit(new_peers.cast(pl.Int64).cum_sum() + carry[_PEER_GROUP])
            latest = {_PEER_START: pl.when(new_peers).then(at), _FIRST_PEER_GROUP: pl.when(starts).then(peer_group)}
            indexes[_PEER_GROUP] = peer_group
            indexes |= {name: value.forward_fill().fill_null(carry.get(name, 0)) for name, value in latest.items()}
        return piece.with_columns(**indexes)

    def _summarise(self, pieces: _Pieces, keys: list[str]) -> pl.DataFrame:
        folds = [self.aggregators[call.result] for call in self.whole if call.result in self.aggregators]
        tests = [call for call in self.whole if call.function in ("any", "every")]

        def merge(states: pl.DataFrame) -> pl.DataFrame:
            return (
                states.set_sorted(_PARTITION)
                .group_by(_PARTITION, maintain_order=True)
                .agg(
                    pl.first(_START, *keys),
                    pl.sum(_SIZE),
                    *(state for one, _ in folds for state in one.merge(states.columns)),
                    *(state for call in tests for state in _merge_test(call)),
                )
            )

        partial_states = [
            merge(
                piece.select(
                    _PARTITION,
                    *keys,
                    pl.col(_AT).alias(_START),
                    pl.col(MEMBER).cast(pl.Int64).alias(_SIZE),
                    *(state for one, value in folds for state in one.start(piece, [value], pl.col(_AT))),
                    *(state for call in tests for state in _start_test(call)),
                )
            )
            for piece in pieces
        ]
        states = partial_states[0] if len(partial_states) == 1 else merge(stack(partial_states))
        results = [result for call in self.whole for result in self._whole(call, states, pieces)]
        return states.select(_PARTITION, _START, _SIZE, *keys, *results)

    def _whole(self, call: WindowCall, states: pl.DataFrame, pieces: _Pieces) -> list[pl.Expr]:
        match call.function:
            case "count":
                return [pl.col(_SIZE).alias(call.result)]
            case "first_value" | "last_value":
                at = pl.col(_START) + (pl.col(_SIZE) - 1 if call.function == "last_value" else 0)
                return [
                    _take(pieces, call, states.select(pl.when(pl.col(_SIZE) > 0).then(at)).to_series()).alias(
                        call.result
                    )
                ]
            case "any" | "every":
                decided, open_ = pl.col(call.fault).is_not_null(), ~pl.col(call.result)
                verdict = pl.when(decided).then(call.function == "any").when(open_).then(call.function != "any")
                return [verdict.alias(call.result), pl.when(pl.col(call.fault) != "").then(call.fault)]
        one, _ = self.aggregators[call.result]
        value, overflow = one.finish(states)
        if call.function in LISTING:
            value = value.list.drop_nulls()
        if call.function == "distinct":
            value = value.list.eval(pl.element().filter(group_key(pl.element(), ANY).is_first_distinct()))
        results = [convert(value, one.type, call.type).alias(call.result)]
        return results if overflow is None else [*results, _too_large(call, overflow)]

    def _positional(self, call: WindowCall, piece: pl.DataFrame, pieces: _Pieces) -> pl.Expr:
        at, start = pl.col(_AT), pl.col(_START)
        match call.function:
            case "row_number":
                return at - start + 1
            case "rank":
                return pl.col(_PEER_START) - start + 1
            case "dense_rank":
                return pl.col(_PEER_GROUP) - pl.col(_FIRST_PEER_GROUP) + 1
        steps = pl.col(argument_of(call)).fill_null(1).clip(0, 1 << 60) if call.argument else pl.lit(1)
        wanted = at - steps if call.function == "lag" else at + steps
        inside = wanted.is_between(start, start + pl.col(_SIZE), closed="left")
        return _take(pieces, call, piece.select(pl.when(inside).then(wanted)).to_series())

    def _running(self, call: WindowCall, piece: pl.DataFrame, carried: dict[str, pl.DataFrame]) -> dict[str, pl.Expr]:
        one, value = self.aggregators[call.result]
        before = [carried[call.result]] if call.result in carried else []
        states = stack([*before, piece.select(_PARTITION, *one.start(piece, [value], pl.col(_AT)))])
        states = states.with_columns(state.over(_PARTITION) for state in one.running(states.columns))
        carried[call.result] = states.tail(1)
        states = states.slice(len(before))
        total, overflow = one.finish(states)
        results = {call.result: convert(total, one.type, call.type), call.fault: _too_large(call, overflow)}
        states = states.with_columns(**results)
        return {name: pl.lit(states[name]) for name in results}


def _too_large(call: WindowCall, overflow: pl.Expr | None) -> pl.Expr:
    fault = pl.lit(f"the window's total of `{call.column}` is too large")
    return pl.when(False if overflow is None else overflow).then(fault).alias(call.fault)


def _changes(piece: pl.DataFrame, last: pl.DataFrame | None, names: list[str]) -> pl.Series:
    """True where a row differs from the one before it in one of these columns."""
    return run_starts(piece[names]) if last is None else run_starts(pl.concat([last[names], piece[names]])).slice(1)


def _take(pieces: _Pieces, call: WindowCall, wanted: pl.Series) -> pl.Expr:
    """The call's column at those indexes."""
    found = pl.repeat(None, len(wanted), dtype=call.type.dtype, eager=True)
    for start, values in pieces.holding(call.column, wanted) if call.column else ():
        offsets = pl.lit(wanted) - start
        here = offsets.is_between(0, len(values), closed="left")
        value = pl.lit(values).gather(pl.when(here).then(offsets))
        found = pl.select(pl.when(here).then(value).otherwise(found)).to_series()
    return pl.lit(found)


def _start_test(call: WindowCall) -> list[pl.Expr]:
    """`fault` is "" for a row that decides the test, or its failure; `result` marks one that leaves it unknown."""
    value, fault = pl.col(argument_of(call)).cast(pl.Boolean), pl.col(fault_of(call))
    decides = pl.coalesce(fault, pl.when(value == (call.function == "any")).then(pl.lit("")))
    return [pl.when(MEMBER).then(decides).alias(call.fault), (pl.col(MEMBER) & value.is_null()).alias(call.result)]


def _merge_test(call: WindowCall) -> list[pl.Expr]:
    return [pl.col(call.fault).drop_nulls().first(), pl.col(call.result).any()]
