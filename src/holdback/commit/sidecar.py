"""The `.meta.json` file that `write_meta` puts beside an output."""

import json
from datetime import UTC, datetime

from holdback.formats import Naming, Target
from holdback.version import VERSION


def sidecar(pipeline_path: str, run: Naming, target: Target, final_path: str) -> bytes:
    now = datetime.now(UTC)
    fields = {
        "pipeline_path": pipeline_path,
        "pipeline_hash": run.pipeline_hash,
        "pipeline_hash_short": run.pipeline_hash[:8],
        "clinker_version": f"holdback {VERSION}",
        "run_started_at": run.started.isoformat(),
        "run_finished_at": now.isoformat(),
        "elapsed_total_ms": round((now - run.started).total_seconds() * 1000),
        "execution_id": run.execution_id,
        "batch_id": run.batch_id,
        "output_name": target.sink,
        "resolved_path": final_path,
    }
    return json.dumps(fields, indent=2).encode() + b"\n"
