"""Conceal ids and values in a finished chart's data, where Altair puts even undrawn columns."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from whyframe.errors import WhyframeError, listing
from whyframe.plot.concealment import WITHHELD, Columns, Concealment, telling

Line = dict[str, Any]


def conceal_in_tables(
    spec: dict[str, Any], concealment: Concealment, ours: Collection[str]
) -> dict[str, Any]:
    """The tables in `ours` are those of panels that were drawn for the page."""
    renamed = computes = False
    emptied: dict[str, list[str]] = {}

    def of_table(lines: list[Any], name: str = "") -> list[Any]:
        nonlocal renamed
        if not all(isinstance(line, dict) for line in lines):
            return lines
        whole = [] if name in ours else concealment.whole_columns(_columns(lines))
        emptied[name] = whole
        lines = [_without_values(line, whole, concealment, name in ours) for line in lines]
        named = [_renamed(line, concealment) for line in lines]
        renamed |= named != lines
        return named

    def visit(part: Any, key: str = "") -> Any:
        nonlocal computes
        if isinstance(part, list):
            return of_table(part) if key == "values" else list(map(visit, part))
        if not isinstance(part, dict):
            return part
        if key == "datasets":
            return {name: of_table(table, name) for name, table in part.items()}
        computes |= _computes_with_ids(part)
        return {name: visit(value, name) for name, value in part.items()}

    result: dict[str, Any] = visit(spec)
    if renamed and computes:
        raise WhyframeError(
            "A chart in extras= computes with the ids in its column `row`, which the page leaves "
            "out. Where they only label or group marks, write 'row:N'. Otherwise pass ids=True."
        )
    if blank := sorted(set(_drawn(spec, emptied))):
        raise WhyframeError(
            f"A chart in extras= draws {listing(blank)}, which may tell who its rows are, so the "
            "page leaves it out. Draw another column, or pass ids=True."
        )
    return result


def _drawn(part: Any, columns: Mapping[str, list[str]], table: str = "") -> Iterator[str]:
    """Those that a chart draws, of some `columns` of each of its tables."""
    if isinstance(part, dict):
        table = part["data"].get("name", "") if isinstance(part.get("data"), dict) else table
        if part.get("field") in columns.get(table, ()):
            yield part["field"]
        part = [value for key, value in part.items() if key not in ("data", "datasets", "tooltip")]
    for child in part if isinstance(part, list) else ():
        yield from _drawn(child, columns, table)


def _renamed(line: Line, concealment: Concealment) -> Line:
    if "row" not in line or (name := concealment.rename(line["row"])) == str(line["row"]):
        return line
    return {**line, "row": name}


def _columns(lines: list[Line]) -> Columns:
    names = dict.fromkeys(name for line in lines for name in line)
    return {name: [line.get(name) for line in lines] for name in names}


def _without_values(line: Line, whole: list[str], concealment: Concealment, is_ours: bool) -> Line:
    # Our own `feature` is a label, such as a pair's, so an unknown one means nothing.
    told = [
        column
        for name, column in telling(line)
        if concealment.hides(line[name]) and (not is_ours or line[name] in concealment.withheld)
    ]
    return line | {
        column: WITHHELD if isinstance(line.get(column), str) else None
        for column in (*whole, *told)
    }


def _computes_with_ids(part: dict[str, Any]) -> bool:
    """Whether a part of a specification would go wrong, or name an id, were its rows renamed."""
    if part.get("field") == "row":
        lists_them = isinstance(part.get("sort"), list) or "domain" in (part.get("scale") or {})
        return lists_them or part.get("type") not in ("nominal", "ordinal")
    rules = [part.get(key) for key in ("transform", "params", "test")]
    return bool(re.search(r"\brow\b", json.dumps(rules, default=str)))
