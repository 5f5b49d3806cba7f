"""The names of output files: path templates, and the names of split pieces."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import Struct

from holdback.errors import Refused, did_you_mean
from holdback.formats.input.files import shown
from holdback.formats.output.config import IfExists
from holdback.formats.registry import NO_TILDE, compression_of

MERGED = "<merged>"  # in place of the file or Source of a row that has several

_PER_FILE = ("source_file", "source_path")
_TOKENS = ("source_name", "batch_id", "execution_id", "timestamp", "pipeline_hash", "channel", "n", *_PER_FILE)


class Naming(Struct, frozen=True):
    """What a run knows that a path may mention."""

    batch_id: str
    execution_id: str
    started: datetime
    pipeline_hash: str
    files: Sequence[tuple[str, str]] = ()  # each input file's Source and path, by its number


class Target(Struct, frozen=True):
    """A file to be published."""

    path: str
    if_exists: IfExists = "overwrite"
    unique_suffix_width: int = 0
    write_meta: bool = False
    storage_options: Mapping[str, Any] | None = None
    sink: str = ""
    at: object = None

    def __repr__(self) -> str:
        return f"Target({shown(self.path)!r})"  # storage_options holds secrets


class _Token(NamedTuple):
    name: str
    argument: str = ""
    before: str = ""
    after: str = ""


class PathTemplate:
    def __init__(self, text: str, sources: Mapping[str, str], merged: bool) -> None:
        """`sources` has the `path` of each Source upstream. Unless `merged`, rows have the first one's files."""
        self._text = text
        self._sources = dict(sources)
        self._parts = [self._token(part) if isinstance(part, list) else part for part in _parse(text, "path")]
        self.per_file = not merged and any(isinstance(part, _Token) and part.name in _PER_FILE for part in self._parts)
        if text == "-":
            raise Refused("`path: -` does not mean standard output", at=text, remedy="name a file")
        if text.startswith("~/"):
            raise Refused(f"the `path` `{text}` would make a folder named `~`", at=text, remedy=NO_TILDE)
        if posixpath.basename(text) in ("", ".", "..") or "\0" in text:
            raise Refused(f"the `path` `{text}` does not name a file", at=text, remedy="end it with a file name")

    def paths(self, naming: Naming) -> dict[int | None, str]:
        """The output for each input file's number, or the only one, under None."""
        if not self.per_file:
            return {None: self._render(naming, None)}
        driver = next(iter(self._sources), None)
        files = {number: path for number, (source, path) in enumerate(naming.files) if source == driver}
        paths: dict[int | None, str] = {}
        origins: dict[str, str] = {}
        for number, file in files.items():
            path = paths[number] = self._render(naming, file)
            if (other := origins.setdefault(path, file)) != file:
                message = f"the inputs {other} and {file} would both be written to {shown(path)}"
                raise Refused(message, at=self._text, remedy="use {source_path}, which includes the folder")
        return paths

    def _token(self, parts: list[str]) -> _Token:
        name, *rest = parts
        if name not in _TOKENS:
            raise Refused(f"`{{{name}}}` is not a path token", at=self._text, remedy=did_you_mean(name, _TOKENS))
        argument = rest.pop(0) if len(rest) % 2 and name in ("source_name", "pipeline_hash") else None
        if len(rest) not in (0, 2):
            remedy = f"write {{{name}}}, or {{{name}:before:after}}"
            raise Refused(f"`{{{':'.join(parts)}}}` has the wrong number of parts", at=self._text, remedy=remedy)
        if name == "source_name":
            argument = self._source(argument)
        elif name == "pipeline_hash":
            argument = {None: "8", "full": "64"}.get(argument, argument) or ""
            if not (re.fullmatch("[0-9]{1,2}", argument) and 1 <= int(argument) <= 64):
                remedy = "give a length from 1 to 64, or `full`"
                raise Refused(f"`{{pipeline_hash:{argument}}}` has no such length", at=self._text, remedy=remedy)
        return _Token(name, argument or "", *rest)

    def _source(self, named: str | None) -> str:
        if named is None and len(self._sources) > 1:
            remedy = f"name one of {', '.join(self._sources)}, as in {{source_name:{next(iter(self._sources))}}}"
            raise Refused("`{source_name}` could mean any of several Sources", at=self._text, remedy=remedy)
        if named is not None and named not in self._sources:
            message = f"`{{source_name:{named}}}` names no Source upstream of this Sink"
            raise Refused(message, at=self._text, remedy=did_you_mean(named, self._sources))
        return named or next(iter(self._sources), "")

    def _render(self, naming: Naming, file: str | None) -> str:
        path = ""
        for part in self._parts:
            if isinstance(part, str):
                path += part
            elif value := _confined(self._value(part, naming, file)):
                path += part.before + value + part.after
        # An empty token at the start must not turn `{channel}/out.csv` into `/out.csv`.
        return path.lstrip("/") if path.startswith("/") and not re.match(r"/|\{[^{}:]*:/", self._text) else path

    def _value(self, token: _Token, naming: Naming, file: str | None) -> str:
        match token.name:
            case "source_name":
                return stem_and_extension(self._sources.get(token.argument, ""))[0]
            case "source_file":
                return MERGED if file is None else stem_and_extension(file)[0]
            case "source_path":
                return MERGED if file is None else file
            case "batch_id":
                return naming.batch_id
            case "execution_id":
                return naming.execution_id
            case "timestamp":
                return naming.started.astimezone(UTC).strftime("%Y-%m-%dT%H-%M-%SZ")
            case "pipeline_hash":
                return naming.pipeline_hash[: int(token.argument)]
        return ""


