"""Reaching the cluster: the one this process is on already, the one at RAY_ADDRESS, or a private one."""

import atexit
import logging
import os
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import auto_init_hook

from holdback.errors import Error, Fatal, Refused

_ANSWER_SECONDS = 10
_CHECK_ADDRESS = "check RAY_ADDRESS and that `ray status` answers, or unset it to start Ray on this machine"


def connect(cpus: int | None) -> None:
    """The connection lasts as long as the process, since a result's frames stay on the cluster until they are read."""
    if ray.is_initialized():
        return
    os.environ.setdefault("RAY_IGNORE_UNHANDLED_ERRORS", "1")  # those of the tasks after the first to fail
    if (address := os.environ.get("RAY_ADDRESS", "")) not in ("", "local"):
        _join(address)
        return
    # The path of a socket must be short, whatever TMPDIR is. Only their owner can enter these folders.
    session, spill = tempfile.mkdtemp(prefix="holdback-", dir="/tmp"), tempfile.mkdtemp(prefix="holdback-")
    atexit.register(_stop, session, spill)
    with kept_to_this_machine():
        _init(
            "see Ray's message, and that this machine has memory to spare",
            address="local",
            num_cpus=cpus,
            include_dashboard=False,
            object_spilling_directory=spill,
            _temp_dir=session,
        )


@contextmanager
def kept_to_this_machine() -> Iterator[None]:
    """Nodes that are started inside listen on loopback alone, report no usage and ask no cloud about themselves."""
    with (
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and reporting off, this server would call the metadata addresses of three clouds.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _join(address: str) -> None:
    if "://" in address:
        fault = "RAY_ADDRESS is a URL, but Holdback must itself run on a node of the cluster"
        raise Refused(fault, remedy="run it there or under `ray job submit`, with RAY_ADDRESS set to HOST:PORT or auto")
    if address != "auto":
        try:  # Ray would keep trying for many minutes
            head = urlsplit(f"//{address}")
            socket.create_connection((head.hostname, head.port or 0), _ANSWER_SECONDS).close()
        except (OSError, ValueError) as error:
            raise Fatal(f"no Ray cluster answers at {address}: {error}", remedy=_CHECK_ADDRESS) from None
    _init(_CHECK_ADDRESS, address=address)


def _init(remedy: str, **options: Any) -> None:
    # Else a wait that outlives the cluster, as after a signal, would start another with Ray's defaults.
    auto_init_hook.enable_auto_connect = False
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with patch("ray._private.utils.set_sigterm_handler"):
            ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    except Error:
        raise
    except Exception as error:
        raise Fatal(f"cannot start on Ray: {error}", remedy=remedy) from error
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray takes it for a crash


def _stop(*folders: str) -> None:
    ray.shutdown()
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
