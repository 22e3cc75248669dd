"""From a frame of partial dependence, ICE or ALE to the lines that a chart draws."""

from dataclasses import dataclass

import polars as pl

from whyframe.errors import WhyframeError
from whyframe.plot.figure import check_drawable
from whyframe.plot.labels import cohort_texts
from whyframe.subject import as_names
from whyframe.views.long_frame import By, Why, as_polars, check_columns

PANEL = ("output", "scale", "feature", "other")
_POINT = ("value", "level", "other_value", "other_level")
_NEEDED = ("output", "feature", "value", "level", "scale")


@dataclass(frozen=True)
class Profile:
    """Frames have the columns of a panel and a point, `cohort`, and the measure as `y`."""

    means: pl.DataFrame
    #: For ICE, the lines of some rows, told apart by `curve`.
    curves: pl.DataFrame | None
    #: What the cohorts are of.
    by: str | None
    centred: bool


def read_profile(profile: Why, measure: str, source: str, by: By, most_curves: int) -> Profile:
    schema = check_columns(profile, [*_NEEDED, measure, *as_names(by)], source)
    if "contribution" in schema:
        raise WhyframeError(
            f"This frame holds contributions. Draw it with wf.plot.dependence, or pass {source}."
        )
    frame, is_ice = as_polars(profile).lazy().collect(), "row" in schema
    check_drawable(frame)
    added = [name for name in schema if name not in (*PANEL, *_POINT, measure)]
    names = list(added if by is None and not is_ice else as_names(by))

    def column(name: str) -> pl.Series:
        dtype = pl.Float64() if name.endswith("value") else pl.Categorical()
        absent = pl.Series(name, [None], dtype).new_from_index(0, frame.height)
        return frame[name].cast(dtype) if name in schema and frame[name].count() else absent

    keys = {f"by_{at}": frame[name] for at, name in enumerate(names)}
    lines = pl.DataFrame({name: column(name) for name in (*PANEL, *_POINT)} | keys)
    lines = lines.with_columns(y=frame[measure])
    means = lines.group_by(*keys, *PANEL, *_POINT, maintain_order=True).agg(
        pl.col("y").mean(), lines=pl.len()
    )
    if not is_ice and (means["lines"] > 1).any():
        raise WhyframeError(
            "The frame has a point more than once. Add a column that tells its curves apart, and "
            "name it in by=, or leave by= out."
        )
    curves, centred = None, False
    if is_ice:
        lines = lines.with_columns(row=frame["row"])
        starts = lines.group_by("row", *PANEL).agg(pl.col("y").first())
        centred = bool((starts["y"] == 0).all())
        ids = lines["row"].unique(maintain_order=True)
        chosen = ids.sample(min(most_curves, len(ids)), seed=0).to_frame()
        # Concatenated frames may repeat an id, and each of its rows is a curve.
        copy = pl.int_range(pl.len()).over("row", *PANEL, *_POINT)
        curves = lines.join(chosen, on="row", how="semi", nulls_equal=True, maintain_order="left")
        curves = curves.with_columns(copy=copy)
        curves = curves.with_columns(curve=pl.struct("row", "copy").rank("dense") - 1)
        curves = _with_cohorts(curves.filter(pl.col("curve") < most_curves), list(keys))
    return Profile(_with_cohorts(means, list(keys)), curves, ", ".join(names) or None, centred)


def _with_cohorts(lines: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    cohort = cohort_texts(lines[keys]) if keys else pl.lit("")
    return lines.with_columns(pl.col(pl.Categorical).cast(pl.String)).with_columns(cohort=cohort)
