"""From what a failing check read, back to the columns of the Source that the failed line came from."""

from collections.abc import Collection, Iterable
from functools import cache

from holdback.cxl import READ_SEPARATOR
from holdback.nodes.combine import Combine
from holdback.nodes.sink import Sink
from holdback.nodes.source import Source
from holdback.nodes.step import Step
from holdback.report.fixes.sheet import WHOLE_LINE


def fields_behind(source: Source, step: Step, category: str, read: str | None, field: str | None) -> list[str]:
    """Of a failure in that step, as the file names them. Where the check read none of them, any may be at fault."""
    if step is source and category == "structural_validation":
        return [WHOLE_LINE]
    if category == "late_record" and source.config.watermark:
        names: Collection[str] = [source.config.watermark.column]
    else:
        names = _traced(step, _read_by(step, read, field), source)
        if not names and isinstance(step, Combine):
            names = _traced(step, step.join_columns, source)
    columns = [column for column in source.input.schema if column.name in names] or source.input.schema
    return list(dict.fromkeys(str(column.field) for column in columns))


def _read_by(step: Step, read: str | None, field: str | None) -> list[str]:
    if read:
        return read.split(READ_SEPARATOR)
    if isinstance(step, Sink):
        return [step.output.choice.sources.get(field or "", "")]
    return [field] if field else []


def _traced(start: Step, inputs: Iterable[str], source: Source) -> frozenset[str]:
    """`inputs` are columns as the step's own expressions name them."""

    @cache
    def behind(step: Step, name: str) -> frozenset[str]:
        if not step.feeds:
            return frozenset([name] if step is source else [])
        found: set[str] = set()
        for index, feed in enumerate(step.feeds):
            if source.number in feed.layout.origins and (step is start or not feed.side):
                for column in step.in_feed(index, name):
                    found = found.union(*(behind(feed.step, read) for read in feed.step.reads_for(column)))
        return frozenset(found)

    return frozenset().union(*(behind(start, name) for name in inputs))
