"""A run that does nothing but publish, and the means to make its calls to the disk fail."""

import errno
import os
import signal
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest import mock

from holdback.commit.publication import Publication
from holdback.formats import Target

CHANGES = ("open", "write", "fsync", "replace", "link", "mkdir", "unlink", "rmdir")


@contextmanager
def staged(run, targets, **options):
    """Each file has the run's name as its content, in two writes."""
    with Publication(run, **options) as publication:
        publication.claim(targets)
        for target in targets:
            with publication.create(target) as file:
                file.write(run[:1].encode())
                file.write(run[1:].encode())
        yield publication


def publish(run, targets, retiring=(), **options):
    with staged(run, targets, **options) as publication:
        publication.claim(retiring)
        for target in retiring:
            publication.retire(target)
        return publication.publish(lambda target, path: f"{run} {path}".encode())


def named(*paths, **keys):
    return [Target(path, **keys) for path in paths]


def files(root="."):
    """The content of every file that a user sees."""
    found = (path.relative_to(root) for path in Path(root).rglob("*") if path.is_file())
    return {str(path): (root / path).read_text() for path in found if not any(part[0] == "." for part in path.parts)}


def litter(root="."):
    return sorted(map(str, Path(root).rglob(".*")))


@contextmanager
def before_each_change(hook, names=CHANGES):
    """Call `hook(number, name, arguments)` before each call that changes the disk. Yields the names of the calls."""
    calls = []

    def hooked(name, original):
        def call(*arguments, **options):
            calls.append(name)
            hook(len(calls), name, arguments)
            return original(*arguments, **options)

        return call

    with mock.patch.multiple(os, **{name: hooked(name, getattr(os, name)) for name in names}):
        yield calls


def failing(first, last=None):
    def hook(number, *_):
        if first <= number <= (last or number):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return hook


def in_a_child(work):
    """Start a process, and give a function that waits for its exit code."""
    if not (child := os.fork()):
        try:
            os._exit(work() or 0)
        finally:
            os._exit(99)
    return lambda: os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def was_killed(work, at, names=CHANGES):
    """Whether the work came as far as this call, before which its process is killed."""

    def doomed():
        with before_each_change(lambda number, *_: number == at and signal.raise_signal(signal.SIGKILL), names):
            work()

    code = in_a_child(doomed)()
    assert code in (0, -signal.SIGKILL)
    return code != 0


def fresh_folders(root):
    """Count from 1, each time in a new working directory."""
    for number in count(1):
        (root / str(number)).mkdir()
        os.chdir(root / str(number))
        yield number
