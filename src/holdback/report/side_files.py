"""The files that tell of a run, beside its outputs. None takes the place of a file that the run reads or writes."""

import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer
from holdback.commit.publication.destinations import Taken
from holdback.commit.publication.disk import replace_whole
from holdback.errors import Error, Fatal, Refused, as_errors
from holdback.nodes.run import Run
from holdback.report.record import Record

_OPTIONS = {"result": "result", "preview": "dry_run_output", "report": "report"}  # that give each file's path
_SIGNATURES = {"result": b'"schema_version"', "report": b'<meta name="generator" content="Holdback'}

log = logging.getLogger("holdback")


class SideFiles(Observer):
    """The result and the report are written on leaving the `with` block, however the run has ended."""

    def __init__(self, pipeline: object, options: Mapping[str, Any]) -> None:
        self.record = Record(pipeline, options)
        self.paths = {name: os.fspath(path) for name, option in _OPTIONS.items() if (path := options.get(option))}
        self._knows_inputs = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, Error | None):  # the caller's own interrupt
            return
        self.record.end(error)
        self._knows_inputs |= error is None
        for name, save in (("result", self._save_result), ("report", self.save_report)):
            try:
                if name in self.paths:
                    save(self.paths[name])
            except Error as failure:
                if error is None:
                    raise
                if failure.message != error.message:  # it must not hide the run's own error
                    log.warning("%s", failure.message)

    def start(self, run: Run, ledger: Ledger) -> None:
        """The inputs are found by now, and no row is read yet."""
        self._knows_inputs = True
        self.check()

    def check(self) -> None:
        for name, path in self.paths.items():
            self._check(name, path)

    def spool(self, folder: str | os.PathLike[str]) -> None:
        path = Path(folder, f"{self.record.metrics['execution_id']}.json")
        try:
            replace_whole(path, self._metrics())
        except OSError as error:
            log.warning("cannot write the metrics to %s: %s", path, error.strerror)

    def save_preview(self, rows: bytes) -> None:
        if path := self.paths.get("preview"):
            self._save("preview", path, rows)

    @as_errors()
    def save_report(self, path: str) -> None:
        from holdback.report.page.rendering import render

        self._save("report", path, render(self.record).encode())

    def _save_result(self, path: str) -> None:
        self._save("result", path, self._metrics())

    def _metrics(self) -> bytes:
        return (json.dumps(self.record.metrics, indent=2) + "\n").encode()

    def _save(self, name: str, path: str, content: bytes) -> None:
        self._check(name, path)
        try:
            if not self._knows_inputs and _could_be_an_input(name, Path(path)):
                raise Refused(f"the {name} was not written: {path} is not an earlier one, and could be an input")
            if _is_stream(Path(path)):  # a rename would put a file in its place
                with Path(path).open("ab") as stream:
                    stream.write(content)
            else:
                replace_whole(Path(path), content)
        except OSError as error:
            remedy = "check the path" + ("" if self.record.error else "; the run itself is complete")
            raise Fatal(f"cannot write the {name} to {path}: {error.strerror}", remedy=remedy) from None

    def _check(self, name: str, path: str) -> None:
        """Of two side files on one path, the later is refused, so that the result can still say so."""
        names, remedy = list(_OPTIONS), "give it a file of its own"
        earlier = [self.paths.get(other) for other in names[: names.index(name)]]
        if path in Taken(filter(None, [*earlier, *self.record.paths_in_use()])):
            fault = f"the {name} {path} would replace a file that the run reads or writes"
            raise Refused(fault, code="E322", remedy=remedy)
        if "://" in path or Path(path).is_dir():
            raise Refused(f"the {name} must be a local file, and {path} is not", remedy=remedy)
        if name == "report" and Path(path).suffix.lower() not in (".html", ".htm"):
            raise Refused(f"the name of the report must end in .html, not as {path}", remedy="name it report.html")


def _could_be_an_input(name: str, path: Path) -> bool:
    """A scheduler must not find an old result, so a .json file is taken for one whatever it holds."""
    if not path.is_file() or (name == "result" and path.suffix == ".json"):
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return bool(start) and _SIGNATURES[name] not in start


def _is_stream(path: Path) -> bool:
    """A pipe, a device, or the log that this process's own output goes to."""
    with suppress(OSError):
        status = path.stat()
        return not path.is_file() or any(os.path.samestat(status, os.fstat(own)) for own in (1, 2))
    return False
