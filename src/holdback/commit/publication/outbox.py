"""Where a task on another machine leaves files for the driver to publish."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from holdback.commit.publication import remote
from holdback.commit.publication.staged_file import StagedFile
from holdback.errors import Fatal
from holdback.formats import Target
from holdback.formats.input.files import shown

type Left = list[tuple[Target, str]]  # each file, and the path or URL where it waits


class Outbox(NamedTuple):
    execution_id: str
    folder: Path | None  # the run's hidden folder beside the outputs; None if they go to a URL

    @contextmanager
    def open(self, left: Left) -> Iterator[Callable[[Target], BinaryIO]]:
        """Each file has a name of its own, so a task that is run again never meets what its first attempt wrote."""
        from tempfile import TemporaryDirectory

        files: list[tuple[Target, StagedFile]] = []
        with ExitStack() as stack:
            folder = self.folder or Path(stack.enter_context(TemporaryDirectory(prefix="holdback-")))

            def create(target: Target) -> BinaryIO:
                if not folder.is_dir():
                    remedy = "write to a file system that every node mounts at the same path, or to a URL"
                    raise Fatal(f"a worker cannot see the folder of {shown(target.path)}", remedy=remedy)
                file = StagedFile(folder / f".{uuid.uuid4().hex}.new", shown(target.path))
                stack.callback(file.discard)
                files.append((target, file))
                return cast(BinaryIO, file)

            yield create
            for target, file in files:
                if self.folder:
                    file.sync()  # the driver's own sync does not reach this machine's cache
                    left.append((target, str(file.path)))
                else:
                    left.append((target, remote.upload_hidden(file.path, target, self.execution_id)))
