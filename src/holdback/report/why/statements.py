"""The pipeline's own words for what failed or dropped a row."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from holdback.cxl.machine.steps import Step as Instruction
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.parser import parse_script
from holdback.cxl.syntax.source import Source
from holdback.nodes.aggregate import Aggregate
from holdback.nodes.combine import Combine
from holdback.nodes.route import Route
from holdback.nodes.step import Step
from holdback.nodes.transform import Transform
from holdback.values import Columns


def stages(step: Step) -> tuple[Sequence[Sequence[Instruction]], Columns]:
    """The parts of the step's compiled program, and the columns that it can read."""
    match step:
        case Transform():
            return [stage.steps for stage in step.program.stages], step.layout.columns
        case Combine():
            return [stage.steps for stage in step.program.stages] if step.program else [()], step.joined.columns
        case Aggregate():
            return [step.totals.row_steps], step.input.columns
    return [], {}


def written(step: Step, *kinds: type[tree.Node]) -> list[str]:
    """The statements of these kinds, in order."""
    return [text for node, text in _statements(step) if isinstance(node, kinds)]


def failing(step: Step, category: str, field: str | None, read: Sequence[str], detail: str) -> str | None:
    """Where a failure does not tell several expressions apart, each has a line."""
    if isinstance(step, Route):
        found = [step.config.conditions[port] for port, one in step.conditions.items() if one.columns == set(read)]
    elif isinstance(step, Transform) and category == "validation_failure":
        checks = [check for check in step.config.validations if check.field == field and check.severity == "error"]
        named = [one for one in checks if (one.message or one.name or one.check).partition("{")[0] in detail]
        found = [check.check for check in named or checks]
    elif field is not None:
        found = [
            text
            for node, text in _statements(step)
            if any(isinstance(part, tree.Emit) and part.target == field for part in tree.walk(node))
        ]
    else:
        plain = [text for node, text in _statements(step) if not isinstance(getattr(node, "target", None), str)]
        plain += [step.config.where] if isinstance(step, Combine) else []
        found = [text for text in plain if all(name in text for name in read)] or plain
    return "\n".join(text.strip() for text in found) or None


def _statements(step: Step) -> Sequence[tuple[tree.Node, str]]:
    return _parsed(str(step.config.cxl or "")) if isinstance(step, Transform | Combine | Aggregate) else ()


@lru_cache
def _parsed(program: str) -> Sequence[tuple[tree.Node, str]]:
    nodes = parse_script(Source(program)).statements
    texts = (program[start:end] for start, end in pairwise([*(node.at for node in nodes), len(program)]))
    lines = ([line.strip() for line in text.splitlines() if not line.lstrip().startswith("#")] for text in texts)
    return [(node, " ".join(own).strip()) for node, own in zip(nodes, lines, strict=True)]
