"""What is kept of a run for its report, and the report's file."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from html import escape
from pathlib import Path

from holdback.commit.execution import Execution
from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer, Observers
from holdback.commit.publication.destinations import Taken, real_path
from holdback.errors import Error, Fatal, Refused, as_errors
from holdback.nodes.run import Run
from holdback.report.metrics import write_whole
from holdback.report.page.recording import Recording

SIGNATURE = b'<meta name="generator" content="Holdback'

type FilePath = str | os.PathLike[str]


class Report(Observer):
    """The run may end before it has a plan."""

    def __init__(self, pipeline: str, path: FilePath | None, others: Iterable[FilePath]) -> None:
        """`path` is where it is to go, if that is known. `others` are the files that the options name."""
        self.pipeline, self.path, self.others = pipeline, path, [pipeline, *others]
        self.execution: Execution | None = None
        self.recording: Recording | None = None
        self.error: Error | None = None
        self._knows_files = False

    def follow(self, execution: Execution) -> Observer:
        self.execution, self.recording = execution, Recording(execution.plan)
        return Observers(self, self.recording)

    def start(self, run: Run, ledger: Ledger) -> None:
        """The inputs are found by now, and no row is read yet."""
        self._knows_files = True
        self.check_path()

    def check_path(self) -> None:
        if self.path is not None:
            self._check(self.path)

    def end(self, error: Error | None) -> None:
        """Writes the page, if it has a path. Failing to must not hide the run's own error."""
        self.error = error
        self._knows_files |= error is None
        if self.recording:
            self.recording.close()
        try:
            if self.path is not None:
                self.save(self.path)
        except Error as failure:
            if error is None:
                raise
            if failure.message != error.message:
                logging.getLogger("holdback").warning("%s", failure.message)

    def html(self) -> str:
        from holdback.report.page.rendering import render

        return render(self)

    def framed(self) -> str:
        """For a notebook, whose styles and scripts must stay apart from the page's."""
        style = "width:100%;height:42rem;border:1px solid #8884;border-radius:8px"
        frame = f'<iframe title="Holdback report" sandbox="allow-scripts" style="{style}"'
        return f'{frame} srcdoc="{escape(self.html())}"></iframe>'

    def _check(self, path: FilePath) -> None:
        name, remedy = os.fspath(path), "give it a file of its own, such as report.html"
        if name in Taken(self._run_files()):
            raise Refused(
                f"the report {name} would replace a file that the run reads or writes", code="E322", remedy=remedy
            )
        if "://" in name or Path(name).suffix.lower() not in (".html", ".htm"):
            raise Refused(f"the report must be a local file whose name ends in .html, not {name}", remedy=remedy)
        if Path(name).exists() and not Path(name).is_file():
            raise Refused(f"the report cannot go to {name}, which is not a regular file", remedy=remedy)

    @as_errors()
    def save(self, path: FilePath) -> None:
        self._check(path)
        name = os.fspath(path)
        try:
            if not self._knows_files and _is_foreign(real_path(name)):
                raise Refused(f"no report was written: {name} is not an earlier report, and could be an input")
            write_whole(real_path(name), self.html())
        except OSError as error:
            outcome = "" if self.error else "; the run itself is complete"
            raise Fatal(
                f"cannot write the report to {name}: {error.strerror}", remedy=f"check the path{outcome}"
            ) from None

    def _run_files(self) -> list[FilePath]:
        paths = [path for path in self.others if path]
        if execution := self.execution:
            accounts = execution.accounts
            paths += execution.input_paths()
            paths += [path for source in execution.plan.sources for path in source.named_files()]
            paths += [path for output in (accounts.dead_letters, *accounts.outputs.values()) for path in output.files]
            with suppress(Refused):  # the run says so itself
                paths += [target.path for target in execution.targets()]
        return paths


def _is_foreign(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return bool(start) and SIGNATURE not in start
