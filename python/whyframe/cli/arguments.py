"""The list of commands, and their help."""

from argparse import Action, ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module
from typing import Any, NoReturn

import whyframe
from whyframe.cli.options import add_csv

#: Each is a module of this package with `SUMMARY`, `EXAMPLES`, `add_arguments` and `run`. It
#: imports Polars, and whatever needs Polars, only inside `run`.
_COMMANDS = ("explain", "importance", "report", "counterfactual", "shift")


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, **settings
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"whyframe: error: {message}. See `{self.prog} --help`.\n")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        print(f"whyframe {whyframe.__version__}")
        parser.exit()


def _epilog(examples: list[str]) -> str:
    return "\n  ".join(["examples:", *examples])


def parser() -> ArgumentParser:
    modules = {name: import_module(f"whyframe.cli.{name}") for name in _COMMANDS}
    root = _Parser(
        prog="whyframe",
        description="Say why a model predicted what it did, for files of any size.",
        epilog=_epilog([line for module in modules.values() for line in module.EXAMPLES]),
    )
    root.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = root.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in modules.items():
        summary = module.SUMMARY
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=_epilog(module.EXAMPLES),
        )
        module.add_arguments(command)
        add_csv(command)
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
        command.set_defaults(run=module.run)
    return root
