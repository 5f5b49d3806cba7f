"""Which files a Source reads, and in which order."""

import logging
import os
import re
import stat
import time
from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import polars as pl

from holdback.config import parse_duration, plain
from holdback.cxl.builtins.patterns import regex_fault
from holdback.errors import Refused
from holdback.formats.input.config import SourceFormat
from holdback.formats.input.files import InputFile, file_system, is_url, local_version, remote_version, shown
from holdback.formats.registry import NO_TILDE, compression_of

_SELECTORS = ("path", "paths", "glob", "regex")
_USUAL_COMPRESSION_RATIO = 6


class _Found(NamedTuple):
    name: str  # from the pipeline's folder, unless it is absolute or a URL
    size: int
    modified: float
    created: float
    version: object


class Discovery:
    def __init__(self, config: SourceFormat, node: str, folder: Path) -> None:
        self.config, self.node, self.folder = config, node, folder
        given = [key for key in _SELECTORS if getattr(config, key) is not None]
        if len(given) != 1:
            fault = f"has both `{given[0]}` and `{given[1]}`" if given else "names no file"
            remedy = "give exactly one of `path`, `paths`, `glob` and `regex`"
            raise Refused(f"the Source `{node}` {fault}", code="E210" if given else "E211", at=node, remedy=remedy)
        if config.files.take_first is not None and config.files.take_last is not None:
            fault = f"the Source `{node}` has both `take_first` and `take_last`"
            raise Refused(fault, code="E218", at=node, remedy="keep one of them")
        for pattern in filter(None, [config.glob, *config.exclude]):
            _check_glob(pattern)
        if (regex := config.regex) is not None and (reason := regex_fault(regex)):
            raise Refused(f"`{regex}` is not a regular expression", code="E213", at=regex, remedy=reason)
        self.sizes = _parse_size(config.min_size, 0), _parse_size(config.max_size, float("inf"))
        self.times = (
            _parse_time(config.modified_after, float("-inf")),
            _parse_time(config.modified_before, float("inf")),
        )
        self.storage_options: dict[str, Any] = plain(config.storage_options or {})

    @property
    def named(self) -> list[str]:
        """The paths that the Source spells out, if it does."""
        return [self.config.path] if self.config.path is not None else self.config.paths or []

    def files(self) -> list[InputFile]:
        choice = self.config.files
        found = [file for file in self._candidates() if self._wanted(file)]
        found.sort(key=lambda file: file.name.split("/"))
        if choice.sort_by != "name":
            found.sort(key=lambda file: getattr(file, choice.sort_by))
        if choice.sort_order == "desc":
            found.reverse()
        found = found[: choice.take_first]
        if choice.take_last is not None:
            found = found[max(0, len(found) - choice.take_last) :]
        if not found:
            self._report_no_match()
        return [self._input_file(file, self.folder) for file in found]

    def replacement(self, path: str) -> InputFile:
        """A file that the caller names, from the working directory."""
        return self._input_file(self._named(path, Path()), Path())

    def _input_file(self, found: _Found, folder: Path) -> InputFile:
        size = found.size * (_USUAL_COMPRESSION_RATIO if compression_of(found.name) else 1)
        if is_url(found.name):
            return InputFile(shown(found.name), size, str(found.name), self.storage_options, found.version)
        path = folder / found.name
        return InputFile(shown(str(path)), size, str(path.absolute()), version=found.version)

    def _candidates(self) -> Iterator[_Found]:
        config = self.config
        if config.glob is not None and is_url(config.glob):
            yield from self._remote_matches(config.glob)
        elif config.glob is not None:
            root = Path(Path(config.glob).anchor)
            matches = (self.folder / root).glob(str(Path(config.glob).relative_to(root)), case_sensitive=True)
            for path in filter(Path.is_file, matches):
                yield self._named(str(path if root.anchor else path.relative_to(self.folder)), self.folder)
        elif config.regex is not None:
            names = list(self._walk())
            hits = pl.Series(map(shown, names), dtype=pl.String).str.contains(config.regex)
            yield from (self._named(name, self.folder) for name in compress(names, hits))
        else:
            yield from (self._named(name, self.folder) for name in self.named)

    def _walk(self) -> Iterator[str]:
        for parent, _, names in self.folder.walk():
            paths = (parent / name for name in names)
            yield from (str(p.relative_to(self.folder)) for p in paths if p.is_file(follow_symlinks=False))
            if not self.config.files.recursive:
                return

    def _named(self, name: str, folder: Path) -> _Found:
        if is_url(name):
            system, path = file_system(name, self.storage_options)
            with InputFile(shown(name), 0).failures():
                try:
                    details = system.info(path)
                except FileNotFoundError:
                    raise self._unusable(name, name, "it does not exist") from None
            if details["type"] != "file":
                raise self._unusable(name, name, "it is not a file")
            return _remote(name, details)
        try:
            status = os.stat(folder / name)  # noqa: PTH116
        except (OSError, ValueError) as error:
            raise self._unusable(name, str(folder / name), getattr(error, "strerror", str(error))) from None
        if not stat.S_ISREG(status.st_mode):
            raise self._unusable(name, str(folder / name), "it is not a regular file")
        created = getattr(status, "st_birthtime", status.st_ctime)
        return _Found(name, status.st_size, status.st_mtime, created, local_version(status))

    def _remote_matches(self, url: str) -> list[_Found]:
        system, pattern = file_system(url, self.storage_options)
        with InputFile(shown(url), 0).failures():
            matches = system.glob(pattern, detail=True)
        prefix = url.removesuffix(pattern) if url.endswith(pattern) else ""  # keeps a host that the paths leave out
        return [
            _remote(prefix + path if prefix else system.unstrip_protocol(path), details)
            for path, details in matches.items()
            if details["type"] == "file"
        ]

    def _wanted(self, file: _Found) -> bool:
        if not (self.sizes[0] <= file.size <= self.sizes[1] and self.times[0] <= file.modified <= self.times[1]):
            return False
        if not self.config.exclude:
            return True
        path = PurePosixPath(file.name)
        spellings = (path.name, file.name, str(self.folder / file.name))
        return not any(
            path.full_match(pattern) or any(fnmatchcase(spelling, pattern) for spelling in spellings)
            for pattern in self.config.exclude
        )

    def _unusable(self, name: str, path: str, reason: str) -> Refused:
        remedy = "check the path; a relative one starts at the pipeline file's folder"
        if name.startswith("~/"):
            remedy = NO_TILDE
        elif "*" in name:
            remedy = "a pattern goes under `glob`, in place of `path`"
        at = None if shown(name) != name else name
        fault = f"the Source `{self.node}` cannot read {shown(path)}: {reason}"
        return Refused(fault, code="E216", at=at, remedy=remedy)

    def _report_no_match(self) -> None:
        asked = self.config.glob or self.config.regex or ", ".join(self.named)
        message = f"the Source `{self.node}` is left with no file to read for `{shown(asked)}`"
        if self.config.files.on_no_match == "error":
            remedy = "check the pattern and the filters, or allow this with `files: {on_no_match: skip}`"
            raise Refused(message, code="E216", at=self.node, remedy=remedy)
        if self.config.files.on_no_match == "warn":
            logging.getLogger("holdback").warning("%s", message)


