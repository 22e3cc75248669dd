"""`Explainer.shift`: each feature's part of the change in mean prediction between two tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from whyframe.arrays import Floats
from whyframe.columns.series import take
from whyframe.errors import WhyframeError, check_count, listing
from whyframe.frames.long import SparseAttribution, parts_frame
from whyframe.frames.schema import LEADING, PAIR, TARGET, TRAILING
from whyframe.games.keys import check_seed
from whyframe.games.players import Players
from whyframe.games.tallies import Tallies, tallies_for
from whyframe.methods.cohorts import check_by, check_free, cohort_members
from whyframe.methods.permutation import targets
from whyframe.methods.row_losses import LOSS, RowLoss, RowLosses
from whyframe.methods.shap.budget import MOST_MODEL_ROWS
from whyframe.methods.shift.estimates import Estimate, Pairs, pair_cost
from whyframe.methods.shift.sides import Reader, Side, no_rows
from whyframe.progress import tracking
from whyframe.subject import Subject, as_names
from whyframe.weights import counted_rows

_ROLES = ("table `before`", "table `after`")
_COLUMNS = ("mean_before", "mean_after", "rows_before", "rows_after")
_DEFAULT_BUDGET, _FEWEST_PAIRS = 1_000_000, 32
#: The rows of each side on which an exact shift's standard errors are measured.
_ERROR_ROWS = 2_048
#: The most cells of each side that are kept to draw pairs from.
_SAMPLE_CELLS = 1 << 21
_MOST_ENUMERATED = 16

Table = pl.DataFrame | pl.LazyFrame


def shift(
    subject: Subject,
    before: Any,
    after: Any,
    *,
    target: Any,
    loss: RowLoss,
    by: Sequence[str],
    budget: int | None,
    seed: int,
    progress: bool | None,
) -> pl.DataFrame:
    check_seed(seed)
    by, names = list(dict.fromkeys(by)), _target_names(target, loss)
    check_free("by", by, (*LEADING, *TRAILING, *PAIR, *_COLUMNS))
    spare = (*by, *names, *as_names(subject.weight))
    subject, *given = subject.admit_both(before, after, spare)
    tables = [
        _needed(subject, table, role, by, names) for table, role in zip(given, _ROLES, strict=True)
    ]
    subject = subject.on_response_scale if names else subject
    losses = RowLosses.of(subject, loss) if names else None

    # A few rows say what the model's columns are called, and which short cuts apply.
    first = subject.rows(tables[0].head(16).lazy().collect(), spare)
    if first.is_empty():
        raise no_rows(subject, _ROLES[0])
    subject = subject.against(first)
    players, outputs = subject.players(first.columns), subject.outputs
    tallies = None if names else tallies_for(subject.game, players, outputs.distinct)
    count = len(players) + bool(names)
    budget = _checked_budget(budget, count)

    def measure(scores: Floats, truth: Floats) -> Floats:
        return outputs.scores(scores, subject.unit) if losses is None else losses(scores, truth)

    drawn = 0 if tallies else min(_SAMPLE_CELLS // first.width, budget // pair_cost(count))
    size = max(drawn, _ERROR_ROWS)
    heights = [table.height for table in tables if isinstance(table, pl.DataFrame)]
    streams = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(2))
    with tracking(lambda: sum(heights) if len(heights) == 2 else None, progress) as advance:
        reader = Reader(subject, by, names, losses, measure, tallies, size, advance)
        cohorts = _matched(by, *map(reader.read, tables, _ROLES, streams))
        solved = []
        for old, new in cohorts:
            solved.append(_solve(Pairs(subject, old, new, measure, count), tallies, budget, seed))
            if advance is not None:
                advance(0)
    labels, unit = (outputs.labels, subject.unit) if losses is None else (losses.labels, LOSS)
    return _frame(players, labels, unit, cohorts, solved)


def _target_names(target: Any, loss: RowLoss) -> list[str]:
    if target is None:
        if loss is not None:
            raise WhyframeError("loss= compares predictions with true values. Give target= too.")
        return []
    if not (names := targets.named_columns(target)):
        raise WhyframeError("target= must be the name of a column that both tables have.")
    return names


def _needed(
    subject: Subject, table: Table, role: str, by: Sequence[str], names: Sequence[str]
) -> Table:
    """The columns that are read, once the table is known to have them."""
    schema = table.collect_schema()
    columns = schema.names()
    check_by(by, columns, role)
    targets.check_named(names, columns, role)
    counted_rows(pl.DataFrame(schema=schema), subject.weight, role)
    needed = {*subject.match(columns, (*by, *names), role), *by, *names, subject.weight}
    if isinstance(table, pl.DataFrame):
        return table
    return table.select(cs.by_index([at for at, name in enumerate(columns) if name in needed]))


def _checked_budget(budget: int | None, players: int) -> int:
    least = _FEWEST_PAIRS * pair_cost(players)
    if budget is None:
        return max(_DEFAULT_BUDGET, least)
    check_count("budget", budget)
    if not least <= budget <= max(MOST_MODEL_ROWS, least):
        raise WhyframeError(
            f"A budget of {budget:,} cannot give a shift of {players:,} features. Choose one from "
            f"{least:,} to {max(MOST_MODEL_ROWS, least):,}."
        )
    return int(budget)


def _matched(
    by: Sequence[str], before: Mapping[Any, Side], after: Mapping[Any, Side]
) -> list[tuple[Side, Side]]:
    """Each cohort's two sides, in the order of the cohorts."""
    for role, ours, theirs in zip(_ROLES, (before, after), (after, before), strict=True):
        if alone := [key[0] if len(by) == 1 else key for key in ours if key not in theirs]:
            raise WhyframeError(
                f"Only the {role} has rows whose {listing(by)} is {listing(alone, 10)}, so those "
                "cohorts have no shift. Filter them out, or merge them into others."
            )
    cohorts = [(side, after[key]) for key, side in before.items()]
    if not by:
        return cohorts
    return [cohorts[members[0]] for members in cohort_members(pl.DataFrame(_keys(cohorts)), by)]


