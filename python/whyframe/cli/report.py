"""`whyframe report`."""

from argparse import ArgumentParser, Namespace

import whyframe

SUMMARY = "write one HTML page of charts"
EXAMPLES = ["whyframe report why.parquet -o report.html"]


def add_arguments(command: ArgumentParser) -> None:
    command.usage = "%(prog)s WHY... -o PAGE [options]"
    add = command.add_argument
    add("data", metavar="WHY", nargs="+", help="files written by `whyframe explain`")
    add("-o", "--out", required=True, metavar="PAGE", help="the HTML file to write")
    add("--weight", metavar="COLUMN", help="a kept column that weighs rows")
    add("--title", help="the page's heading")


def run(options: Namespace) -> None:
    from whyframe.cli import inputs

    titled = {} if options.title is None else {"title": options.title}
    whyframe.report(inputs.long_frame(options), options.out, weight=options.weight, **titled)
