"""What each command does."""

import json
import pickle
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

import whyframe
from whyframe.cli import columns, output, tables
from whyframe.cli.arguments import split_names
from whyframe.cli.csv_files import Dialect, remedy_for
from whyframe.cli.wide import Wide
from whyframe.errors import WhyframeError, listing
from whyframe.frames.lazy import run_lazily
from whyframe.methods.shap import Shap
from whyframe.subject import Subject

_PICKLE_ENDINGS = {".pkl", ".pickle", ".joblib"}
#: The first byte of a pickle of protocol 2 or later.
_PICKLE_START = b"\x80"


def explain(options: Namespace) -> None:
    if options.wide and options.top is not None:
        raise WhyframeError("--wide has a column for every feature, so it cannot take --top.")
    files = tables.find(options.data)
    background = tables.find([options.background] if options.background else [])
    settings = [*(options.categories or ()), *(options.groups or ())]
    output.check(options.out, [*files, *background, *map(Path, [options.model, *settings])])
    write = output.writer(options.out)

    subject = _subject(options, background)
    shap = Shap(
        subject,
        method=options.method,
        budget=options.budget,
        top=options.top,
        direction=options.direction,
        output=options.output,
        dtype=pl.Float32 if options.dtype == "float32" else pl.Float64,
        seed=options.seed,
    )
    keep = tuple(options.keep or ())
    carried = keep if options.id is None else (options.id, *keep)
    wanted = columns.ModelColumns(subject.model, subject.background, carried)
    data, counted = tables.scan(files, wanted, _dialect(options))
    method = Wide(shap) if options.wide else shap
    try:
        write(run_lazily(subject, method, data, options.id, keep, options.progress, counted))
    except pl.exceptions.ComputeError as error:
        if (remedy := remedy_for(error)) is None:
            raise
        raise WhyframeError(f"In {listing(map(str, files), 3)}: {remedy}") from error


def importance(options: Namespace) -> None:
    write = None if options.out is None else output.writer(options.out)
    ranked = whyframe.importance(_long_frame(options), by=options.by or (), top=options.top)
    if write is None:
        output.show(ranked)
    else:
        write(ranked.lazy())


def report(options: Namespace) -> None:
    titled = {} if options.title is None else {"title": options.title}
    whyframe.report(_long_frame(options), options.out, **titled)


def _dialect(options: Namespace) -> Dialect:
    return Dialect(options.separator, options.decimal_comma, options.skip_rows)


def _long_frame(options: Namespace) -> pl.LazyFrame:
    files = tables.find(options.data)
    if options.out is not None:
        output.check(options.out, files)
    why = tables.scan(files, columns.LongColumns(), _dialect(options))[0]
    return output.unguarded(why) if tables.format_of(files[0]) in ("csv", "tsv") else why


def _subject(options: Namespace, background: Sequence[Path]) -> Subject:
    source = _model(Path(options.model), options.trust_pickle)
    groups, categories = (
        _lists("--groups", options.groups),
        _lists("--categories", options.categories),
    )

    def read(rows: pl.DataFrame | None) -> Subject:
        return Subject.read(
            source,
            rows,
            options.scale,
            options.outputs,
            options.labels,
            groups,
            options.features,
            categories,
        )

    if not background:
        return read(None)
    wanted: columns.Columns
    try:
        # The model says how to read the background, unless it is a black box that needs one.
        wanted = columns.ModelColumns(read(None).model)
    except WhyframeError:
        wanted = columns.EveryColumn()
    return read(tables.scan(background, wanted, _dialect(options))[0].collect())


def _model(path: Path, trusted: bool) -> object:
    """A saved booster stays a path, for the readers."""
    if not path.is_file():
        raise WhyframeError(f"There is no model file {str(path)!r}. Check its path.")
    with path.open("rb") as file:
        is_pickle = file.read(1) == _PICKLE_START or _PICKLE_ENDINGS & set(path.suffixes)
    if not is_pickle:
        return path
    if not trusted:
        raise WhyframeError(
            f"{str(path)!r} is a pickle or joblib file, which runs code when it is opened. If you "
            "trust where it came from, add --trust-pickle."
        )
    try:
        if find_spec("joblib") is None:
            return pickle.loads(path.read_bytes())
        return import_module("joblib").load(path)
    except Exception as error:  # A pickle can raise anything.
        raise WhyframeError(
            f"Cannot open {str(path)!r} ({type(error).__name__}: {error}). It must be whole, and "
            "the libraries that made it must be installed."
        ) from error


def _lists(option: str, settings: Sequence[str] | None) -> dict[str, Any] | None:
    """Lists by name, from `NAME=A,B`, a JSON object or file, or the schema of a table."""
    lists: dict[str, Any] = {}
    for setting in settings or ():
        name, equals, items = setting.partition("=")
        if setting.lstrip().startswith("{"):
            lists |= _json_object(option, setting)
        elif equals and not output.exists(Path(setting)):
            lists[name] = split_names(items)
        elif not output.exists(path := Path(setting)):
            raise WhyframeError(
                f"{option} takes NAME=A,B, a JSON object or a file, and there is no {setting!r}."
            )
        elif path.suffix.lower() == ".json":
            lists |= _json_object(option, path.read_bytes())
        else:
            lists |= tables.scan([path], columns.EveryColumn(), Dialect())[0].collect_schema()
    return lists or None


def _json_object(option: str, text: str | bytes) -> dict[str, Any]:
    remedy = 'Give a list for each name, as in {"city": ["Oslo", "Lima"]}.'
    try:
        found = json.loads(text)
    except ValueError as error:
        raise WhyframeError(f"{option} is not valid JSON ({error}). {remedy}") from error
    if not isinstance(found, dict) or not all(isinstance(own, list) for own in found.values()):
        raise WhyframeError(f"{option} has the wrong shape. {remedy}")
    return found
