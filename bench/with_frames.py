"""Run pipeline.yaml through the Python API, from a table to a table: with_frames.py polars|pandas|arrow."""

import sys

import polars as pl

import holdback


def copied(library: str) -> pl.DataFrame:
    frame = pl.read_parquet("orders.parquet")
    table = {"polars": lambda: frame, "pandas": frame.to_pandas, "arrow": frame.to_arrow}[library]()
    return holdback.run("pipeline.yaml", inputs={"orders": table}, write=False).outputs["out"].collect()


if __name__ == "__main__":
    copied(sys.argv[1])
