"""The table of file formats. Each is a package with a `reader` and a `writer`, imported only when it is used."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any, Literal, NamedTuple

from holdback.errors import Refused, did_you_mean

# Each format's name, and how messages spell it.
FORMATS = {
    "csv": "CSV",
    "json": "JSON",
    "xml": "XML",
    "fixed_width": "fixed-width",
    "parquet": "Parquet",
    "xlsx": "xlsx",
}
# The format that an extension stands for, and the options that it implies.
_EXTENSIONS: dict[str, tuple[str, dict[str, str]]] = {
    ".csv": ("csv", {}),
    ".tsv": ("csv", {"delimiter": "\t"}),
    ".json": ("json", {}),
    ".ndjson": ("json", {"format": "ndjson"}),
    ".jsonl": ("json", {"format": "ndjson"}),
    ".xml": ("xml", {}),
    ".parquet": ("parquet", {}),
    ".xlsx": ("xlsx", {}),
}
MISPLACED_OPTIONS = dict.fromkeys(
    ("delimiter", "encoding", "has_header", "skip_rows", "skip_footer", "decimal_separator", "thousands_separator",
     "null_values", "quote_char", "sheet", "record_path", "line_separator", "escape_formulas", "pretty"),
    "a setting of the file's format belongs under `options`",
)  # fmt: skip
NO_TILDE = "only a shell knows `~`: write ${HOME} for your home folder, or ./~ for a folder of that name"
_UNSUPPORTED = {"edifact": "EDIFACT", "x12": "X12", "hl7": "HL7", "swift": "SWIFT", "rest": "REST"}

type Compression = Literal["gzip", "zstd"]
_COMPRESSIONS: dict[str, Compression] = {".gz": "gzip", ".zst": "zstd"}


class Format(NamedTuple):
    name: str
    options: Mapping[str, Any]  # as the user wrote them, over those that the extension implies

    @property
    def label(self) -> str:
        return FORMATS[self.name]

    @property
    def is_flat(self) -> bool:
        """Whether a cell can hold nothing but one text."""
        return self.name in ("csv", "fixed_width")

    @property
    def is_nested(self) -> bool:
        """Whether a field can hold other fields, and be repeated."""
        return self.name in ("json", "xml")

    def module(self, side: Literal["reader", "writer"]) -> ModuleType:
        return import_module(f"holdback.formats.{self.name}.{side}")


def choose_format(declared: str | None, path: str, options: Mapping[str, Any] | None = None) -> Format:
    """The format that `type` names or, where that is left out, the one that the path's extension stands for."""
    if declared is None:
        name, implied = _EXTENSIONS.get(extension_of(path), (None, {}))
        if name is None:
            remedy = f"add `type:` with one of {', '.join(FORMATS)}"
            if extension_of(path) in (".xls", ".xlsb", ".ods", ".numbers"):
                remedy = "save the spreadsheet as .xlsx or CSV"
            raise Refused(f"the format of `{path}` does not follow from its name", at=path, remedy=remedy)
        return Format(name, {**implied, **(options or {})})
    if declared in _UNSUPPORTED:
        remedy = f"the formats are {', '.join(FORMATS)}"
        raise Refused(f"`type: {declared}`: {_UNSUPPORTED[declared]} is not supported", at=declared, remedy=remedy)
    if declared not in FORMATS:
        raise Refused(f"`{declared}` is not a file `type`", at=declared, remedy=did_you_mean(declared, FORMATS))
    return Format(str(declared), dict(options or {}))


def is_known_extension(path: str) -> bool:
    return extension_of(path) in _EXTENSIONS


def compression_of(path: str) -> Compression | None:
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
