"""A story in words, for the terminal."""

from collections.abc import Iterator, Mapping
from itertools import islice

from holdback.report.why.events import Event
from holdback.report.why.journey import Fields
from holdback.wording import cut, harmless, some

MAX_ENTRIES = 10
MAX_VALUES = 12
_VALUE_WIDTH, _TEXT_WIDTH = 60, 400
_HEADINGS = {
    "counted": "Counted",
    "retracted": "Retracted",
    "failed_earlier": "Failed on the way, with the same values",
}


def as_text(head: Fields, lists: Mapping[str, tuple[int, Iterator[Fields]]], *, is_group: bool) -> str:
    """Each list comes with its length."""
    lines = [head["about"][0].upper() + head["about"][1:]]
    if is_group:
        counts = f"{head['lines_written']:,} written, {head['lines_held_back']:,} held back"
        lines[0] += f": {some(lists['lines'][0], 'line')}, {counts}"
        if in_totals := head["lines_written_in_total"]:
            lines[0] += f"; totals that are written count {in_totals:,} of them"
    if head["stopped"]:
        lines.append(f"A run would publish nothing: {head['stopped']}. This is what happens if it goes on.")
    for name, (length, entries) in lists.items():
        if name in _HEADINGS and (length or name == "counted"):
            lines += ["", f"{_HEADINGS[name]}: {length:,}"]
        for entry in islice(entries, MAX_ENTRIES):
            lines += [f"  {_member(entry)}"] if name in _HEADINGS else ["", *_journey(entry)]
        if length > MAX_ENTRIES:
            more = f"{length - MAX_ENTRIES:,} more" + ("" if name in _HEADINGS else f" {name}")
            lines.append(f"  … and {more}; --json lists them all")
    return "\n".join(harmless(line).replace("\n", "\\n") for line in lines)


def _title(entry: Fields) -> str:
    if "aggregate" in entry:
        return f"total {cut(entry['name'], _TEXT_WIDTH)}"
    return str(entry["name"]) + (f" ({entry['file']} line {entry['line']})" if entry["file"] else "")


def _member(entry: Fields) -> str:
    if "outcome" not in entry:
        return _title(entry)
    return f"{_title(entry)}: {'its group ' * (entry['outcome'] == Event.CONDEMNED)}{_cause(entry)}"


def _journey(entry: Fields) -> Iterator[str]:
    yield _title(entry) + (f": {_values(entry['values'])}" if entry["values"] and "row" in entry else "")
    passes = [
        f"  pass {one['pass']}: {'absent' if one['values'] is None else _values(one['values'])}"
        for one in entry.get("passes", [])
    ]
    yield from passes if len(passes) <= 2 * MAX_ENTRIES else [*passes[:MAX_ENTRIES], "  …", *passes[-MAX_ENTRIES:]]
    width = max((len(step["node"]) for step in entry["steps"]), default=0)
    for step in entry["steps"]:
        yield f"  {step['node']:<{width}}  {_outcome(step)}"
        for text in (step.get("expression") or "").splitlines():
            yield f"  {'':<{width}}    {cut(text, _TEXT_WIDTH)}"
        if step["outcome"] != "written" and step.get("values"):
            yield f"  {'':<{width}}    with {_values(step['values'])}"
    letters = f"; dead letter: {', '.join(entry['dead_letters'])}" if entry["dead_letters"] else ""
    otherwise = "no output itself, but in a total that is written" if entry["written_in_total"] else "no output"
    yield f"  => in {', '.join(entry['outputs']) or otherwise}{letters}"


def _outcome(step: Fields) -> str:
    match step["outcome"]:
        case "failed":
            return f"failed: {cut(step['reason'] or step['category'], _TEXT_WIDTH)}"
        case "condemned":
            return f"held back with its group: {step['by']} {_cause(step)}"
        case "counted":
            return f"counted in {step['total']}"
        case "retracted":
            return f"retracted from {', '.join(step['totals'])}" if step["totals"] else "retracted"
        case "dropped":
            return f"dropped ({step['cause']})"
        case "looked up":
            return "offered as a match for other rows"
    return f"passed, to the port {step['port']}" if step.get("port") else str(step["outcome"])


def _cause(fields: Fields) -> str:
    reason = cut(fields["reason"] or "", _TEXT_WIDTH)
    return f"failed in `{fields['failed_in']}`: {reason}" if fields["failed_in"] else f"({reason})"


def _values(values: Fields) -> str:
    shown = [f"{name}={'null' if value is None else cut(value, _VALUE_WIDTH)}" for name, value in values.items()]
    return ", ".join(shown[:MAX_VALUES] + ["…"] * (len(shown) > MAX_VALUES))