def _remote(url: str, details: dict[str, Any]) -> _Found:
    def moment(*keys: str) -> float:
        value = next((details[key] for key in keys if details.get(key)), 0)
        value = datetime.fromisoformat(value) if isinstance(value, str) else value
        return value.timestamp() if isinstance(value, datetime) else float(value)

    modified = moment("mtime", "LastModified", "last_modified", "updated", "created")
    created = moment("created", "creation_time", "ctime") or modified
    return _Found(url, details.get("size") or 0, modified, created, remote_version(details))


def _check_glob(pattern: str) -> None:
    if "[" in re.sub(r"\[!?+.[^\]]*\]", "", pattern):
        fault, remedy = "has a `[` that is never closed", "close it, or write `[[]` for the character itself"
    elif any("**" in part and part != "**" for part in pattern.split("/")):
        fault, remedy = "has `**` inside a name", "write `**/` for any number of folders, and `*` within a name"
    elif not PurePosixPath(pattern).name:
        fault, remedy = "matches no file name", "end it with a name, as in `in/*.csv`"
    else:
        return
    raise Refused(f"the pattern `{shown(pattern)}` {fault}", code="E212", at=pattern, remedy=remedy)


def _parse_size(text: str | None, default: float) -> float:
    if text is None:
        return default
    if not (found := re.fullmatch(r"([0-9]{1,18}) ?(?:([KMG]?)B)?", text.strip().upper())):
        raise Refused(f"`{text}` is not a file size", at=text, remedy="write bytes, or a whole number and KB, MB or GB")
    return int(found[1]) * 1000.0 ** " KMG".index(found[2] or " ")


def _parse_time(text: str | None, default: float) -> float:
    if text is None:
        return default
    if re.fullmatch(r"[0-9]+[smhd]", text):
        return time.time() - parse_duration(text) / 1e6
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        remedy = "write a time with its zone, as in 2031-04-09T08:00:00Z, or an age in s, m, h or d, as in 36h"
        raise Refused(f"`{text}` is neither a time nor an age", at=text, remedy=remedy)
    return moment.timestamp()