class PieceNames:
    def __init__(self, text: str) -> None:
        self._parts = list(_parse(text, "split.naming", "E367"))
        tokens = [":".join(part) for part in self._parts if isinstance(part, list)]
        counters = [token for token in tokens if token not in ("stem", "ext")]
        found = re.fullmatch("seq:([0-9]{1,3})", counters[0]) if len(counters) == 1 else None
        if not found or not 1 <= int(found[1]) <= 20 or "/" in text:
            remedy = "write a file name with one {seq:N}, N from 1 to 20, and no other tokens but {stem} and {ext}"
            raise Refused(f"`split.naming` cannot be `{text}`", code="E367", at=text, remedy=remedy)
        self._width = int(found[1])

    def path(self, whole: str, number: int) -> str:
        stem, extension = stem_and_extension(whole)
        values = {"stem": stem, "ext": extension[1:] or "dat", "seq": f"{number:0{self._width}}"}
        name = "".join(part if isinstance(part, str) else values[part[0]] for part in self._parts)
        return whole.removesuffix(posixpath.basename(whole)) + name


def stem_and_extension(path: str) -> tuple[str, str]:
    """Of the file's name. The extension has its dot, and that of `out.csv.gz` is `.csv.gz`."""
    stem, extension = posixpath.splitext(posixpath.basename(path))
    if compression_of(path):
        stem, inner = posixpath.splitext(stem)
        return stem, inner + extension
    return stem, extension


def _parse(template: str, key: str, code: str = "") -> Iterator[str | list[str]]:
    """Plain text, and each token as its parts between colons."""
    for part in re.findall(r"\{\{|\}\}|\{[^{}]*\}|[{}]|[^{}]+", template):
        if part in ("{", "}"):
            remedy = f"write {part * 2} for the character itself"
            raise Refused(f"`{key}` has a `{part}` without its partner", code=code, at=template, remedy=remedy)
        yield part[0] if part in ("{{", "}}") else part[1:-1].split(":") if part[0] == "{" else part


def _confined(value: str) -> str:
    """A token's value cannot lead out of the folder in which it stands."""
    value = value.replace("::", "__")  # fsspec would begin another URL there
    return "/".join("_" if part == ".." else part for part in value.split("/") if part not in ("", "."))
