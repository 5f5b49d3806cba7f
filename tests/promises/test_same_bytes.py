"""Results do not depend on threads, batches or memory."""

import re

from holdback.runtime import Limits
from tests.nodes.harness import sink
from tests.promises.jobs import RUN, files, save_job

IDS_AND_TIMES = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9-]{10}T[0-9:.]+(Z|\+00:00)")
EXTENSIONS = ("csv", "csv.gz", "csv.zst", "json", "ndjson", "xml", "parquet", "xlsx")
SMALL = Limits(threads=3, block_bytes=8_000, batch_bytes=20_000, bucket_bytes=40_000, held_bytes=0)


def test_every_format_gives_the_same_bytes_for_any_threads_and_memory(command, monkeypatch):
    fields = [{"name": "order", "type": "string", "start": 0, "width": 8}]
    save_job(
        1000,
        *(sink(f"s{n}", path=f"out/lines.{extension}") for n, extension in enumerate(EXTENSIONS)),
        sink(
            "fixed", path="out/lines.txt", type="fixed_width", schema=fields, mapping=["order"], include_unmapped=False
        ),
        sink("pieces", path="out/piece.csv", sort_order=["day"], split={"max_bytes": 20_000}),
    )

    def written(*flags):
        code, _, told = command([*RUN, *flags])
        assert code == 2, told
        found = files()
        return found | {"out/held.csv": IDS_AND_TIMES.sub(b"", found["out/held.csv"])}

    first = written("--threads=1", "--memory-limit=128M")
    assert len(first) > 15
    assert written("--threads=4", "--memory-limit=4G") == first
    monkeypatch.setattr(Limits, "within", lambda *_: SMALL)
    assert [name for name, content in written().items() if content != first[name]] == []
