"""One origin's events, put together as its way through the pipeline."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from holdback.cxl import READ_SEPARATOR
from holdback.cxl.syntax import tree
from holdback.nodes.aggregate import Aggregate
from holdback.nodes.combine import Combine
from holdback.nodes.origin import NUMBER_BITS, ORIGIN
from holdback.nodes.sink import Sink
from holdback.nodes.step import Step
from holdback.report.why.events import Event
from holdback.report.why.statements import failing, stages, written
from holdback.report.why.tracer import Tracer
from holdback.values import FILE, LINE

type Fields = dict[str, Any]


def member(tracer: Tracer, event: Fields) -> Fields:
    """A row behind a total, with the reason if it is not counted."""
    fields = _place(tracer, [event]) | {"total": event["other name"]}
    if event["event"] in (Event.FAILED, Event.CONDEMNED):
        fields |= {"outcome": event["event"]} | _cause(tracer, event)
    return fields


def _place(tracer: Tracer, events: Sequence[Fields]) -> Fields:
    """Of the origin that these events share."""
    number, row = divmod(events[0][ORIGIN], 1 << NUMBER_BITS)
    maker = tracer.plan.steps[number]
    if maker.feeds:
        return {"name": events[0]["name"], "aggregate": str(maker.name)}
    found = next((event for event in events if event[FILE] is not None), None)
    file, line = (tracer.run.files[found[FILE]].file.path, found[LINE]) if found else (None, None)
    return {"name": events[0]["name"], "source": str(maker.name), "row": row, "file": file, "line": line}


def _cause(tracer: Tracer, event: Fields) -> Fields:
    """Of a failure, or of a row that was condemned. With no failure behind it, the group was too large."""
    if event["detail"] is None:
        return {"failed_in": None, "reason": "the group is larger than `max_group_buffer`"}
    reasons = json.loads(event["detail"])
    return {"failed_in": str(tracer.plan.steps[reasons["step"]].name), "reason": reasons["reason"]}


class Journey:
    def __init__(self, tracer: Tracer, events: Iterable[Fields]) -> None:
        self.tracer, self.plan, self.events = tracer, tracer.plan, list(events)
        self.maker = self.plan.steps[self.events[0][ORIGIN] >> NUMBER_BITS]
        self.ever: defaultdict[tuple[int | None, str], list[Fields]] = defaultdict(list)
        for event in self.events:
            self.ever[event["step"], event["event"]].append(event)

    def told(self) -> Fields:
        steps = [{"node": str(step.name)} | part for step in self.plan.steps for part in self._at(step)]
        first = self._last(self.maker, Event.LEFT) or self.ever[self.maker.number, Event.FAILED]
        fields = _place(self.tracer, self.events) | {"values": json.loads(first[0]["values"]) if first else None}
        if isinstance(self.maker, Aggregate):
            fields["group"] = json.loads(self.ever[self.maker.number, Event.MADE][0]["values"])
            fields["passes"] = list(self._passes())
        return fields | {
            "outputs": [part["node"] for part in steps if part["outcome"] == "written"],
            "totals": [part["total"] for part in steps if part["outcome"] == "counted"],
            "written_in_total": bool(self.ever[None, Event.WRITTEN_IN_TOTAL]),
            "dead_letters": _distinct(self.ever[None, Event.DEAD_LETTER], "detail"),
            "steps": steps,
        }

    def _last(self, step: Step, event: Event) -> list[Fields]:
        """In the step's last run, which is the one that counts."""
        return [one for one in self.ever[step.number, event] if one["run"] == len(self.tracer.passes[step.number])]

    def _at(self, step: Step) -> Iterator[Fields]:
        entered = self._last(step, Event.ENTERED)
        flowing = [event for event in entered if not step.feeds[event["index"]].side]
        if outcomes := list(self._outcomes(step)):
            yield from outcomes
        elif step is self.maker:
            yield {"outcome": "dropped", "cause": "no lines left" if step.feeds else "a fix"}
        elif flowing:
            yield {"outcome": "dropped"} | self._drop(step, json.loads(flowing[0]["values"]))
        elif not entered and self._was_sent_to(step):
            yield {"outcome": "retracted", "totals": _distinct(self.ever[step.number, Event.COUNTED], "other name")}
        if len(flowing) < len(entered):
            yield {"outcome": "looked up"}

    def _outcomes(self, step: Step) -> Iterator[Fields]:
        """Those that an event tells of. Any other shows only in the lack of one."""
        for event in self.ever[step.number, Event.FAILED]:
            yield self._failure(step, event)
        for event in self.ever[step.number, Event.CONDEMNED][:1]:
            yield {"outcome": "condemned", "by": event["other name"]} | _cause(self.tracer, event)
        for event in self._last(step, Event.WRITTEN)[:1]:
            yield {"outcome": "written", "values": json.loads(event["values"])}
        for total in _distinct(self._last(step, Event.COUNTED), "other name"):
            yield {"outcome": "counted", "total": total}
        leaving = "passed" if step is not self.maker else "made" if step.feeds else "read"
        for port in _distinct(self._last(step, Event.LEFT), "detail"):
            yield {"outcome": leaving, "port": port or None}
            if not (self.plan.regions.readers[step.number, port] or step.runs_first):
                yield {"outcome": "dropped", "cause": "unread port"}

    def _was_sent_to(self, step: Step) -> bool:
        sent = (one["detail"] == feed.port for feed in step.feeds for one in self._last(feed.step, Event.LEFT))
        return any(sent) or bool(self.ever[step.number, Event.COUNTED])

    def _failure(self, step: Step, event: Fields) -> Fields:
        reasons, values = json.loads(event["detail"]), json.loads(event["values"])
        read = reasons["read"].split(READ_SEPARATOR) if reasons["read"] else []
        expression = failing(step, reasons["category"], reasons["field"], read, reasons["reason"] or "")
        shown = {name: reasons[name] for name in ("category", "reason", "field", "value")}
        return {"outcome": "failed", **shown, "expression": expression, "values": _only(step, values, read)}

    def _drop(self, step: Step, values: Fields) -> Fields:
        def dropped(cause: str, expression: str | None = None, shown: Fields | None = None) -> Fields:
            return {"cause": cause, "expression": expression, "values": shown or {}}

        reached = max((event["index"] for event in self._last(step, Event.REACHED)), default=None)
        for event in self._last(step, Event.FILTERED)[-1:]:
            return dropped("filtered", written(step, tree.Filter)[event["index"]], json.loads(event["values"]))
        if isinstance(step, Sink):
            return dropped("null sort key", None, _only(step, values, step.required))
        if isinstance(step, Combine):
            named = [name for name in step.joined.columns if name.partition(".")[2] in step.config.where]
            return dropped("unmatched", step.config.where.strip(), _only(step, values, named))
        if isinstance(step, Aggregate):
            return dropped("in no time window", None, values)
        if reached is None:  # the program ran row by row, where it cannot be watched
            return dropped("filtered", "\n".join(written(step, tree.Filter, tree.Distinct, tree.EmitEach)), values)
        if reached < len(stages(step)[0]) - 1:
            return dropped("duplicate", written(step, tree.Distinct)[reached], values)
        return dropped("filtered", "\n".join(written(step, tree.EmitEach)), values)

    def _passes(self) -> Iterator[Fields]:
        """The total as each pass had it. `values` is null where there was none."""
        passes, number = self.tracer.passes, self.maker.number
        by_run = {event["run"]: json.loads(event["values"]) for event in self.ever[number, Event.LEFT]}
        failing_passes = [
            passes[failure["step"]][entry["run"] - 1]
            for failure in self.events
            if failure["event"] == Event.FAILED and number in self.plan.regions.looped
            for entry in self.ever[failure["step"], Event.ENTERED][-1:]
        ]
        for current in range(passes[number][0], self.tracer.current_pass + 1):
            run = sum(earlier <= current for earlier in passes[number])
            has_failed = any(failed < current for failed in failing_passes)
            yield {"pass": current, "values": None if has_failed else by_run.get(run)}


def _distinct(events: Iterable[Fields], field: str) -> list[str]:
    return list(dict.fromkeys(event[field] for event in events))


def _only(step: Step, values: Fields, names: Sequence[str]) -> Fields:
    if isinstance(step, Combine):
        values = {step.driver.column(name): value for name, value in values.items()}
    return {name: values[name] for name in names if name in values}
