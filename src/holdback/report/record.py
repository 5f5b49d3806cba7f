"""What is known of a run, however early it ends, and the metrics object that says so."""

import os
import resource
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import msgspec

from holdback.commit.accounts import Accounts
from holdback.commit.execution import Execution
from holdback.commit.retraction import Retraction
from holdback.errors import Error, Refused
from holdback.report.spool import SCHEMA_VERSION

if TYPE_CHECKING:
    from holdback.report.page.recording import Recording

_BY_SOURCE = ("per_source_record_counts", "per_source_dlq_counts")
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Record:
    def __init__(self, pipeline: object, options: Mapping[str, Any]) -> None:
        self.pipeline = os.fspath(pipeline) if isinstance(pipeline, str | os.PathLike) else ""
        self.options = options
        self.started = datetime.now(UTC)
        self.execution: Execution | None = None  # once there is a plan
        self.recording: Recording | None = None  # of the loop, if a report may be wanted
        self.threads = 0
        self.error: Error | None = None
        self.metrics: dict[str, Any] = {}  # once it has ended

    def end(self, error: Error | None) -> None:
        self.error, self.metrics = error, self._metrics(error)
        if self.recording:
            self.recording.close()

    def paths_in_use(self) -> list[str]:
        """What the run reads or writes, as far as that is known by now."""
        paths = [self.pipeline, self.options.get("fixes", "")]
        if execution := self.execution:
            accounts = execution.accounts
            paths += execution.input_paths()
            paths += [path for source in execution.plan.sources for path in source.named_files()]
            paths += [path for output in (accounts.dead_letters, *accounts.outputs.values()) for path in output.files]
            with suppress(Refused):  # the run says so itself
                paths += [target.path for target in execution.targets()]
        return paths

    def _metrics(self, error: Error | None) -> dict[str, Any]:
        execution, finished = self.execution, datetime.now(UTC)
        plan, accounts = (execution.plan, execution.accounts) if execution else (None, Accounts())
        sources = accounts.sources.items()
        fields = {
            "execution_id": execution.execution_id if execution else str(uuid.uuid7()),
            "schema_version": SCHEMA_VERSION,
            "pipeline_name": plan and plan.settings.name,
            "config_path": self.pipeline,
            "hostname": os.uname().nodename,
            "started_at": self.started,
            "finished_at": finished,
            "duration_ms": round((finished - self.started).total_seconds() * 1000),
            "exit_code": error.exit_code if error else execution and execution.exit_code,
            "records_total": accounts.lines_read,
            "records_ok": 0 if error else accounts.distinct_rows_written,
            "records_written": 0 if error else accounts.rows_written,
            "records_dlq": accounts.dead_letters.rows,
            "records_null_dropped": accounts.null_sort_keys,
            "execution_mode": "TwoPass" if plan and any(step.windowed for step in plan.steps) else "Streaming",
            "peak_rss_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT,
            "thread_count": self.threads,
            "input_files": [source.config.path or "" for source in plan.sources] if plan else [],
            "output_files": [sink.config.path for sink in plan.sinks] if plan else [],
            "dlq_path": plan and plan.error_handling.dlq.path,
            "error": error and str(error),
            "retraction": execution.retraction if execution else Retraction(),
            "per_source_record_counts": {name: one.lines_read for name, one in sources},
            "per_source_dlq_counts": {name: one.dead_letters for name, one in sources if one.dead_letters},
            "accounts": accounts,
        }
        plain: dict[str, Any] = msgspec.to_builtins(fields, enc_hook=str)
        if not plan:
            return plain
        plain.update(plan.document.redact_all(plain))
        redact = plan.document.redact
        for owner, keys in ((plain, _BY_SOURCE), (plain["accounts"], ("sources", "nodes", "outputs"))):
            owner |= {key: {redact(name): item for name, item in owner[key].items()} for key in keys}
        return plain
