"""`whyframe importance`."""

from argparse import ArgumentParser, Namespace

import whyframe
from whyframe.cli.options import FORMATS, add_names, count

SUMMARY = "rank features by the mean size of their contributions"
EXAMPLES = ["whyframe importance why.parquet --by origin"]


def add_arguments(command: ArgumentParser) -> None:
    command.usage = "%(prog)s WHY... [options]"
    add = command.add_argument
    add("data", metavar="WHY", nargs="+", help="files written by `whyframe explain`")
    add("-o", "--out", help=f"a file to write instead of printing, ending in {FORMATS}")
    add_names(command, "--by", "COLUMN", "kept columns that split the rows into cohorts")
    add("--weight", metavar="COLUMN", help="a kept column that weighs rows")
    add("--top", type=count, metavar="K", help="only the K leading features")


def run(options: Namespace) -> None:
    from whyframe.cli import inputs, output

    write = None if options.out is None else output.writer(options.out)
    why = inputs.long_frame(options)
    ranked = whyframe.importance(why, by=options.by or (), top=options.top, weight=options.weight)
    if write is None:
        output.show(ranked)
    else:
        write(ranked.lazy())
