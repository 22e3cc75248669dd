"""What the walk-throughs share: their arguments, and the way they show tables and plots."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import polars as pl


def arguments(description: str | None, *, data: bool = False, plots: bool = True) -> Namespace:
    parser = ArgumentParser(description=description)
    if data:
        parser.add_argument("--data", type=Path, help="a Parquet file of Adult (default: OpenML)")
    if plots:
        parser.add_argument("folder", type=Path, nargs="?", default=Path(), help="for the plots")
    return parser.parse_args()


def show(title: str, table: pl.DataFrame) -> None:
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_cell_numeric_alignment="RIGHT",
        tbl_cols=-1,
        tbl_rows=-1,
        tbl_width_chars=-1,
        float_precision=3,
    ):
        print(f"\n{title}\n\n{table}")


def save(chart, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    chart.properties(padding=12).save(path, scale_factor=1.5)
    print(f"\nSaved {path}")
