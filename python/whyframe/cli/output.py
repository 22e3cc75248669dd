"""Writes a result whole or not at all, in the format that its name says."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl
import polars.selectors as cs

from whyframe.cli.csv_files import COMPRESSED
from whyframe.cli.tables import format_of
from whyframe.errors import WhyframeError
from whyframe.files import replacing

#: Text that a spreadsheet would run, behind any apostrophes that were put there to stop it.
_FORMULA = r"^'*(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[-+]?[0-9]+(\.[0-9]+)?$"
_TEXT = cs.string() | cs.categorical() | cs.enum()


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, this takes any text, however long."""
    return os.path.exists(path)  # noqa: PTH110


def check(out: str, inputs: Sequence[Path]) -> None:
    """The output may not be an input under any name, nor go into a folder that is one."""
    target = Path(out).expanduser().resolve()
    places = [place for place in (target, *target.parents) if exists(place)]
    for path in filter(exists, inputs):
        if any(path.samefile(place) for place in places):
            raise WhyframeError(
                f"The output {out!r} would overwrite or join the input {str(path)!r}. "
                "Choose another path."
            )


def writer(out: str) -> Callable[[pl.LazyFrame], None]:
    """Checks the name at once, before any work is done."""
    kind = format_of(Path(out))
    if Path(out).suffix.lower() in COMPRESSED:
        raise WhyframeError(f"Cannot write {out!r} compressed. Write .parquet, which is.")

    def write(table: pl.LazyFrame) -> None:
        with replacing(out) as draft, draft.open("wb") as file:
            if kind == "parquet":
                # Twice as quick as zstd for a sixth more bytes, and every reader knows it.
                table.sink_parquet(file, compression="snappy")
            elif kind == "ipc":
                table.sink_ipc(file)
            elif kind == "ndjson":
                table.sink_ndjson(file)
            else:
                _guarded(table).sink_csv(file, separator="\t" if kind == "tsv" else ",")

    return write


def show(table: pl.DataFrame) -> None:
    with pl.Config(
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=-1,
        tbl_formatting="ASCII_MARKDOWN",
        tbl_cell_numeric_alignment="RIGHT",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        fmt_str_lengths=80,
    ):
        text = _TEXT.cast(pl.String).str.replace_all(r"\p{Cc}", " ")
        print(table.with_columns(text), flush=True)


def _guarded(table: pl.LazyFrame) -> pl.LazyFrame:
    """Put an apostrophe before text that would run as a formula, in cells and in the header."""
    text = _TEXT.cast(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    table = table.with_columns(pl.when(runs).then("'" + text).otherwise(text).name.keep())
    names = table.collect_schema().names()
    return table.rename({name: f"'{name}" for name in names if re.match(_FORMULA, name)})


def unguarded(table: pl.LazyFrame) -> pl.LazyFrame:
    """Take those apostrophes away again."""
    guard = f"^'({_FORMULA.removeprefix('^')})"
    table = table.with_columns(cs.string().str.replace(guard, "${1}"))
    names = table.collect_schema().names()
    return table.rename({name: name[1:] for name in names if re.match(guard, name)})
