"""Refuses work in a forked child, which has lost its thread pools, so that Polars would hang."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from whyframe.errors import WhyframeError

_POOL_THREADS = (b"polars-0", b"async-exec", b"tokio-", b"whyframe-")
#: Whether this process's pools have started, as last seen before a fork; and whether it lost them.
_started = _lost = False


def check_not_forked() -> None:
    if _lost:
        raise WhyframeError(
            "This process was forked from one that had used Polars, so any work here would hang. "
            'Start workers with "spawn", as in multiprocessing.get_context("spawn"), or use '
            "threads or joblib's default backend."
        )


def _pools_started() -> bool:
    """A parent that has only imported Polars, such as a fork server, has healthy children.

    Where the system does not list threads, the import alone counts.
    """
    if "polars" not in sys.modules:
        return False
    names = []
    for thread in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            names.append(thread.read_bytes().strip())
    return not names or any(name.startswith(_POOL_THREADS) for name in names)


def _before() -> None:
    global _started
    _started = _pools_started()


def _in_child() -> None:
    global _lost
    _lost = _lost or _started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_in_child)
