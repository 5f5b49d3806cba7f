"""Spill files are private, and a run that cannot use them publishes nothing."""

import errno
import os
import resource
import subprocess
import tempfile
from itertools import count

import pytest

from holdback.runtime import Limits, spill
from tests.nodes.harness import sink, source
from tests.promises.jobs import HOLDBACK, RUN, files, save, save_job

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(autouse=True)
def everything_spills(monkeypatch):
    limits = Limits(threads=2, block_bytes=1 << 16, batch_bytes=1 << 16, bucket_bytes=1 << 16, held_bytes=0)
    monkeypatch.setattr(Limits, "within", lambda *_: limits)


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "from then on"])
@pytest.mark.parametrize("call", [(spill._SpillFile, "append"), (os, "pread")], ids=["write", "read"])
def test_any_failing_call_ends_the_run_with_nothing_published(call, lasts, command, monkeypatch):
    save(source("a", "k,v:int | B,1 | A,x | A,2", "k"), sink(path="out/a.csv", sort_order=["v"]))
    before, original = files(), getattr(*call)
    for failing in count():
        calls = count()

        def faulty(*arguments, calls=calls, failing=failing, **options):
            is_input = call[0] is os and os.fstat(arguments[0]).st_nlink
            if not is_input and ((number := next(calls)) == failing or (lasts and number > failing)):
                raise OSError(errno.EIO, "Input/output error")
            return original(*arguments, **options)

        monkeypatch.setattr(*call, faulty)
        code, _, told = command(RUN)
        if next(calls) <= failing:
            break
        assert (code, files()) == (4, before)
        assert "spill folder" in told and "TMPDIR" in told
    assert (code, failing > 2) == (2, True)


def test_a_full_spill_disk_ends_the_run_with_nothing_published():
    """The system refuses the writes, as it would on a full disk."""
    save(source("a", " | ".join(["k", *[f"{n % 7}" * 90 for n in range(60_000)]])), sink(sort_order=["k"]))
    before = files()
    done = subprocess.run(
        [HOLDBACK, *RUN, "--memory-limit=128M"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, files()) == (4, before)
    assert done.stderr.startswith("error: cannot use the spill folder")


def test_a_spill_file_has_no_name_and_only_its_owner_may_read_it(command, monkeypatch):
    save_job(12)
    create, seen = tempfile.TemporaryFile, []

    def watched(**options):
        file = create(**options)
        seen.append(os.fstat(file.fileno()))
        return file

    monkeypatch.setattr(tempfile, "TemporaryFile", watched)
    umask = os.umask(0)
    try:
        assert command(RUN).code == 2
    finally:
        os.umask(umask)
    assert {(status.st_mode & 0o777, status.st_nlink) for status in seen} == {(0o600, 0)}
