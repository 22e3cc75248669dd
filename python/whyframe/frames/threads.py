"""Work on threads other than the caller's: how much runs at once, and how it ends.

Polars returns from a query, after `head` or Ctrl-C, without waiting for the Python code that its
threads are running. Such a thread aborts the process if it is still there when Python shuts down.
"""

import atexit
import os
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import partial
from queue import SimpleQueue
from threading import Event, Semaphore, Thread
from typing import Any, TypeVar
from weakref import ref

import polars as pl

T = TypeVar("T")

#: Seconds between chances to call off work.
PULSE = 0.02
#: Seconds to wait at exit for Polars to take a last answer, and to let go of a source.
_GRACE, _LINGER = 0.1, 1.0
#: Seconds to wait for a turn while no work moves.
_STALL = 10.0

_running: set[object] = set()
#: A WeakSet's callbacks would print the Ctrl-C that ended the query.
_held: set[ref[object]] = set()
_exiting = Event()


class CalledOff(BaseException):
    """Ends work that nobody waits for. No handler of a model's errors may catch it."""


def check_wanted() -> None:
    if _exiting.is_set():
        raise CalledOff("Python is exiting.")


def release_dropped() -> None:
    """Polars lets go of what its own threads have dropped only when it is next called."""
    pl.thread_pool_size()


@contextmanager
def running() -> Iterator[None]:
    """Python's exit waits for this block, which should `check_wanted` now and then."""
    _running.add(token := object())
    try:
        check_wanted()
        yield
    finally:
        _running.discard(token)


def lent(items: Generator[T]) -> Iterator[T]:
    """An iterator for Polars' threads. Python's exit waits until they have let go of it."""
    _any_held()
    _held.add(ref(guarded := _guarded(items)))
    return guarded


def _any_held() -> bool:
    if _held:
        release_dropped()
        _held.difference_update([source for source in list(_held) if source() is None])
    return bool(_held)


def _guarded(items: Generator[T]) -> Iterator[T]:
    try:
        with closing(items):
            while True:
                with running():
                    item = next(items, None)
                if item is None:
                    return
                yield item
    except KeyboardInterrupt as interrupt:
        # Polars has raised for this Ctrl-C and is closing us, when Python hears it as well.
        if not isinstance(interrupt.__context__, GeneratorExit):
            raise


@contextmanager
def worker() -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
    """Gives a way to start jobs on one thread, which ends once the block and its jobs have.

    Unlike an executor's, it can still be called off when Python exits. A thread for each job would
    leave freed memory behind in many of the allocator's arenas.
    """
    # A Queue's `put` could deadlock when it is the garbage collector that ends the block.
    jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def serve() -> None:
        while (job := jobs.get()) is not None:
            job()
            del job  # It holds its rows and its result.

    def start(work: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        _running.add(future)
        jobs.put(partial(_carry_out, work, future))
        return future

    Thread(target=serve, name="whyframe", daemon=True).start()
    try:
        yield start
    finally:
        jobs.put(None)


def _carry_out(work: Callable[[], T], future: Future[T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
    finally:
        _running.discard(future)


@atexit.register
def _settle() -> None:
    if not (_any_held() or _running):
        return
    _exiting.set()
    busy = time.monotonic()
    # A source that is held but never asked belongs to a query that its user has left open.
    while _running or time.monotonic() < busy + (_LINGER if _any_held() else _GRACE):
        if _running:
            busy = time.monotonic()
        time.sleep(PULSE)
    _exiting.clear()


if hasattr(os, "register_at_fork"):  # A child has none of these threads.
    os.register_at_fork(after_in_child=_running.clear)
    os.register_at_fork(after_in_child=_held.clear)


class Turns:
    """Lets only a few threads work at a time, so that memory does not grow with their number."""

    def __init__(self, count: int) -> None:
        self._free, self._moved = Semaphore(count), time.monotonic()

    def advance(self, _: float = 0) -> None:
        """To be called as work goes on."""
        check_wanted()
        self._moved = time.monotonic()

    @contextmanager
    def turn(self) -> Iterator[None]:
        # Those at work may need the very thread of Polars' that waits here, so no wait is endless.
        while not (has_place := self._free.acquire(timeout=_STALL)):
            if time.monotonic() > self._moved + _STALL:
                break
        try:
            self.advance()
            yield
        finally:
            if has_place:
                self._free.release()
