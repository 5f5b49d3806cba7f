"""The table of file formats. Each is a package with a `reader` and a `writer`, imported only when it is used."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any, Literal, NamedTuple

from holdback.errors import Refused, did_you_mean


class Format(NamedTuple):
    name: str  # as `type` gives it, and that of its package
    label: str  # as messages spell it
    extensions: Mapping[str, Mapping[str, str]]  # each with the options that it implies
    is_flat: bool = False  # a cell can hold nothing but one text
    is_nested: bool = False  # a field can hold other fields, and be repeated
    options: Mapping[str, Any] = {}  # those of the Source or Sink for which it was chosen

    def module(self, side: Literal["reader", "writer"]) -> ModuleType:
        return import_module(f"holdback.formats.{self.name}.{side}")


FORMATS = {
    format.name: format
    for format in (
        Format("csv", "CSV", {".csv": {}, ".tsv": {"delimiter": "\t"}}, is_flat=True),
        Format(
            "json",
            "JSON",
            {".json": {}, ".ndjson": {"format": "ndjson"}, ".jsonl": {"format": "ndjson"}},
            is_nested=True,
        ),
        Format("xml", "XML", {".xml": {}}, is_nested=True),
        Format("fixed_width", "fixed-width", {}, is_flat=True),
        Format("parquet", "Parquet", {".parquet": {}}),
        Format("xlsx", "xlsx", {".xlsx": {}}),
    )
}
_BY_EXTENSION = {extension: format for format in FORMATS.values() for extension in format.extensions}
_UNSUPPORTED = {"edifact": "EDIFACT", "x12": "X12", "hl7": "HL7", "swift": "SWIFT", "rest": "REST"}
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}

MISPLACED_OPTIONS = dict.fromkeys(
    ("delimiter", "encoding", "has_header", "skip_rows", "skip_footer", "decimal_separator", "thousands_separator",
     "null_values", "quote_char", "sheet", "record_path", "line_separator", "escape_formulas", "pretty"),
    "a setting of the file's format belongs under `options`",
)  # fmt: skip
NO_TILDE = "only a shell knows `~`: write ${HOME} for your home folder, or ./~ for a folder of that name"


def choose_format(declared: str | None, path: str, options: Mapping[str, Any] | None = None) -> Format:
    """The format that `type` names or, where that is left out, the one that the path's extension stands for."""
    if declared is None:
        extension = extension_of(path)
        if (format := _BY_EXTENSION.get(extension)) is None:
            remedy = f"add `type:` with one of {', '.join(FORMATS)}"
            if extension in (".xls", ".xlsb", ".ods", ".numbers"):
                remedy = "save the spreadsheet as .xlsx or CSV"
            raise Refused(f"the format of `{path}` does not follow from its name", at=path, remedy=remedy)
        return format._replace(options={**format.extensions[extension], **(options or {})})
    if declared in _UNSUPPORTED:
        remedy = f"the formats are {', '.join(FORMATS)}"
        raise Refused(f"`type: {declared}`: {_UNSUPPORTED[declared]} is not supported", at=declared, remedy=remedy)
    if declared not in FORMATS:
        raise Refused(f"`{declared}` is not a file `type`", at=declared, remedy=did_you_mean(declared, FORMATS))
    return FORMATS[declared]._replace(options=dict(options or {}))


def is_known_extension(path: str) -> bool:
    return extension_of(path) in _BY_EXTENSION


def compression_of(path: str) -> str | None:
    return _COMPRESSIONS.get(PurePosixPath(path).suffix.lower())


def extension_of(path: str) -> str:
    """In lower case, looking through that of a compression."""
    name = PurePosixPath(path)
    return (name.with_suffix("") if compression_of(path) else name).suffix.lower()


def optional_library(module: str, *, extra: str, purpose: str) -> Any:
    """Import a library that only an extra installs."""
    try:
        return import_module(module)
    except ImportError:
        fault = f"{purpose} needs the library {module}, which is not installed"
        raise Refused(fault, remedy=install_command(extra)) from None


def install_command(extra: str) -> str:
    return f'in your clone of Holdback, run: pip install ".[{extra}]"'
