"""`whyframe shift`."""

from argparse import ArgumentParser, Namespace

from whyframe.cli.options import FORMATS, add_model, add_names, add_progress, count

SUMMARY = "split the change in mean prediction between two tables among the features"
EXAMPLES = [
    "whyframe shift model.txt may.parquet june.parquet --by origin",
    "whyframe shift model.txt 'may/*.csv' 'june/*.csv' --target arr_delay -o shift.parquet",
]


def add_arguments(command: ArgumentParser) -> None:
    command.usage = "%(prog)s MODEL BEFORE AFTER [options]"
    add_model(command)
    add = command.add_argument
    add("before", metavar="BEFORE", help=f"a file or a quoted pattern, ending in {FORMATS}")
    add("after", metavar="AFTER", help="the same, for the later rows")
    add("-o", "--out", help="a file for the long frame; by default, a table is printed")
    add_progress(command)

    question = command.add_argument_group("the question")
    add = question.add_argument
    add_names(question, "--by", "COLUMN", "columns whose cohorts each get a shift")
    add_names(question, "--target", "COLUMN", "the true values, to explain the change in loss")
    add("--loss", metavar="NAME", help="with --target, such as mae; by default mse or log_loss")
    add("--budget", type=count, metavar="N", help="rows that the model may score, if it is sampled")
    add("--seed", type=count, default=0, metavar="N", help="for sampling (default: 0)")


def run(options: Namespace) -> None:
    import polars as pl

    from whyframe.cli import inputs, output
    from whyframe.methods.shift import shift

    patterns = [options.before, options.after]
    write = None if options.out is None else inputs.writer(options, patterns)
    subject = inputs.subject(options)
    by = list(dict.fromkeys(options.by or ()))
    carried = [*by, *(options.target or ())]
    with (
        inputs.rows(options, patterns[:1], subject, carried) as (before, _),
        inputs.rows(options, patterns[1:], subject, carried) as (after, _),
    ):
        moved = shift(
            subject,
            before,
            after,
            target=options.target,
            loss=options.loss,
            by=by,
            budget=options.budget,
            seed=options.seed,
            progress=options.progress,
        )
    if write is not None:
        write(moved.lazy())
        return
    place = pl.struct("row", "output").rle_id()
    shown = moved.sort(place, -pl.col("contribution").abs(), maintain_order=True)
    numbers = ["contribution", "std_error", "mean_before", "mean_after", "base", "prediction"]
    output.show(shown[[*by, "output", "feature", *numbers]])
