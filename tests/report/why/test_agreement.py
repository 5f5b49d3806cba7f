"""What `why` says agrees with the outputs."""

import random

import polars as pl
import pytest

import holdback
from tests.report.fixes.harness import node, orders, pipeline, sink, source


@pytest.mark.parametrize("seed", range(2))
def test_the_stories_of_all_groups_and_totals_give_the_outputs(seed, folder):
    rng = random.Random(seed)
    # The price numbers the line, so that the outputs show which lines they hold.
    orders(
        "".join(f"{rng.choice('ABCD')},{rng.choice('EF')},{rng.choice('x0112233557')},{row}\n" for row in range(1, 15))
    )
    pipeline(
        source(),
        node("transform", "kept", "orders", cxl="filter qty != 7"),
        node("route", "split", "kept", conditions={"small": "6 / qty > 2"}, default="large"),
        sink("split.small", "small"),
        sink("split.large", "large"),
        node(
            "aggregate",
            "totals",
            "kept",
            group_by=["dept"],
            cxl="emit total = sum(qty)",
            retract=("line", "group")[seed % 2],
        ),
        node("transform", "capped", "totals", cxl="emit ok = true", validations=[{"check": "total < 14"}]),
        sink("capped", "sums"),
    )
    result = holdback.run("pipeline.yaml", write=False)
    outputs = {name: frame.collect() for name, frame in result.outputs.items()}
    letters = result.dead_letters.collect().filter(pl.col("_cxl_dlq_source_name") == "orders")
    data = pl.read_csv("orders.csv", infer_schema=False)

    lines = [line for key in data["id"].unique() for line in holdback.why("pipeline.yaml", key=key).to_dict()["lines"]]
    assert sorted(line["row"] for line in lines) == list(range(1, 15))
    for name in ("small", "large"):
        assert {line["row"] for line in lines if name in line["outputs"]} == set(map(int, outputs[name]["price"]))
    told = {(line["row"], category) for line in lines for category in line["dead_letters"]}
    assert told == set(letters.select("_cxl_dlq_source_row", "_cxl_dlq_error_category").rows())

    story = holdback.why("pipeline.yaml", total="totals").to_dict()
    sums = {}
    for total in story["totals"]:
        counted = {one["row"] for one in story["counted"] if one["total"] == total["name"]}
        assert counted == {line["row"] for line in lines if total["name"] in line["totals"]}
        if total["outputs"]:
            sums[total["group"]["dept"]] = sum(int(data["qty"][row - 1]) for row in counted)
            assert total["passes"][-1]["values"]["total"] == str(sums[total["group"]["dept"]])
    assert sums == dict(outputs["sums"].select("dept", "total").rows())