def _keys(cohorts: Sequence[tuple[Side, Side]]) -> list[pl.Series]:
    return [pl.concat(cells) for cells in zip(*(old.key for old, _ in cohorts), strict=True)]


def _solve(
    pairs: Pairs, tallies: Tallies | None, budget: int, seed: int
) -> tuple[Estimate, Floats]:
    """A cohort's shift, and its (outputs, 2) means."""
    subject, before, after = pairs.subject, pairs.before, pairs.after
    if tallies is not None:
        outputs, exact = subject.outputs, tallies.shift(before.tally, after.tally)
        means = np.zeros((subject.model.n_outputs, 2))
        means[list(outputs.distinct)] = exact.means
        found = pairs.by_closed_form()._replace(values=outputs.changes(exact.values))
        return found, outputs.scores(means, subject.unit)
    count, whole = before.rows * after.rows, before.is_whole and after.is_whole
    if whole and count <= budget and pairs.has_closed_form():
        found = pairs.by_closed_form()
    elif whole and pairs.players <= _MOST_ENUMERATED and count << pairs.players <= budget:
        found = pairs.by_enumeration()
    else:
        found = pairs.by_sampling(budget // pair_cost(pairs.players), np.random.default_rng(seed))
    return found, np.column_stack([before.mean, after.mean])


def _frame(
    players: Players,
    labels: Sequence[str],
    unit: str,
    cohorts: Sequence[tuple[Side, Side]],
    solved: Sequence[tuple[Estimate, Floats]],
) -> pl.DataFrame:
    values, variances = np.array([found for found, _ in solved]).swapaxes(0, 1)
    means = np.array([ends for _, ends in solved])
    row, output, player = np.indices(values.shape).reshape(3, -1)

    def of_players(side: Side) -> Floats:
        of_columns = side.column_means
        shown = [of_columns[held[0]] if len(held) == 1 else np.nan for held in players.members]
        return np.array([*shown, np.nan])

    sides = list(zip(*cohorts, strict=True))
    cells = [
        *(np.array([of_players(side) for side in half])[row, player] for half in sides),
        *(np.array([side.rows for side in half], np.int64)[row] for half in sides),
    ]
    lines = SparseAttribution(
        "shift",
        labels,
        row,
        player,
        output,
        means[row, output, 0],
        means[row, output, 1],
        values.ravel(),
        np.sqrt(variances.ravel()),
        [
            *(take(key, row) for key in _keys(cohorts)),
            *(pl.Series(*column, nan_to_null=True) for column in zip(_COLUMNS, cells, strict=True)),
        ],
    )
    frame = parts_frame((*players.names, TARGET), np.zeros(len(players) + 1), unit, lines)
    return frame.with_columns(value=pl.lit(None, pl.Float64))
