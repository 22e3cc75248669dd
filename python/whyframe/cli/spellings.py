"""From a level as a file spells it to the level that the model knows."""

import re
import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from unicodedata import normalize

import polars as pl

from whyframe.cli.columns import folded
from whyframe.errors import listing
from whyframe.models.catboost.codes import KnownHashes

_CASES = (str, str.lower, str.upper, str.title, str.capitalize)
#: The longest label whose leading zeros are looked for among hashes.
_MOST_DIGITS = 6


class Unclear(Exception):
    """A cell's text, and the end of a sentence that names it."""


def digits(label: str) -> str | None:
    """A label that a spreadsheet would take for a whole number, as it would then write it."""
    found = re.fullmatch(r"0*([0-9]+)(\.0+)?", label)
    return found[1] if found else None


def _trimmed(text: str) -> str:
    return re.sub('^"(.*)"$', r"\1", text.strip())


def _composed(label: str) -> str:
    return normalize("NFC", label.strip())


class Listed:
    """A label that the model knows is never touched. Any other is tidied."""

    def __init__(self, labels: Iterable[str], missing: Collection[str] = ()) -> None:
        self._labels, self._missing = set(labels), missing
        self._by_form: dict[str, list[str]] = {}
        for label in sorted(self._labels):
            self._by_form.setdefault(folded(label), []).append(label)
        self._by_digits = {found: label for label in self._labels if (found := digits(label))}

    def changes(self, texts: Sequence[str]) -> dict[str, str | None]:
        changes: dict[str, str | None] = {}
        for text in sorted(set(texts) - self._labels):
            trimmed = _trimmed(text)
            alike = self._by_form.get(folded(trimmed), [])
            alike = [label for label in alike if _composed(label) == _composed(trimmed)] or alike
            if len(alike) == 1:
                changes[text] = alike[0]
            elif alike:
                fault = f"which could be any of the levels {listing(alike)}. Spell it as one."
                raise Unclear(text, fault)
            elif trimmed.lower() in self._missing:
                changes[text] = None
            elif (lookalike := self._by_digits.get(digits(trimmed) or "")) is not None:
                fault = (
                    f"where the model knows {lookalike!r}. A spreadsheet may have taken the label "
                    "for a number: save that column as text."
                )
                raise Unclear(text, fault)
        return changes


class Hashed(Listed):
    """CatBoost lists no levels, so each unknown one is tried in its usual spellings.

    It takes no missing level either, so `NA` stays text.
    """

    def __init__(self, sample: pl.Series, background: Sequence[str], knows: KnownHashes) -> None:
        self._name, self._knows, self._has_noted = sample.name, knows, False
        # These show spellings that no rule would try, such as "McLean".
        shown = self._known([*sample.drop_nulls().unique(), *background])
        self._shown = shown if knows.is_complete else shown.union(background)

    def _known(self, texts: Iterable[str]) -> set[str]:
        distinct = list(set(texts))
        return set(compress(distinct, self._knows(distinct)))

    def is_boolean(self) -> bool:
        """Whether true and false must reach it as Booleans, which CatBoost spells 1 and 0."""
        words = (*_variants("true"), *_variants("false"))
        return not self._known(words) and bool(self._known(["0", "1"]))

    def changes(self, texts: Sequence[str]) -> dict[str, str | None]:
        if not (unknown := set(texts) - self._shown - self._known(texts)):
            return {}
        tried = self._known(variant for text in unknown for variant in _variants(text))
        changes = Listed(self._shown | tried).changes(list(unknown))
        if changes and not self._knows.is_complete and not self._has_noted:
            self._has_noted, (text, level) = True, next(iter(changes.items()))
            print(
                f"whyframe: reading {text[:60]!r} as {level!r} in column {self._name!r}. If the "
                "model was fitted on both, use Parquet, whose levels are never respelled",
                file=sys.stderr,
            )
        return changes


def _variants(text: str) -> set[str]:
    words = " ".join(_trimmed(text).split())
    if (number := digits(words)) is not None:
        return {words, *(number.zfill(width) for width in range(_MOST_DIGITS + 1))}
    forms = {normalize(form, case(words)) for form in ("NFC", "NFD") for case in _CASES}
    # A model may have been fitted on a file with a space after each comma.
    return {*forms, *(f" {form}" for form in forms)}
