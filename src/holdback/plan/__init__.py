"""From a pipeline file to a plan: every check that needs no data is made here."""

import logging
from collections.abc import Sequence
from pathlib import Path

from holdback.config import convert, parse_memory
from holdback.errors import Refused, did_you_mean
from holdback.nodes.declarations import TYPES
from holdback.nodes.layout import FanoutPolicy
from holdback.nodes.sink import Sink
from holdback.nodes.source import Source
from holdback.nodes.step import Step
from holdback.nodes.variables import Variables
from holdback.plan.document import Document
from holdback.plan.regions import Regions
from holdback.plan.settings import PipelineFile, check_ranges, refuse_retired
from holdback.plan.wiring import Namespace
from holdback.plan.workspace import Workspace
from holdback.values import STRING


class Plan:
    def __init__(self, document: Document, base_dir: Path | None = None, rules_path: str | None = None) -> None:
        if not isinstance(document.data, dict):
            raise Refused(f"{document.path} is not a pipeline", remedy="it needs the keys `pipeline` and `nodes`")
        refuse_retired(document.data)
        file = convert(document.data, PipelineFile)
        check_ranges(file, document.data)
        self.document = document
        self.settings = settings = file.pipeline
        self.error_handling = file.error_handling
        self.memory_limit = parse_memory(settings.memory.limit)

        workspace = Workspace(base_dir or document.folder, rules_path or settings.rules_path)
        constants = {("vars", name): (TYPES[one.type], one.value(name)) for name, one in settings.vars.items()}
        self.steps: list[Step] = []
        Namespace(
            steps=self.steps,
            workspace=workspace,
            date_formats=settings.date_formats,
            variables=Variables(workspace.modules, constants | {("pipeline", "name"): (STRING, str(settings.name))}),
            files=(document.folder / Path(document.path).name,),
        ).wire(file.nodes)
        self.sources = [step for step in self.steps if isinstance(step, Source)]
        self.sinks = [step for step in self.steps if isinstance(step, Sink)]
        self.regions = Regions(self.steps)
        self._check()

    def unread_ports(self) -> list[tuple[Step, str]]:
        """Other than those of init nodes, whose work is to set variables."""
        ports = [(step, port) for step in self.steps for port in step.ports if not step.runs_first]
        return [(step, port) for step, port in ports if not self.regions.readers[step.number, port]]

    def fanout_policy(self, step: Step) -> FanoutPolicy:
        """By which the rows that enter this step are judged."""
        own = step.config.correlation_fanout_policy if isinstance(step, Sink) else None
        return own or step.feeds[0].layout.fanout_policy or self.error_handling.correlation_fanout_policy

    def _check(self) -> None:
        for kind, found in (("Source", self.sources), ("Sink", self.sinks)):
            if not found:
                raise Refused(f"the pipeline has no {kind}", remedy=f"add a node with `type: {kind.lower()}`")
        _check_groups(self.sources)
        for step in self.steps:
            if step.ignored_keys and step.number not in self.regions.reevaluated:
                fault = f"the window of `{step.label}` mixes correlation groups"
                fault += ", so a failed line would stay in its values"
                keys = ", ".join(f"`{name}`" for name in step.ignored_keys)
                remedy = f"add {keys} of the correlation key to its `group_by`, or feed it to a relaxed Aggregate"
                raise Refused(fault, code="E150", at=step.label, remedy=remedy)
        names = [source.name for source in self.sources]
        for name in self.error_handling.dlq.per_source:
            if name not in names:
                fault = f"`dlq.per_source` names `{name}`, which is not a Source"
                raise Refused(fault, code="E317", at=name, remedy=did_you_mean(name, names))
        for step, port in self.unread_ports():
            logging.getLogger("holdback").warning("nothing reads `%s`, so its rows are discarded", step.port_name(port))


def _check_groups(sources: Sequence[Source]) -> None:
    firsts: dict[str, Source] = {}
    for source in sources:
        for key in source.layout.keys:
            first = firsts.setdefault(key.domain, source)
            if first.layout.keys[0].types != key.types:
                both = f"`{first.label}` and `{source.label}`"
                fault = f"{both} share a `correlation_group`, but their keys differ in type"
                raise Refused(fault, code="E153", at=source.config.correlation_group, remedy="declare both keys alike")
