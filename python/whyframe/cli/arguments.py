"""The commands' arguments and help."""

import csv
from argparse import (
    Action,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    RawDescriptionHelpFormatter,
)
from typing import Any, NoReturn

import whyframe

_EXAMPLES = """\
examples:
  whyframe explain model.txt 'flights/*.parquet' -o why.parquet --id flight --keep origin
  whyframe explain model.json applicants.csv -o reasons.csv --top 3 --direction up
  whyframe importance why.parquet --by origin
  whyframe report why.parquet -o report.html"""
_FORMATS = ".parquet, .csv, .tsv, .arrow or .ndjson"
_SEPARATORS = {"tab": "\t", "\\t": "\t"}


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


class _Names(Action):
    """Takes names apart, after commas, or with the option repeated."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        names = [name for word in values for name in split_names(word)]
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or ()), *names])


def split_names(text: str) -> list[str]:
    """A name that holds a comma goes in double quotes, as in CSV."""
    return next(csv.reader([text], skipinitialspace=True), [])


def _separator(text: str) -> str:
    sign = _SEPARATORS.get(text, text)
    if len(sign.encode()) != 1 or sign in '"\r\n':
        raise ArgumentTypeError("give one ASCII character, such as ';', or the word tab")
    return sign


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"give a whole number, not {text!r}")
    return int(text)


def parser() -> ArgumentParser:
    root = _Parser(
        prog="whyframe",
        description="Say why a model predicted what it did, for files of any size.",
        epilog=_EXAMPLES,
    )
    root.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = root.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary, add_arguments in (
        ("explain", "write each feature's contribution to each row's prediction", _explain),
        ("importance", "rank features by the mean size of their contributions", _importance),
        ("report", "write one HTML page of charts", _report),
    ):
        examples = (line for line in _EXAMPLES.split("\n") if f"whyframe {name} " in line)
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="\n".join(["examples:", *examples]),
        )
        add_arguments(command)
        _csv_options(command)
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return root


def _names(group: Any, option: str, metavar: str, help: str) -> None:
    group.add_argument(option, action=_Names, nargs="+", metavar=metavar, help=help)


def _explain(command: ArgumentParser) -> None:
    command.usage = "%(prog)s MODEL DATA... -o OUT [options]"
    add = command.add_argument
    add("model", metavar="MODEL", help="a saved LightGBM, XGBoost or CatBoost model")
    add("data", metavar="DATA", nargs="+", help=f"files or patterns, ending in {_FORMATS}")
    add("-o", "--out", required=True, help="the file to write, in the format that its ending names")
    add(
        "--progress",
        action=BooleanOptionalAction,
        help="force the progress bar on or off (default: for long runs in a terminal)",
    )

    result = command.add_argument_group("the result")
    add = result.add_argument
    add("--id", metavar="COLUMN", help="the column that names rows (default: positions, from 0)")
    _names(result, "--keep", "COLUMN", "columns to carry along, such as cohorts")
    add("--wide", action="store_true", help="a line for each row, with a column for each feature")
    add("--top", type=_count, metavar="K", help="each row's K largest, and the sum of its others")
    add(
        "--direction",
        choices=["both", "up", "down"],
        default="both",
        help="with --top, keep only contributions of this sign",
    )
    add("--output", metavar="LABEL", help="one class or target, or 'predicted' for each row's own")
    _names(result, "--outputs", "LABEL", "several (default: all, but only the second of two)")
    add(
        "--dtype",
        type=str.lower,
        choices=["float64", "float32"],
        default="float64",
        help="the type of the contributions; float32 is faster",
    )

    method = command.add_argument_group("the explanation")
    add = method.add_argument
    add("--background", metavar="FILE", help="rows to compare with (default: training counts)")
    add(
        "--scale",
        choices=["raw", "response"],
        default="raw",
        help="the margin, such as log-odds, or the probability, which needs a background",
    )
    add(
        "--groups",
        action="append",
        metavar="NAME=A,B",
        help="columns that count as one feature; repeat it, or give a JSON object or file",
    )
    add(
        "--method",
        choices=["auto", "tree", "linear", "exact", "sampling", "kernel"],
        default="auto",
        help="by default, the best that the model allows",
    )
    add("--budget", type=_count, metavar="N", help="rows that a black box may score for each row")
    add("--seed", type=_count, default=0, metavar="N", help="for sampling (default: 0)")

    model = command.add_argument_group("the model")
    _names(model, "--features", "COLUMN", "the columns, in order, of a model without names")
    model.add_argument(
        "--categories",
        action="append",
        metavar="COLUMN=A,B",
        help="for a model fitted on codes, a column's labels in code order; repeat it, or give a "
        "JSON object or file, or a Parquet or Arrow file with the training data's Enums",
    )
    _names(model, "--labels", "LABEL", "names for the model's classes or targets")
    model.add_argument(
        "--trust-pickle",
        action="store_true",
        help="allow MODEL to be a pickle or joblib file, which runs code when it is opened",
    )


def _importance(command: ArgumentParser) -> None:
    command.usage = "%(prog)s WHY... [options]"
    add = command.add_argument
    add("data", metavar="WHY", nargs="+", help="files written by `whyframe explain`")
    add("-o", "--out", help=f"a file to write instead of printing, ending in {_FORMATS}")
    _names(command, "--by", "COLUMN", "kept columns that split the rows into cohorts")
    add("--top", type=_count, metavar="K", help="only the K leading features")


def _report(command: ArgumentParser) -> None:
    command.usage = "%(prog)s WHY... -o PAGE [options]"
    add = command.add_argument
    add("data", metavar="WHY", nargs="+", help="files written by `whyframe explain`")
    add("-o", "--out", required=True, metavar="PAGE", help="the HTML file to write")
    add("--title", help="the page's heading")


def _csv_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("reading CSV").add_argument
    add(
        "--separator",
        type=_separator,
        metavar="SIGN",
        help="such as ';' or tab (default: a comma, or a tab for .tsv)",
    )
    add("--decimal-comma", action="store_true", help="numbers are written as 1,5")
    add("--skip-rows", type=_count, default=0, metavar="N", help="lines above the header")
