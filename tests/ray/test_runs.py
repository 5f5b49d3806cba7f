"""Reading, writing, messages and results, where tasks run in other processes."""

import gzip
import logging

import polars as pl
import pytest

import holdback
from holdback.api.running import Hooks, perform
from holdback.runtime import Limits
from tests.formats.conftest import bucket, s3_endpoint  # noqa: F401 (fixtures)
from tests.ray.comparing import files_in, workload

pytestmark = [pytest.mark.ray, pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("cluster", "folder")]

LINES = "id,note\n" + "".join(f'{"x" if n % 7 == 0 else n},"a\nb,""{n}""\n"\n' for n in range(1, 61))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(Limits, "within", lambda *_: Limits(1, 200, 2000, 1 << 20, 1 << 20))


def pipeline(source, sink, **transform):
    schema = [{"name": "id", "type": "int"}, {"name": "note", "type": "string"}]
    return {
        "pipeline": {"name": "demo"},
        "error_handling": {"strategy": "continue", "dlq": {"path": "dlq.csv"}},
        "nodes": [
            {"type": "source", "name": "in", "config": {"schema": schema, **source}},
            {"type": "transform", "name": "t", "input": "in", "config": {"cxl": "emit twice = id * 2", **transform}},
            {"type": "sink", "name": "out", "input": "t", "config": sink},
        ],
    }


def on_each_engine(folder, config, caplog, monkeypatch):
    for engine in ("local", "ray"):
        (folder / engine).mkdir()
        monkeypatch.chdir(folder / engine)
        caplog.clear()
        holdback.run(config, engine=engine)
        yield files_in(folder / engine), [(record.levelno, record.getMessage()) for record in caplog.records]


@pytest.mark.parametrize(
    ("source", "sink"),
    [
        ("in.csv", {"path": "deep/er/out.csv.gz", "split": {"max_records": 20}}),
        ("in.csv.gz", {"path": "out.parquet"}),
        ("in.csv", {"path": "{source_file}.xlsx"}),
    ],
)
def test_rows_keep_their_numbers_and_files_their_bytes(source, sink, folder, caplog, monkeypatch):
    (folder / "in.csv").write_text(LINES)
    (folder / "in.csv.gz").write_bytes(gzip.compress(LINES.encode()))
    local, on_ray = on_each_engine(folder, pipeline({"path": f"../{source}"}, sink), caplog, monkeypatch)

    assert on_ray == local
    assert pl.read_csv(folder / "ray/dlq.csv")["_cxl_dlq_source_row"].to_list() == list(range(7, 61, 7))


@pytest.mark.parametrize("level", [logging.INFO, logging.ERROR])
def test_log_events_arrive_once_in_order_and_by_level(level, folder, caplog, monkeypatch):
    caplog.set_level(level, "holdback")
    (folder / "in.csv").write_text(LINES)
    event = {"name": "seen", "level": "info", "when": "per_record", "every": 10, "message": "hi", "fields": ["id"]}
    config = pipeline({"path": "../in.csv"}, {"path": "out.csv"}, log=[event])
    (_, local), (_, on_ray) = on_each_engine(folder, config, caplog, monkeypatch)

    assert on_ray == local
    assert sum("t seen: hi" in message for _, message in on_ray) == (6 if level == logging.INFO else 0)


def test_the_first_fault_in_a_file_is_the_one_reported(folder):
    (folder / "in.csv").write_bytes(LINES.encode().replace(b'""20', b'""\xff') + b'61,"never closed\n')
    errors = []
    for engine in ("local", "ray"):
        with pytest.raises(holdback.Fatal, match="not utf-8") as raised:
            holdback.run(pipeline({"path": "in.csv"}, {"path": "out.csv"}), engine=engine)
        errors.append(str(raised.value))

    assert errors[0] == errors[1]
    assert [path.name for path in folder.iterdir()] == ["in.csv"]


def test_frames_go_in_and_come_out():
    config, given = pipeline({"path": "in.csv"}, {"path": "out.csv"}), pl.read_csv(LINES.encode(), infer_schema=False)
    result = holdback.run(config, engine="ray", inputs={"in": given}, write=False)

    assert result.outputs["out"].collect()["twice"].to_list() == [2 * n for n in range(1, 61) if n % 7]
    assert result.dead_letters.collect().height == 8


@pytest.mark.parametrize(("if_exists", "name"), [("overwrite", "out.csv"), ("unique_suffix", "out-1.csv")])
def test_workers_read_and_write_urls(if_exists, name, bucket, folder):  # noqa: F811
    (folder / "in.csv").write_text(LINES)
    holdback.run(pipeline({"path": "in.csv"}, {"path": "out.csv"}))
    before = {"in.csv": LINES.encode(), "out.csv": b"earlier"}
    bucket.store.pipe({f"{bucket.url}/{key}": data for key, data in before.items()})
    source, sink = ({"path": f"{bucket.url}/{key}", "storage_options": bucket.storage_options} for key in before)
    holdback.run(pipeline(source, sink | {"if_exists": if_exists}), engine="ray")

    found = {key.partition("/")[2]: bucket.store.cat_file(key) for key in bucket.store.find(bucket.url)}
    assert found == before | {name: (folder / "out.csv").read_bytes()}


@pytest.mark.parametrize("name", ["orders", "totals"])
def test_the_driver_gets_a_small_part_of_the_bytes(name, folder, monkeypatch):
    import ray

    def counting_get(ref, **options):
        value = get(ref, **options)
        sizes.extend(map(len, [value] if isinstance(value, bytes) else [data for data, _ in value[0]] if value else []))
        return value

    get, sizes = ray.get, []
    monkeypatch.setattr(ray, "get", counting_get)
    monkeypatch.setattr(Limits, "within", lambda *_: Limits(1, 1 << 18, 1 << 19, 1 << 20, 0))
    perform(workload(folder, name, 100_000), {"engine": "ray"}, Hooks())

    assert 0 < sum(sizes) < (folder / "orders.csv").stat().st_size / 2


def test_a_block_that_is_rebuilt_in_another_order_is_refused():
    import ray

    from holdback.runtime.ray.objects import Stored, TaskStore

    frame, refs = pl.DataFrame({"n": [1, 2]}), []
    places = []
    for attempt in (frame, frame.reverse()):
        store = TaskStore(lambda bundle: refs.append(ray.put(bundle)))
        places.append(store.keep(attempt).load)
        store.flush()

    assert Stored(refs[0], places[0])().equals(frame)
    with pytest.raises(holdback.Fatal, match="came out differently"):
        Stored(refs[1], places[0])()
