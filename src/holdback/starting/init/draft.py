"""`init`: a first pipeline for a data file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from holdback.errors import Fatal, Refused, did_you_mean
from holdback.formats import InputFile, SourceFormat
from holdback.formats.input.discovery import Discovery
from holdback.formats.registry import choose_format, extension_of, is_known_extension
from holdback.starting.init import sample_records, sample_tables
from holdback.starting.init.column_types import propose
from holdback.starting.init.sample import NESTED, Field, Proposal, Sample
from holdback.starting.init.yaml_text import commented, flow

PIPELINE = Path("pipeline.yaml")
MAX_DECLARED = 500

_UNFIT_NAME = re.compile(r"[\x00-\x1f\x7f\\]+|^\$(?=ck\.)|^\*$|^\^(?=.*\$$)|^$")
_CXL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_HEAD = """\
# The types come from the first {rows:,} rows of the file. Check them, then: holdback run {pipeline}
pipeline: {{name: {name}}}

# A row that does not fit is held back and listed with its reason. The others go on.
error_handling:
  strategy: continue
  dlq: {{path: {folder}/held.csv}}

nodes:
  - type: source
    name: input
    config:
      path: {path}"""
_SINK = """
  # Put Transforms, Aggregates and other nodes here, and name the last as the input below.

  - type: sink
    name: output
    input: input
    config:
      path: {folder}/clean{extension}"""


def write_draft(path: str, keys: Sequence[str], encoding: str | None = None) -> int:
    """Gives the number of columns."""
    if PIPELINE.exists(follow_symlinks=False):
        raise Refused(f"{PIPELINE} exists already", remedy="move it away, or run this in another folder")
    if "*" in path and not Path(path).exists():
        remedy = "name one of the files; to read them all, then replace the draft's `path` by `glob` with the pattern"
        raise Refused("`init` takes one file, not a pattern", remedy=remedy)
    (file,) = Discovery(SourceFormat(schema=[], path=path), "input", Path()).files()
    sample = _sample(file, path, encoding)
    if not sample.fields:
        raise Refused(f"{file.path} has no fields to make columns of", remedy="give a file that has some rows")
    sample.fields = sample.fields[:MAX_DECLARED]
    _give_fit_names(sample)
    proposals = propose(sample)
    text = "\n".join(_lines(path, sample, proposals, _key_columns(keys, sample.fields))) + "\n"
    try:
        with PIPELINE.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise Fatal(f"cannot write {PIPELINE}: {error.strerror}", remedy="run this in another folder") from None
    return len(proposals)


def _sample(file: InputFile, path: str, encoding: str | None) -> Sample:
    implied = choose_format(None if is_known_extension(path) else "csv", path)
    if implied.name == "csv":
        return sample_tables.sample_text(file, encoding, may_be_fixed=not is_known_extension(path))
    if encoding is not None:
        raise Refused(f"--encoding is not for {implied.label} files", remedy="leave it out")
    if implied.name == "xlsx":
        return sample_tables.sample_sheet(file)
    samplers = {"json": sample_records.sample_json, "xml": sample_records.sample_xml}
    return samplers.get(implied.name, sample_records.sample_parquet)(file, implied)


def _give_fit_names(sample: Sample) -> None:
    taken, seen = {field.name for field in sample.fields}, set()
    for field in sample.fields:
        name = base = _UNFIT_NAME.sub("_", field.name)
        number = 1
        while name in seen or (name != field.name and name in taken):
            name = f"{base}_{(number := number + 1)}"
        if name != field.name and not field.layout:
            field.source_name = field.name if field.source_name is None else field.source_name
        field.name = name
        seen.add(name)


def _key_columns(keys: Sequence[str], fields: Sequence[Field]) -> list[str]:
    names = [field.name for field in fields if not field.multiple and not field.tags & NESTED]
    for key in keys:
        if key not in names:
            raise Refused(f"--key `{key}` is not a column that holds one value", remedy=did_you_mean(key, names))
    return list(dict.fromkeys(keys))


def _lines(path: str, sample: Sample, proposals: Sequence[Proposal], keys: Sequence[str]) -> Iterator[str]:
    nested = sample.format == "json" or any(one.type in ("array", "map", "any") for one in proposals)
    extension = ".csv" if not nested else ".ndjson" if extension_of(path) in (".ndjson", ".jsonl") else ".json"
    folder = "out2" if Path(path).resolve().parent == Path("out").resolve() else "out"
    name = re.sub(r"\W+", "_", PurePosixPath(path).name.partition(".")[0]).strip("_") or "data"

    yield _HEAD.format(rows=sample.rows, pipeline=PIPELINE, name=flow(name), folder=folder, path=flow(path))
    if not is_known_extension(path):
        yield f"      type: {sample.format}"
    if sample.options:
        yield "      options:"
        yield from (commented(f"        {key}: {flow(value)}", note) for key, (value, note) in sample.options.items())
    if keys:
        line = f"      correlation_key: {flow(keys if len(keys) > 1 else keys[0])}"
        yield commented(line, "one bad line holds back all that share it")
    yield "      schema:"
    if odd := next((field.name for field in sample.fields if not _CXL_NAME.fullmatch(field.name)), None):
        renamed = flow({"name": re.sub(r"\W+|^(?=\d)", "_", odd, flags=re.ASCII), "source_name": odd})
        yield commented(" " * 6, f"CXL names hold only letters, digits and _. To compute with another: {renamed}")
    for field, proposal in zip(sample.fields, proposals, strict=True):
        yield commented(f"        - {flow(_column(field, proposal))}", proposal.note)
    yield _SINK.format(folder=folder, extension=extension)
    if not nested and (lists := [field.name for field in sample.fields if field.multiple]):
        yield "      join_values:"
        yield from (f"        - {flow({'field': name, 'on_conflict': 'escape'})}" for name in lists)


def _column(field: Field, proposal: Proposal) -> dict[str, object]:
    return {
        "name": field.name,
        "type": {"nullable": proposal.type} if proposal.nullable else proposal.type,
        **({} if field.source_name is None else {"source_name": field.source_name}),
        **proposal.keys,
        **({"multiple": True} if field.multiple else {}),
        **field.layout,
    }
