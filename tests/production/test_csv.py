"""CSV as people, Windows and spreadsheets save it: read right, or refused with the remedy."""

import gzip
import shlex
import unicodedata
from pathlib import Path

import lightgbm as lgb
import numpy as np
import polars as pl
import pytest

from production.frames import assert_same_lines
from whyframe.cli import run

TEXT = """\
id,age,income,score,city,vip
001,70,42464.94,0.11,Malmö,true
002,57,28240.35,,NA,false
003,34,27570.27,-0.5,"St. John, NL",true
004,58,37705.87,1.17,007,false
005,20,19151.5,0.25,,true
"""
ROWS = pl.read_csv(TEXT.encode(), schema_overrides={"id": pl.String})
GERMAN = ROWS.write_csv(separator=";", decimal_comma=True)


@pytest.fixture
def explain(model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def status(content, options="", name="rows.csv", model=model_file):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return run(["explain", str(model), name, "-o", "why.parquet", *shlex.split(options)])

    return status


RIGHT = {
    "plain": (TEXT, ""),
    "windows": ("\ufeff" + TEXT.replace("\n", "\r\n"), ""),
    "empty rows": ("\n" + TEXT.replace("\n003", "\n\n,,,,,\n003") + ",,,,,\n\n", ""),
    "quoted": (ROWS.write_csv(quote_style="always"), ""),
    "padded": (TEXT.replace(",age,", ", age ,").replace(",70,", ", 70 ,").replace("ö", "ö "), ""),
    "spelled": (
        TEXT.replace(",,NA", ",#N/A,NA").replace("true", "TRUE").replace(",70", ",7e1"),
        "",
    ),
    "null level": (TEXT.replace(",,true", ",NULL,true"), ""),
    "decomposed": (unicodedata.normalize("NFD", TEXT), ""),
    "extra cells": (TEXT.replace("\n", ",,\n"), ""),
    "german": (GERMAN, "--separator ';' --decimal-comma"),
    "tabs": (ROWS.write_csv(separator="\t"), "--separator tab"),
    "title": ('The 5" report\n\n' + TEXT, "--skip-rows 2"),
}


@pytest.mark.parametrize("form", RIGHT)
def test_forms_that_are_read_right(explain, explainer, form):
    content, options = RIGHT[form]
    assert explain(content, f"--id id {options}") == 0
    assert_same_lines(pl.read_parquet("why.parquet"), explainer.shap(ROWS, id="id"))


def test_tabs_and_compression_follow_the_name(explain, explainer):
    assert explain(gzip.compress(ROWS.write_csv(separator="\t").encode()), name="rows.tsv.gz") == 0
    assert_same_lines(pl.read_parquet("why.parquet"), explainer.shap(ROWS))


LONG = TEXT + TEXT.partition("\n")[2] * 30_000
REFUSED = {
    "semicolons": (GERMAN, "", "Add --separator ';' --decimal-comma"),
    "commas": (GERMAN, "--separator ';'", "add --decimal-comma"),
    "points": (GERMAN.replace("42464,94", "42.464"), "--separator ';' --decimal-comma", "'42.464'"),
    "thousands": (TEXT.replace("42464.94", '"42,464"'), "", "separates thousands"),
    "title": ("Report\nfor May\n" + TEXT, "", "Add --skip-rows 2"),
    "hint": ("sep=;\n" + GERMAN, "", "--separator ';' --skip-rows 1"),
    "unit": (
        TEXT.replace(",57,", ",57 y,"),
        "",
        "row 2 below the header has '57 y' in column 'age'",
    ),
    "lost zeros": (TEXT.replace("007", "7"), "", "the model knows '007'"),
    "stray comma": (TEXT.replace('"', ""), "", "more cells than the header"),
    "late stray comma": (LONG + "6,1,1,1,a,true,b\n", "", "more cells than the header"),
    "stray quote": (TEXT.replace("NA", 'N"A').replace("007", '0"7'), "", "stray double quote"),
    "cut short": (TEXT[:-12], "", "fewer cells"),
    "total": (TEXT + "Total,239,155128.93,1.03,,\n", "", "holds totals"),
    "repeated": (TEXT.replace("id,", "age,"), "", "'age' twice"),
    "utf-16": (TEXT.encode("utf-16"), "", "CSV UTF-8"),
    "windows-1252": (TEXT.encode("cp1252"), "", "CSV UTF-8"),
    "old mac": (TEXT.replace("\n", "\r"), "", "CSV UTF-8"),
    "empty": ("", "", "no header"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_forms_that_are_refused_with_the_remedy(explain, capsys, form):
    content, options, message = REFUSED[form]
    assert explain(content, options) == 1
    assert message in capsys.readouterr().err
    assert not Path("why.parquet").exists()


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["1", "-2", "", "40", "0"], pl.Int64),
        (["1", "2.5", "", "4", "5"], pl.Float64),
        (["true", "false", "", "true", "true"], pl.Boolean),
        (["1", "2", "3", "4", "05"], pl.String),
        (["1.1", "1.10", "3", "4", "5"], pl.String),
        (["1", "2", "3", "4", "12345678901234567890123"], pl.String),
    ],
)
def test_kept_columns_are_typed_only_without_loss(explain, cells, dtype):
    rows = ROWS.with_columns(pl.Series("kept", [cell or None for cell in cells]))
    assert explain(rows.write_csv(), "--keep kept") == 0
    assert pl.read_parquet("why.parquet")["kept"].dtype == dtype


def test_a_model_without_names_needs_a_header(explain, capsys):
    rows = np.arange(100.0).reshape(50, 2)
    lgb.train({"verbose": -1}, lgb.Dataset(rows, rows[:, 0]), 1).save_model("nameless.txt")
    assert explain("1.5,2\n3,4\n", model="nameless.txt") == 1
    assert "Add a header" in capsys.readouterr().err
    assert explain("0,1\n3,4\n", model="nameless.txt") == 0
