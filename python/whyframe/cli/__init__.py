"""The `whyframe` command. Polars loads only after the arguments are read, so help is quick."""

import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from threading import Thread

from whyframe.cli.arguments import parser
from whyframe.errors import WhyframeError

_FAILED, _INTERRUPTED = 1, 130
#: The library's arguments, as messages spell them, that the command has as options.
_ARGUMENT = re.compile(
    r"(?<![\w'(-])(background|scale|outputs?|labels|groups|features|categories|method|budget|top|"
    r"direction|dtype|id|keep|seed|by)=(\S?)"
)


def main() -> None:
    signal.signal(signal.SIGINT, _interrupt)
    if hasattr(signal, "sigwait"):
        # Polars hears only Ctrl-C while it runs a query, so a request to end becomes one.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        Thread(target=_relay_termination, daemon=True).start()
    status = run(sys.argv[1:])
    if status:
        # A query that was cut short may still be winding down, and must not see Python end.
        sys.stderr.flush()
        os._exit(status)


def run(arguments: Sequence[str]) -> int:
    """Carry out one command, and return its exit status."""
    options = parser().parse_args(arguments)
    try:
        getattr(import_module("whyframe.cli.commands"), options.command)(options)
    except KeyboardInterrupt:
        print("whyframe: interrupted", file=sys.stderr)
        return _INTERRUPTED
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
    return f"--{name}{following}" if following in ".,:;" else f"--{name} {following}"


def _interrupt(*_: object) -> None:
    """Polars raises its own KeyboardInterrupt, and a second would cut short the tidying up."""
    if not isinstance(sys.exception(), KeyboardInterrupt):
        raise KeyboardInterrupt


def _relay_termination() -> None:
    signal.sigwait([signal.SIGTERM])
    os.kill(os.getpid(), signal.SIGINT)
