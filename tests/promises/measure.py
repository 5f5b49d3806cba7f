"""Time and memory past each limit, at ten times the usual size, and after a signal: python -m tests.promises.measure"""

import os
import signal
import subprocess
import sys
import time
from contextlib import chdir
from functools import partial
from multiprocessing import get_context
from tempfile import TemporaryDirectory

from tests.promises.extremes import GROWING, past_limits
from tests.promises.jobs import HOLDBACK, RUN, save_job

PATIENCE = 30  # seconds of CPU


def measure(name, write, signal_after=None):
    with TemporaryDirectory() as folder, chdir(folder):
        # Apart, since a child's peak memory starts from its parent's.
        (writer := get_context("fork").Process(target=write)).start()
        writer.join()
        command = ["sh", "-c", f'ulimit -t {PATIENCE}; exec "$@"', "sh", HOLDBACK, *RUN, "--quiet"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            if signal_after:
                time.sleep(signal_after)
                os.kill(run.pid, signal.SIGINT)
            start, told = time.monotonic(), run.stderr.read()
            _, status, usage = os.wait4(run.pid, 0)
        print(
            f"{name:20} exit {os.waitstatus_to_exitcode(status):3}  {time.monotonic() - start:5.2f} s, "
            f"{usage.ru_utime + usage.ru_stime:5.2f} s of CPU {usage.ru_maxrss // 1024:4} MiB  "
            f"{len(told):4} characters: {told[:110]!r}",
            flush=True,
        )


if __name__ == "__main__":
    jobs = {name: (write,) for name, (_, write) in past_limits(300).items()}
    jobs |= {
        f"{n} {job.__name__}": (partial(job, n),) for job, usual in GROWING.items() for n in (2, usual, 10 * usual)
    }
    jobs |= {f"signal after {wait}": (partial(save_job, 900_000), wait) for wait in (0.2, 1, 2, 3, 4)}
    for name, job in jobs.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            measure(name, *job)
