"""Runs each case of the TOML files beside this one through the command line. README.md gives their format."""

import csv
import io
import json
import tomllib
from pathlib import Path

import pytest

from holdback.cli import main

CASES = {
    f"{path.stem}/{case['name']}": case
    for path in sorted(Path(__file__).parent.glob("*.toml"))
    for case in tomllib.loads(path.read_text())["case"]
}


def header_and_rows(text):
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    return header, sorted(rows)


def only_columns(text, names):
    return names, sorted([row.get(name) for name in names] for row in csv.DictReader(io.StringIO(text, newline="")))


def json_values(text):
    decoder, values = json.JSONDecoder(object_pairs_hook=tuple), []
    while text := text.strip():
        value, end = decoder.raw_decode(text)
        values.append(repr(value))
        text = text[end:]
    return values


def check(case, folder, capfd, *flags):
    def written(name):
        return (folder / name).read_bytes().decode()

    for name, text in case["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    code = main([*case.get("args", ["run", "pipeline.yaml"]), *flags])
    printed = "".join(capfd.readouterr())

    assert code == case.get("exit", 0), printed
    assert "fault in Holdback" not in printed
    for part in case.get("prints", []):
        assert part in printed
    for name in case.get("absent", []):
        assert not (folder / name).exists()
    for name, text in case.get("text", {}).items():
        assert written(name) == text
    for name, text in case.get("rows", {}).items():
        assert header_and_rows(written(name)) == header_and_rows(text)
    for name, text in case.get("columns", {}).items():
        expected = header_and_rows(text)
        assert only_columns(written(name), expected[0]) == expected
    for name, text in case.get("json", {}).items():
        assert json_values(written(name)) == json_values(text)


@pytest.mark.parametrize("name", CASES)
def test_the_case_holds(name, any_size, folder, capfd):
    check(CASES[name], folder, capfd)
