"""The `whyframe` command. Polars loads only after the arguments are read, so help is quick."""

import os
import re
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from importlib import import_module

from whyframe.cli.arguments import parser
from whyframe.errors import WhyframeError
from whyframe.files import discard_drafts

_FAILED, _INTERRUPTED = 1, 130
#: Seconds between looks for a signal, as an endless wait hears none on Windows.
_PULSE = 0.1
#: The library's arguments, as messages spell them, that the command has as options.
_ARGUMENT = re.compile(
    r"(?<![\w'(-])(background|scale|outputs?|labels|groups|features|categories|method|budget|top|"
    r"direction|dtype|id|keep|seed|by|target|loss|weight|offset|at_least|at_most|fixed|rising|"
    r"falling|allowed|costs|max_changes|plans)=(\S?)"
)


def main() -> None:
    _hear_signals()
    options = parser().parse_args()
    _spare_memory()
    import_module("polars")
    _hear_signals()  # Polars has put in its own handler, which ends a query noisily.
    # Python hears signals only on the main thread, so that stays out of Polars and the kernels.
    with ThreadPoolExecutor(1) as worker:
        running = worker.submit(_carry_out, options)
        while not wait([running], _PULSE).done:
            pass
    if status := running.result():
        _leave(status)


def run(arguments: Sequence[str]) -> int:
    """Carry out one command in this process, and return its exit status."""
    return _carry_out(parser().parse_args(arguments))


def _carry_out(options: Namespace) -> int:
    try:
        options.run(options)
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        return _FAILED
    except Exception as error:
        if options.traceback:
            raise
        print(f"whyframe: error: {_one_line(error)}", file=sys.stderr)
        return _FAILED
    return 0


def _one_line(error: Exception) -> str:
    message = str(error).strip().partition("\n\n")[0]
    if isinstance(error, WhyframeError):
        message = _ARGUMENT.sub(_as_option, message)
        message = message.replace("as Explainer(model, background)", "with --background")
    else:
        message = f"{type(error).__name__}: {message}"
    return "".join(sign if sign.isprintable() else " " for sign in message)


def _as_option(found: re.Match[str]) -> str:
    name, following = found.groups()
    option = "--" + name.replace("_", "-")
    return f"{option}{following}" if following in ".,:;" else f"{option} {following}"


def _spare_memory() -> None:
    """Explaining is much slower than reading, so Polars need not hold many rows in readiness."""
    given = os.environ.get("POLARS_MAX_THREADS", "")
    half = max((int(given) if given.isdecimal() else os.cpu_count() or 1) // 2, 1)
    os.environ.setdefault("POLARS_ROW_GROUP_PREFETCH_SIZE", str(half))
    os.environ.setdefault("POLARS_DEFAULT_DISTRIBUTOR_BUFFER_SIZE", "1")
    os.environ.setdefault("POLARS_DEFAULT_LINEARIZER_BUFFER_SIZE", "1")
    os.environ.setdefault("POLARS_INFLIGHT_SINK_MORSEL_LIMIT", str(2 * half + 1))
    # Otherwise each of its allocator's many arenas keeps what was freed for over a second.
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"narenas:{half},dirty_decay_ms:50,muzzy_decay_ms:0")


def _hear_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


def _interrupt(*_: object) -> None:
    discard_drafts()
    below_the_bar = "\n" if sys.stderr.isatty() else ""
    print(f"{below_the_bar}whyframe: interrupted", file=sys.stderr)
    _leave(_INTERRUPTED)


def _leave(status: int) -> None:
    """End at once, without waiting for a query that was cut short."""
    sys.stderr.flush()
    os._exit(status)
