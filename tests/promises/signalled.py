"""The command, in a process that signals itself on entering a function: signalled.py SIGNAL FILE:FUNCTION ARGUMENT…

A task that does so never ends, so the process exits only if it waits for no task.
"""

import os
import signal
import sys
import threading

from holdback.cli import program

number, (file, function) = signal.Signals[sys.argv.pop(1)], sys.argv.pop(1).split(":")


def entered(code, _):
    if code.co_name == "limits_of":  # so that a small job spills
        sys.modules["holdback.runtime.spill"].Budget.take = lambda *_: False
    if code.co_name == function and code.co_filename.endswith(file):
        os.kill(os.getpid(), number)
        if threading.current_thread() is not threading.main_thread():
            threading.Event().wait()
    return sys.monitoring.DISABLE


sys.monitoring.use_tool_id(3, "signalled")
sys.monitoring.register_callback(3, sys.monitoring.events.PY_START, entered)
sys.monitoring.set_events(3, sys.monitoring.events.PY_START)
program()
