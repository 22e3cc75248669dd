"""CSV as people save it. Polars reads every cell as text, and the model says what it holds."""

import csv
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import polars as pl

from whyframe.cli import csv_cells
from whyframe.cli.columns import Columns, Known
from whyframe.errors import WhyframeError

COMPRESSED = (".gz", ".zst")
_SAMPLE_ROWS, _HEAD_LINES, _TAIL_BYTES = 10_000, 30, 1 << 16
_SEPARATORS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}
_TOTALS = ("total", "totals", "grand total", "sum")
_NUMBER = "\0number"
_AS_UTF8 = "It is not UTF-8 text. Save it as CSV UTF-8."


@dataclass(frozen=True)
class Dialect:
    separator: str | None = None
    decimal_comma: bool = False
    skip_rows: int = 0

    def for_format(self, kind: str) -> "Dialect":
        return replace(self, separator=self.separator or ("\t" if kind == "tsv" else ","))


class CsvFile:
    def __init__(self, path: Path, dialect: Dialect, wanted: Columns) -> None:
        self.path, self._dialect = path, dialect
        self._separator = dialect.separator or ","
        #: Every cell as text, under its position.
        self.raw, names, self.known = self._open(wanted)
        self._places = [names.index(name) for name in self.known]
        self._width, self._has_noted = len(names), False
        sample = self._filled(self._checked(self.raw.head(_SAMPLE_ROWS)))
        self._check_last_line()
        self._readers = [
            csv_cells.reader(sample.to_series(at).alias(name), known, dialect.decimal_comma)
            for at, (name, known) in zip(self._places, self.known.items(), strict=True)
        ]

    def scan(self) -> pl.LazyFrame:
        # All columns go in: asked for only some, Polars overlooks rows with too many cells.
        numbered = self.raw.with_row_index(_NUMBER, 1)
        schema = self._convert(pl.DataFrame(schema=numbered.collect_schema())).schema
        return numbered.map_batches(self._convert, schema=schema, streamable=True)

    def cells_of(self, name: str) -> pl.Expr:
        """A chosen column of `raw`."""
        return pl.nth(self._places[list(self.known).index(name)])

    def _open(self, wanted: Columns) -> tuple[pl.LazyFrame, list[str], dict[str, Known]]:
        lines = self._head_lines()
        skipped = self._dialect.skip_rows
        while skipped < len(lines) and not lines[skipped].strip():
            skipped += 1
        if skipped >= len(lines):
            raise WhyframeError("There is no header. Check the file, and any --skip-rows.")
        names = _cells(lines[skipped], self._separator)
        try:
            known = _choose(wanted, names)
        except WhyframeError as error:
            raise _diagnosis(lines, wanted, self._separator, skipped) or error from None
        raw = pl.scan_csv(
            self.path.absolute(),
            glob=False,
            separator=self._separator,
            skip_lines=skipped,
            infer_schema=False,
            new_columns=[str(at) for at in range(len(names))],
        )
        return raw, names, known

    def _head_lines(self) -> list[str]:
        lines = pl.scan_csv(
            self.path.absolute(),
            glob=False,
            has_header=False,
            schema={"line": pl.String},
            separator="\x1f",
            quote_char=None,
            encoding="utf8-lossy",
            raise_if_empty=False,
        )
        head = lines.head(self._dialect.skip_rows + _HEAD_LINES).collect().to_series()
        if head.head(1).str.contains("[\0\ufffd]").any():
            raise WhyframeError(_AS_UTF8)
        if len(head) == 1 and "\r" in (head[0] or ""):
            raise WhyframeError("Its lines end as on old Macs. Save it as CSV UTF-8.")
        return head.fill_null("").to_list()

    def _checked(self, rows: pl.LazyFrame) -> pl.DataFrame:
        try:
            return rows.collect()
        except pl.exceptions.ComputeError as error:
            raise WhyframeError(remedy_for(error) or str(error)) from error

    def _check_last_line(self) -> None:
        """Polars fills a short row with nulls, which would hide a footer or a cut-off file."""
        if self.path.suffix.lower() in COMPRESSED:
            return
        with self.path.open("rb") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            earlier, _, last = file.read().rstrip(b"\r\n ").rpartition(b"\n")
        if (start and not earlier) or last.count(b'"') % 2:
            return  # It may be only the end of a row.
        line = last.decode(errors="replace")
        cells = _cells(line, self._separator)
        if len(cells) < self._width:
            raise WhyframeError(
                f"The last line, {line[:60]!r}, has fewer cells than the header. Remove it if it "
                "is a footer, or copy the file again if it is cut short."
            )
        label = cells[0]
        if label.lower().rstrip(":") in _TOTALS and not self._is_level(label):
            raise WhyframeError(f"The last line, {line[:60]!r}, holds totals. Remove it.")

    def _is_level(self, label: str) -> bool:
        """Whether the model knows a label, or more than one row begins with it."""
        if any(label in known.labels for known in self.known.values()):
            return True
        return len(self._checked(self.raw.filter(pl.nth(0) == label).head(2))) > 1

    def _filled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Without empty rows. In a file of one column, though, such a row is a missing value."""
        cells = [column for column in rows if column.name != _NUMBER]
        if len(cells) == 1 or not all(column.has_nulls() for column in cells[1:]):
            return rows
        first, rest = pl.col("0").str.strip_chars(), pl.exclude(_NUMBER, "0")
        return rows.filter((first.fill_null("") != "") | pl.any_horizontal(rest.is_not_null()))

    def _convert(self, rows: pl.DataFrame) -> pl.DataFrame:
        filled = self._filled(rows)
        if filled.height < rows.height and not self._has_noted:
            self._has_noted = True
            print(f"whyframe: skipping the empty rows of {str(self.path)!r}", file=sys.stderr)
        columns = {}
        for name, at, read in zip(self.known, self._places, self._readers, strict=True):
            try:
                columns[name] = read(filled[str(at)])
            except csv_cells.BadCell as bad:
                raise WhyframeError(
                    f"In {str(self.path)!r}, row {filled[_NUMBER][bad.position]:,} below the "
                    f"header has {bad.text[:60]!r} in column {name!r}, {bad.fault}"
                ) from None
        return pl.DataFrame(columns)


def remedy_for(error: Exception) -> str | None:
    """Polars' complaints about a CSV file, in the command's terms."""
    message = str(error)
    if "invalid utf-8" in message:
        return _AS_UTF8
    if "more fields than" in message:
        return (
            "A row has more cells than the header. Put text that holds the separator in double "
            "quotes, or check --separator and --skip-rows."
        )
    if "CSV malformed" in message or "as dtype `str`" in message:
        return "A cell has a stray double quote. Put that cell in quotes, and double its own."
    return None


def type_carried(table: pl.LazyFrame, files: Sequence[CsvFile]) -> pl.LazyFrame:
    """Carried columns become numbers only if that changes none of their cells, in any file."""
    schema = table.collect_schema()
    known = {name for file in files for name, own in file.known.items() if own.kind == "carried"}
    carried = [at for at, name in enumerate(schema) if name in known]
    if not carried:
        return table
    cells = pl.concat(
        file.raw.select(file.cells_of(schema.names()[at]).alias(str(at)) for at in carried)
        for file in files
    )
    dtypes = csv_cells.lossless_types(cells)
    return table.with_columns(
        csv_cells.typed(pl.nth(at), dtype) for at, dtype in zip(carried, dtypes, strict=True)
    )


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.replace("\r", "")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _choose(wanted: Columns, names: Sequence[str]) -> dict[str, Known]:
    if len(names) == 1 and any(sign in names[0] for sign in ";\t"):
        raise WhyframeError("The header has a single column. Check --separator.")
    known = wanted.choose(names)
    if wanted.is_positional() and all(map(csv_cells.is_number, known)) and not _counts(names):
        raise WhyframeError("The first line holds numbers, not names. Add a header above it.")
    if repeated := [name for name in known if names.count(name) > 1]:
        raise WhyframeError(f"The header has {repeated[0]!r} twice. Rename one of the columns.")
    return known


def _counts(names: Sequence[str]) -> bool:
    """Whether these are the names that pandas gives to columns without any."""
    return list(names) == [str(at) for at in range(len(names))]


def _diagnosis(
    lines: Sequence[str], wanted: Columns, separator: str, skipped: int
) -> WhyframeError | None:
    """Look for the header on other lines, and with other separators."""
    for at, sign in product(range(len(lines)), dict.fromkeys([separator, *_SEPARATORS])):
        try:
            _choose(wanted, _cells(lines[at], sign))
        except WhyframeError:
            continue
        options = [f"--separator {_SEPARATORS[sign]}"] if sign != separator else []
        options += [f"--skip-rows {at}"] if at != skipped else []
        if sign == ";" != separator and csv_cells.has_decimal_commas(lines[at + 1 :]):
            options.append("--decimal-comma")
        return WhyframeError(f"The header is not where expected. Add {' '.join(options)}.")
    return None
