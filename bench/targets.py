"""The race's figures as Markdown: each target with its ratio, then the times behind them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from statistics import geometric_mean
from typing import Any

from timing import markdown

type Records = Sequence[Mapping[str, Any]]
type Row = tuple[str, str, str, str]

PEERS = {"duckdb": "DuckDB", "polars": "Polars"}


def by_size(records: Records) -> Iterator[tuple[int, Records]]:
    return ((lines, list(alike)) for lines, alike in groupby(records, itemgetter("lines")))


def ratio(record: Mapping[str, Any], above: str, below: str) -> float:
    return record[above]["seconds"] / record[below]["seconds"]


def at_least(what: str, value: float, bound: float) -> Row:
    return what, f"at least {bound}×", f"{value:.2f}×", "met" if value >= bound else "missed"


def at_most(what: str, value: float, bound: float, unit: str = "×") -> Row:
    shown = f"{value:.0f}" if value >= 100 else f"{value:.2f}"
    return what, f"at most {bound}{unit}", shown + unit, "met" if value <= bound else "missed"


def worst(records: Records, measure: Callable[[Mapping[str, Any]], float]) -> tuple[str, float]:
    record = max(records, key=measure)
    return f"(worst: `{record['workload']}`, {record['lines']:,} lines)", measure(record)


def workloads(records: Records) -> Iterator[Row]:
    for peer, bound in (("duckdb", 2), ("polars", 1)):
        for lines, alike in by_size([one for one in records if peer in one]):
            mean = geometric_mean(ratio(one, peer, "holdback") for one in alike)
            yield at_least(f"Speed against {PEERS[peer]}, {lines:,} lines, geometric mean of {len(alike)}", mean, bound)
    if raced := [one for one in records if "duckdb" in one]:
        which, slowest = worst(raced, lambda one: ratio(one, "holdback", "duckdb"))
        yield at_least(f"Speed of any one workload against DuckDB {which}", 1 / slowest, 1)
    which, peak = worst(records, lambda one: one["holdback"]["peak_mib"])
    yield at_most(f"Peak memory {which}", peak, 512, " MiB")


def memory(records: Records) -> Iterator[Row]:
    which, peak = worst(records, lambda one: one["holdback"]["peak_mib"])
    yield at_most(f"Peak memory with `--memory-limit 256M` {which}", peak, 256, " MiB")


def growth(records: Records) -> Iterator[Row]:
    which, grown = worst(records, lambda one: ratio(one, "all", "tenth"))
    yield at_most(f"Time for ten times the lines {which}", grown, 12)


def startup(records: Records) -> Iterator[Row]:
    which, slowest = worst(records, lambda one: ratio(one, "holdback", "polars"))
    yield at_most(f"Time for a small file against Polars {which}", slowest, 1.5)
    yield at_most("`--help`", records[0]["help"]["seconds"], 0.15, " s")


def bad(records: Records) -> Iterator[Row]:
    for one in records:
        half, writing, clean = one["half"]["seconds"], one["writing_seconds"], one["clean"]["seconds"]
        times = f"{half:.2f} s, less {writing:.2f} s to write the dead letters, against {clean:.2f} s"
        yield at_most(f"Half of {one['lines']:,} lines bad, `{one['workload']}`: {times}", (half - writing) / clean, 2)


def loop(records: Records) -> Iterator[Row]:
    few, many = (sum(one["pass_seconds"]) / len(one["pass_seconds"]) for one in records)
    times = f"{many:.3f} s at {records[1]['lines']:,} lines, {few:.3f} s at a tenth"
    # Work that followed the lines would take ten times as long. Twice allows for the noise in so short a time.
    yield at_most(f"A pass in which only totals fail: {times}", many / few, 2)


def report(records: Records) -> Iterator[Row]:
    for one in records:
        what = f"Time with `--report` against without, `{one['workload']}`, {one['lines']:,} lines"
        yield what, "none", f"{ratio(one, 'on', 'off'):.2f}×", ""


TARGETS = {part.__name__: part for part in (workloads, memory, growth, startup, bad, loop, report)}


def _times(record: Mapping[str, Any]) -> list[str]:
    laps = (record.get(who) for who in ("holdback", *PEERS))
    cells = ("{seconds:.2f} s, {peak_mib:,.0f} MiB".format(**one) if one else "failed" for one in laps)
    speeds = (f"{ratio(record, peer, 'holdback'):.2f}×" if peer in record else "" for peer in PEERS)
    return [f"`{record['workload']}`", f"{record['lines']:,}", *cells, *speeds]


def tables(figures: Mapping[str, Records]) -> str:
    rows = [row for part, records in figures.items() if records for row in TARGETS[part](records)]
    text = markdown(["What", "Target", "Measured", "Result"], rows)
    if raced := [*figures.get("startup", ()), *figures.get("workloads", ())]:
        header = ["Workload", "Lines", "Holdback", *PEERS.values(), *(f"Speed against {one}" for one in PEERS.values())]
        text += "\n" + markdown(header, map(_times, raced))
    return text
