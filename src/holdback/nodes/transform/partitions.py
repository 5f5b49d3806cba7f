"""The `$window` functions, over rows sorted by partition.

Everything is worked out from a row's index among them all, and the index at which its partition starts.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from holdback.cxl import WindowCall
from holdback.nodes.transform.pieces import AT, FIRST_PEER_GROUP, PARTITION, PEER_GROUP, PEER_START, Load, Pieces
from holdback.runtime import stack
from holdback.values import ANY, FLOAT, INT, Aggregator, Columns, aggregator, convert, group_key, hidden

LISTING = ("collect", "distinct")
POSITIONAL = ("cumulative_sum", "row_number", "rank", "dense_rank", "lag", "lead")
MEMBER = hidden("member")  # false for a row that `null_order: drop` leaves out; those sort last
_START, _SIZE = hidden("start"), hidden("size")
_AGGREGATES = {
    "sum": "sum", "cumulative_sum": "sum", "avg": "avg", "min": "min", "max": "max",
    "collect": "collect", "distinct": "collect",
}  # fmt: skip


def argument_of(call: WindowCall) -> str:
    return hidden(f"argument of {call.result}")


def fault_of(call: WindowCall) -> str:
    return hidden(f"fault in the argument of {call.result}")


class Partitions:
    def __init__(self, calls: Sequence[WindowCall], columns: Columns, keys: list[str], peers: list[str]) -> None:
        self.calls, self.keys = calls, keys
        self.whole = [call for call in calls if call.function not in POSITIONAL]
        self.positional = [call for call in calls if call.function in POSITIONAL]
        self.peers = peers if any(call.function in ("rank", "dense_rank") for call in calls) else None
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
        yield self._summarise(Pieces(loads, self.keys, self.peers), self.keys).drop(PARTITION, _START, _SIZE)

    def results(self, position: str, loads: Sequence[Load]) -> Iterator[pl.DataFrame]:
        """A row for each row."""
        pieces = Pieces(loads, self.keys, self.peers)
        summaries = self._summarise(pieces, []).drop(PARTITION)
        carried: dict[str, pl.DataFrame] = {}
        for piece in pieces:
            shared = summaries[piece[PARTITION]]
            piece = piece.hstack(shared[[_START, _SIZE]])
            values: dict[str, pl.Expr] = {}
            for call in self.positional:
                if call.function == "cumulative_sum":
                    values |= self._running(call, piece, carried)
                else:
                    values[call.result] = self._by_index(call, piece, pieces)
                    if call.argument:
                        values[call.fault] = pl.col(fault_of(call))
            positional = (pl.when(MEMBER).then(value).alias(name) for name, value in values.items())
            yield piece.select(position, *positional).hstack(shared.drop(_START, _SIZE).get_columns())

    def _summarise(self, pieces: Pieces, keys: list[str]) -> pl.DataFrame:
        folds = [self.aggregators[call.result] for call in self.whole if call.result in self.aggregators]
        tests = [call for call in self.whole if call.function in ("any", "every")]

        def start(piece: pl.DataFrame) -> pl.DataFrame:
            totals = (state for one, value in folds for state in one.start(piece, [value], pl.col(AT)))
            verdicts = (state for call in tests for state in _start_test(call))
            extent = pl.col(AT).alias(_START), pl.col(MEMBER).cast(pl.Int64).alias(_SIZE)
            return piece.select(PARTITION, *keys, *extent, *totals, *verdicts)

        def merge(states: pl.DataFrame) -> pl.DataFrame:
            totals = (state for one, _ in folds for state in one.merge(states.columns))
            verdicts = (state for call in tests for state in _merge_test(call))
            groups = states.set_sorted(PARTITION).group_by(PARTITION, maintain_order=True)
            return groups.agg(pl.first(_START, *keys), pl.sum(_SIZE), *totals, *verdicts)

        partial_states = [merge(start(piece)) for piece in pieces]
        states = partial_states[0] if len(partial_states) == 1 else merge(stack(partial_states))
        results = [result for call in self.whole for result in self._whole(call, states, pieces)]
        return states.select(PARTITION, _START, _SIZE, *keys, *results)

    def _whole(self, call: WindowCall, states: pl.DataFrame, pieces: Pieces) -> list[pl.Expr]:
        match call.function:
            case "count":
                return [pl.col(_SIZE).alias(call.result)]
            case "first_value" | "last_value":
                at = pl.col(_START) + (pl.col(_SIZE) - 1 if call.function == "last_value" else 0)
                wanted = states.select(pl.when(pl.col(_SIZE) > 0).then(at)).to_series()
                return [pieces.take(call.column, call.type.dtype, wanted).alias(call.result)]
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

    def _by_index(self, call: WindowCall, piece: pl.DataFrame, pieces: Pieces) -> pl.Expr:
        at, start = pl.col(AT), pl.col(_START)
        match call.function:
            case "row_number":
                return at - start + 1
            case "rank":
                return pl.col(PEER_START) - start + 1
            case "dense_rank":
                return pl.col(PEER_GROUP) - pl.col(FIRST_PEER_GROUP) + 1
        steps = pl.col(argument_of(call)).fill_null(1).clip(0, 1 << 60) if call.argument else pl.lit(1)
        wanted = at - steps if call.function == "lag" else at + steps
        inside = wanted.is_between(start, start + pl.col(_SIZE), closed="left")
        return pieces.take(call.column, call.type.dtype, piece.select(pl.when(inside).then(wanted)).to_series())

    def _running(self, call: WindowCall, piece: pl.DataFrame, carried: dict[str, pl.DataFrame]) -> dict[str, pl.Expr]:
        one, value = self.aggregators[call.result]
        before = [carried[call.result]] if call.result in carried else []
        states = stack([*before, piece.select(PARTITION, *one.start(piece, [value], pl.col(AT)))])
        states = states.with_columns(state.over(PARTITION) for state in one.running(states.columns))
        carried[call.result] = states.tail(1)
        states = states.slice(len(before))
        total, overflow = one.finish(states)
        results = {call.result: convert(total, one.type, call.type), call.fault: _too_large(call, overflow)}
        states = states.with_columns(**results)
        return {name: pl.lit(states[name]) for name in results}


def _too_large(call: WindowCall, overflow: pl.Expr | None) -> pl.Expr:
    fault = pl.lit(f"the window's total of `{call.column}` is too large")
    return pl.when(False if overflow is None else overflow).then(fault).alias(call.fault)


def _start_test(call: WindowCall) -> list[pl.Expr]:
    """`fault` is "" for a row that decides the test, or its failure; `result` marks one that leaves it unknown."""
    value, fault = pl.col(argument_of(call)).cast(pl.Boolean), pl.col(fault_of(call))
    decides = pl.coalesce(fault, pl.when(value == (call.function == "any")).then(pl.lit("")))
    return [pl.when(MEMBER).then(decides).alias(call.fault), (pl.col(MEMBER) & value.is_null()).alias(call.result)]


def _merge_test(call: WindowCall) -> list[pl.Expr]:
    return [pl.col(call.fault).drop_nulls().first(), pl.col(call.result).any()]
