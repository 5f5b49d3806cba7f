"""The keys of a pipeline file, other than those of its nodes."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from holdback.config import Model, Positive
from holdback.errors import Refused
from holdback.nodes.declarations import Constant
from holdback.nodes.layout import FanoutPolicy

Count = Annotated[int, Meta(ge=0)]
_UNSUPPORTED = {"date_locale": "E119", "log_rules": "E124", "include_provenance": "E125"}


class Memory(Model, frozen=True):
    limit: str = "512M"
    backpressure: Literal["pause", "spill", "both"] = "pause"
    resume_threshold: float | None = None


class Concurrency(Model, frozen=True):
    threads: Positive | None = None
    chunk_size: Count | None = None


class Metrics(Model, frozen=True):
    spool_dir: str | None = None


class Settings(Model, frozen=True):
    name: str
    vars: dict[str, Constant] = {}
    date_formats: list[str] = []
    rules_path: str | None = None
    memory: Memory = Memory()
    batch_size: Positive | None = None
    concurrency: Concurrency = Concurrency()
    metrics: Metrics = Metrics()


class DeadLetterFile(Model, frozen=True):
    path: str | None = None
    max_rate: float | None = None
    min_records: Count | None = None


class DeadLetters(DeadLetterFile, frozen=True):
    include_reason: bool = True
    include_source_row: bool = True
    per_source: dict[str, DeadLetterFile] = {}


class ErrorHandling(Model, frozen=True):
    strategy: Literal["fail_fast", "continue"] = "fail_fast"
    dlq: DeadLetters = DeadLetters()
    type_error_threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    max_group_buffer: Count = 0
    correlation_fanout_policy: FanoutPolicy = "any"
    max_iterations: Positive = 1000


class PipelineFile(Model, frozen=True):
    pipeline: Settings
    nodes: list[Any]
    error_handling: ErrorHandling = ErrorHandling()
    notes: Any = field(default=None, name="_notes")


def refuse_retired(data: dict[str, Any]) -> None:
    """Keys and values that are known, and refused with a reason."""
    sections = {name: value for name, value in data.items() if isinstance(value, dict)}
    for key in sections.get("pipeline", ()):
        if key in _UNSUPPORTED:
            raise Refused(f"`pipeline.{key}` is not supported", code=_UNSUPPORTED[key], at=key, remedy="remove it")
    if (strategy := sections.get("error_handling", {}).get("strategy")) == "best_effort":
        remedy = "use `continue`, which keeps every failed row as a dead letter"
        raise Refused("`best_effort` is not a strategy", at=strategy, remedy=remedy)


def check_ranges(file: PipelineFile, data: Any) -> None:
    if (threshold := file.pipeline.memory.resume_threshold) is not None and not 0 < threshold < 0.8:
        at = data["pipeline"]["memory"]["resume_threshold"]
        raise Refused(f"`resume_threshold` cannot be {at}", code="E324", at=at, remedy="keep it above 0 and below 0.8")
    written = data.get("error_handling", {}).get("dlq", {})
    for section in (written, *written.get("per_source", {}).values()):
        if (rate := section.get("max_rate")) is not None and not 0 < float(rate) <= 1:
            raise Refused(f"`max_rate` cannot be {rate}", code="E318", at=rate, remedy="give a share above 0, up to 1")
