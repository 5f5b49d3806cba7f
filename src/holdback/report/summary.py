"""A finished run in one screen of plain text."""

from collections.abc import Iterator

from holdback.commit.execution import Execution

MOST_LISTED = 5


def summary(execution: Execution) -> Iterator[str]:
    accounts = execution.accounts
    yield (
        f"Pipeline complete: {accounts.lines_read} total, {accounts.distinct_rows_written} ok, "
        f"{accounts.rows_written} written, {accounts.dead_letters.rows} dlq"
    )
    if accounts.null_sort_keys:
        yield f"{accounts.null_sort_keys} record(s) excluded by null_order: drop"
    for name, source in accounts.sources.items():
        yield f"  {name}: {source.lines_read:,} lines read, {source.lines_held_back:,} held back"
        for column, total in source.control_totals.items():
            yield f"    {column}: {total.read} read, {total.held_back} held back, {total.rest} the rest"
    for name, output in accounts.outputs.items():
        yield f"  {name}: {output.rows:,} rows"
    yield from (f"  {reason}" for reason in accounts.reasons[:MOST_LISTED])
    yield from (f"  {remark}" for remark in accounts.remarks)
