"""The life of a run's outputs: claimed, staged, and then published together or not at all."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Lock
from typing import BinaryIO, Self, cast

from msgspec.structs import replace

from holdback.commit.publication import destinations, disk, remote
from holdback.commit.publication.destinations import PREVIOUS, SIDECAR, Taken, as_written, is_remote, real_path
from holdback.commit.publication.folders import Folders
from holdback.commit.publication.interrupts import uninterrupted
from holdback.commit.publication.journal import Journal
from holdback.commit.publication.outbox import Outbox
from holdback.commit.publication.staged_file import StagedFile
from holdback.formats import Target
from holdback.formats.input.files import shown

type Sidecar = Callable[[Target, str], bytes]


class Publication:
    """Leaving the `with` block removes whatever was staged and not published, and any folder made only for that."""

    def __init__(
        self, execution_id: str, *, force: bool = False, protected: Iterable[str | os.PathLike[str]] = ()
    ) -> None:
        """`force` turns `if_exists: error` into `overwrite`. `protected` are the run's input files."""
        self._execution_id = execution_id
        self._force = force
        self._taken = Taken(protected)
        self._claimed: set[tuple[str, str]] = set()
        self._folders = Folders(execution_id)
        self._files: list[tuple[Target, StagedFile]] = []
        self._retiring: list[Target] = []
        self._uploads = remote.Uploads(execution_id)
        self._waiting: dict[StagedFile, str] = {}  # the URLs of what workers have uploaded
        self._journal: Journal | None = None
        self._final: dict[str, str] = {}  # the path that each target has got
        self._guard = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        uninterrupted(self._clean_up)

    def claim(self, targets: Iterable[Target]) -> None:
        """Before any row is read: refuse what cannot be published, and recover from earlier runs."""
        targets = [self._forced(target) for target in targets]
        for target in targets:
            self._taken.add(target)
            self._claimed.add((target.sink, target.path))
            if not is_remote(target.path) and target.if_exists == "overwrite":
                destinations.check_replaceable(target.path)  # before anything is put beside, say, /dev/null
        # Runs that number their outputs are meant to overlap. They still publish one at a time.
        exclusive = all(target.if_exists != "unique_suffix" for target in targets)
        self._folders.claim([target.path for target in targets], exclusive=exclusive)
        for target in targets:
            if is_remote(target.path):
                for execution_id in self._folders.staging_for(target.path).cleared:
                    remote.clear(target, execution_id)
            _check(target)

    def create(self, target: Target) -> BinaryIO:
        """A file to write the target's content to. The target need not have been claimed."""
        target = self._forced(target)
        with self._guard:
            staging = self._folders.staging_for(target.path)
            if (target.sink, target.path) in self._claimed:
                self._claimed.remove((target.sink, target.path))
            else:
                self._taken.add(target)
                _check(target)
            file = StagedFile(staging.new_file(), shown(target.path))
            self._files.append((target, file))
        return cast(BinaryIO, file)

    def outbox(self, targets: list[Target]) -> Outbox:
        """For a task that writes one Sink's files, of which these are known."""
        if targets and is_remote(targets[0].path):
            self._uploads.by_workers += targets
            return Outbox(self._execution_id, None)
        return Outbox(self._execution_id, self._folders.staging_for(targets[0].path).path if targets else None)

    def adopt(self, target: Target, place: str) -> None:
        """Stage a file that has been left in an outbox."""
        from shutil import move

        self.create(target).close()
        file = self._files[-1][1]
        if is_remote(target.path):
            self._waiting[file] = place
        else:
            with disk.failing_to(f"write {target.path}"):
                move(place, file.path)

    def retire(self, target: Target) -> None:
        """If an earlier run left this file, move it to `<name>.previous` as part of the set."""
        self._folders.staging_for(target.path)
        self._retiring.append(target)

    def retire_series(self, pieces: Iterable[Target]) -> None:
        """Retire the pieces of an earlier, longer run. A file past the first gap, or one this run uses, is not one."""
        for piece in map(self._forced, pieces):
            is_free = piece.path not in self._taken or (piece.sink, piece.path) in self._claimed
            if piece.if_exists != "overwrite" or not is_free or not _is_file(piece):
                return
            self.retire(piece)
            self.retire(replace(piece, path=piece.path + SIDECAR))

    def publish(self, sidecar: Sidecar) -> dict[str, str]:
        """Put every file in its place, and give each target's final path. An interrupt is raised only afterwards.

        `sidecar` gives the content of the `.meta.json` file for a target and its final path.
        """
        uninterrupted(lambda: self._publish(sidecar))
        return self._final

    def _publish(self, sidecar: Sidecar) -> None:
        local = [(target, file) for target, file in self._files if not is_remote(target.path)]
        for _, file in local:
            file.sync()
        self._upload(sidecar)
        retiring = [target for target in self._retiring if not is_remote(target.path)]
        with self._folders.turns():
            moves = []
            for target, file in local:
                self._final[target.path] = path = self._free_name(target)
                moves.append((file.path, real_path(path)))
                if target.write_meta:
                    meta = self._stage_sidecar(target, path, sidecar)
                    meta.sync()
                    moves.append((meta.path, Path(f"{real_path(path)}{SIDECAR}")))
            for target in retiring:
                if (stale := real_path(target.path)).is_file():
                    self._taken.add_path(f"{stale}{PREVIOUS}", target)
                    moves.append((stale, Path(f"{stale}{PREVIOUS}")))
            self._commit(moves)

    def _upload(self, sidecar: Sidecar) -> None:
        for target, file in [(target, file) for target, file in self._files if is_remote(target.path)]:
            file.close()
            url = self._uploads.send(file.path, target, self._taken, self._waiting.get(file, ""))
            self._final[target.path] = shown(url)
            if target.write_meta:
                meta = self._stage_sidecar(target, url, sidecar)
                self._uploads.send(meta.path, replace(target, path=url + SIDECAR, if_exists="overwrite"), self._taken)
        for target in self._retiring:
            if is_remote(target.path) and remote.exists(target):
                self._taken.add_path(target.path + PREVIOUS, target)
                self._uploads.retire(target)

    def _free_name(self, target: Target) -> str:
        if target.if_exists != "unique_suffix":
            _check(target)  # again, since the run may have been long
            return target.path
        free = (path for path in destinations.candidates(target) if not os.path.lexists(as_written(path)))
        path = next(path for path in free if path == target.path or path not in self._taken)
        if path != target.path:
            self._taken.add_path(path, target)
        return path

    def _stage_sidecar(self, target: Target, path: str, sidecar: Sidecar) -> StagedFile:
        if target.if_exists == "unique_suffix":
            self._taken.add_path(path + SIDECAR, target)
        with StagedFile(self._folders.staging_for(target.path).new_file(), shown(path + SIDECAR)) as file:
            file.write(sidecar(target, shown(path)))
        return file

    def _commit(self, moves: list[tuple[Path, Path]]) -> None:
        if not moves:
            self._uploads.finish()
            return
        self._journal = journal = Journal(self._folders.stagings[moves[0][1].parent].path)
        for source, destination in moves:
            destinations.check_replaceable(str(destination))
            journal.add(self._folders.stagings[destination.parent].path, source, destination)
        journal.commit(self._uploads.finish)

    def _forced(self, target: Target) -> Target:
        return replace(target, if_exists="overwrite") if self._force and target.if_exists == "error" else target

    def _clean_up(self) -> None:
        for _, file in self._files:
            file.discard()
        self._uploads.take_back()
        self._folders.leave(keep=self._journal is not None and self._journal.is_open)


def _check(target: Target) -> None:
    if is_remote(target.path):
        if remote.exists(target) and target.if_exists == "error":  # asked in any case, to learn early of a bad URL
            raise destinations.exists_refusal(target)
    elif target.if_exists == "error" and os.path.lexists(as_written(target.path)):
        raise destinations.exists_refusal(target)
    elif target.if_exists == "overwrite":
        destinations.check_replaceable(target.path)


def _is_file(target: Target) -> bool:
    return remote.exists(target) if is_remote(target.path) else real_path(target.path).is_file()
