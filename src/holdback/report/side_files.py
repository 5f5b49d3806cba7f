"""The files that tell of a run, beside its outputs. None takes the place of a file that the run reads or writes."""

import json
import logging
import os
import uuid
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer
from holdback.commit.publication.destinations import Taken, real_path
from holdback.errors import Error, Fatal, Refused, as_errors
from holdback.nodes.run import Run
from holdback.report.record import Record

# By their options. Of two that name one file, the later is refused.
_NAMES = {"result": "the result", "dry_run_output": "the preview", "report": "the report"}
_SIGNATURES = {"result": b'"schema_version"', "report": b'<meta name="generator" content="Holdback'}

log = logging.getLogger("holdback")


class SideFiles(Observer):
    def __init__(self, record: Record) -> None:
        self.record = record
        self.paths = {option: os.fspath(path) for option in _NAMES if (path := record.options.get(option))}
        self._knows_inputs = False

    def start(self, run: Run, ledger: Ledger) -> None:
        """The inputs are found by now, and no row is read yet."""
        self._knows_inputs = True
        self.check()

    def check(self) -> None:
        for option, path in self.paths.items():
            self._check(option, path)

    def end(self, error: Error | None) -> None:
        """Failing to write them must not hide the run's own error."""
        self.record.end(error)
        self._knows_inputs |= error is None
        for option, save in (("result", self._save_result), ("report", self.save_report)):
            try:
                if option in self.paths:
                    save(self.paths[option])
            except Error as failure:
                if error is None:
                    raise
                if failure.message != error.message:
                    log.warning("%s", failure.message)

    def spool(self, folder: str | os.PathLike[str]) -> None:
        path = Path(folder, f"{self.record.metrics['execution_id']}.json")
        try:
            _write_whole(path, self._metrics())
        except OSError as error:
            log.warning("cannot write the metrics to %s: %s", path, error.strerror)

    def save_preview(self, rows: bytes) -> None:
        if path := self.paths.get("dry_run_output"):
            self._save("dry_run_output", path, rows)

    @as_errors()
    def save_report(self, path: str) -> None:
        from holdback.report.page.rendering import render

        self._save("report", path, render(self.record).encode())

    def _save_result(self, path: str) -> None:
        self._save("result", path, self._metrics())

    def _metrics(self) -> bytes:
        return (json.dumps(self.record.metrics, indent=2) + "\n").encode()

    def _save(self, option: str, path: str, content: bytes) -> None:
        self._check(option, path)
        try:
            if not self._knows_inputs and _could_be_an_input(option, Path(path)):
                raise Refused(f"{_NAMES[option]} was not written: {path} is not an earlier one, and could be an input")
            _write_whole(Path(path), content)
        except OSError as error:
            remedy = "check the path" + ("" if self.record.error else "; the run itself is complete")
            raise Fatal(f"cannot write {_NAMES[option]} to {path}: {error.strerror}", remedy=remedy) from None

    def _check(self, option: str, path: str) -> None:
        name, remedy = _NAMES[option], "give it a file of its own"
        earlier = [self.paths.get(other) for other in takewhile(option.__ne__, _NAMES)]
        if path in Taken(filter(None, [*earlier, *self._run_files()])):
            raise Refused(
                f"{name} {path} would replace a file that the run reads or writes", code="E322", remedy=remedy
            )
        if "://" in path or Path(path).is_dir():
            raise Refused(f"{name} must be a local file, and {path} is not", remedy=remedy)
        if option == "report" and Path(path).suffix.lower() not in (".html", ".htm"):
            raise Refused(f"the name of the report must end in .html, not as {path}", remedy="name it report.html")

    def _run_files(self) -> list[str]:
        paths = [self.record.pipeline, self.record.options.get("fixes", "")]
        if execution := self.record.execution:
            accounts = execution.accounts
            paths += execution.input_paths()
            paths += [path for source in execution.plan.sources for path in source.named_files()]
            paths += [path for output in (accounts.dead_letters, *accounts.outputs.values()) for path in output.files]
            with suppress(Refused):  # the run says so itself
                paths += [target.path for target in execution.targets()]
        return paths


def _could_be_an_input(option: str, path: Path) -> bool:
    """A scheduler must not find an old result, so a .json file is taken for one whatever it holds."""
    if not path.is_file() or (option == "result" and path.suffix == ".json"):
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return bool(start) and _SIGNATURES[option] not in start


def _write_whole(path: Path, content: bytes) -> None:
    """A file appears whole or not at all. A stream is added to, since a rename would put a file in its place."""
    if _is_stream(path):
        with path.open("ab") as stream:
            stream.write(content)
        return
    path = real_path(str(path))
    staged = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        staged.write_bytes(content)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe, a device, or the log that this process's own output goes to."""
    with suppress(OSError):
        status = path.stat()
        return not path.is_file() or any(os.path.samestat(status, os.fstat(own)) for own in (1, 2))
    return False
