"""Partial dependence, ICE and ALE, with a panel for each feature and output."""

from functools import partial
from typing import Any

import polars as pl

from whyframe.columns.series import nameless
from whyframe.columns.tables import as_frame
from whyframe.errors import WhyframeError, check_count, listing
from whyframe.plot.figure import Figure, arrange, check_panels, withheld_note
from whyframe.plot.labels import quantity
from whyframe.plot.profiles.drawing import Look, draw_curve, draw_surface, in_bulk
from whyframe.plot.profiles.reading import PANEL, Profile, read_profile
from whyframe.plot.redrawing import concealable
from whyframe.plot.ruler import Ruler
from whyframe.plot.style import LEVELS, heading
from whyframe.views.long_frame import By, Why


def partial_dependence(
    profile: Why, *, ice: Why | None = None, data: Any = None, by: By = None, curves: int = 100
) -> Figure:
    """Draw each feature's mean curve, over grey curves of single rows, or a pair's heat map.

    Args:
        profile: From `Explainer.partial_dependence`, or from `Explainer.ice`, whose mean is drawn.
        ice: Curves from `Explainer.ice`, perhaps of a sample, to draw under `profile`.
        data: The rows, for a histogram along each curve. It shows where the curve has support.
        by: The columns whose cohorts get a curve each. By default, those of the `by=` that made
            the frame. For ICE, name columns of its `keep=`.
        curves: The most grey curves in a panel.

    Examples:
        >>> profile = explainer.partial_dependence(loans, "income")
        >>> curves = explainer.ice(loans.head(20), "income")
        >>> chart = wf.plot.partial_dependence(profile, ice=curves, data=loans)
    """
    check_count("curves", curves, 0)
    source = "explainer.partial_dependence(data, features) or explainer.ice(data, features)"
    means = read_profile(profile, "prediction", source, by, curves)
    if ice is None:
        return _draw(means, means.curves, data, "mean {}")
    single = read_profile(ice, "prediction", "explainer.ice(data, features)", (), curves)
    scales = [set(drawn.means["scale"]) for drawn in (single, means)]
    if single.curves is None or single.centred != means.centred or not scales[0] <= scales[1]:
        raise WhyframeError(
            "ice= needs the result of explainer.ice(data, features), on the scale of the mean "
            "and not centred. To draw centred curves, pass them alone."
        )
    return _draw(means, single.curves, data, "mean {}")


def ale(profile: Why, *, data: Any = None, by: By = None) -> Figure:
    """Draw each feature's accumulated local effect, which averages 0 over the rows.

    Args:
        profile: From `Explainer.ale`.
        data: The rows, for a histogram along each curve.
        by: The columns whose cohorts get a curve each. By default, all that the frame has.

    Examples:
        >>> chart = wf.plot.ale(explainer.ale(loans, ["income", "home"]), data=loans)
    """
    effects = read_profile(profile, "effect", "explainer.ale(data, features)", by, 0)
    return _draw(effects, None, data, "effect on the {}")


def _heights(lines: pl.DataFrame) -> Ruler:
    bulk = lines.filter("bulk")
    return Ruler.around(lines["y"], (bulk if bulk.height else lines)["y"])


def _draw(profile: Profile, curves: pl.DataFrame | None, data: Any, wording: str) -> Figure:
    means, table = profile.means, None if data is None else as_frame(data)
    cohorts = means["cohort"].unique(maintain_order=True).to_list()
    # A heat map shows one cohort, and so does a curve when cohorts outnumber the colours.
    apart = pl.col("other").is_not_null() | (len(cohorts) > len(LEVELS))
    parts = means.with_columns(apart=pl.when(apart).then("cohort")).partition_by(*PANEL, "apart")
    check_panels(len(parts), "Filter to fewer features, outputs or cohorts.")
    if table is not None and (missing := set(means["feature"]) - set(table.columns)):
        raise WhyframeError(f"data= lacks {listing(sorted(missing))}. Pass the profiled rows.")
    wording = "change in the {}" if profile.centred else wording
    panels = []
    means = in_bulk(means, means)
    is_ice, curves = curves is profile.curves, None if curves is None else in_bulk(curves, means)
    for part in parts:
        first = part.row(0, named=True)
        # Panels of one output share their scale, so that a flat curve looks flat.
        alike = (pl.col("output") == first["output"]) & (pl.col("scale") == first["scale"])
        peers = [frame.filter(alike) for frame in (means, curves) if frame is not None]
        lone = [frame.filter(pl.col("other").is_null()) for frame in peers]
        look = Look(
            wording.format(quantity(first["scale"], first["output"])),
            profile.by if first["apart"] is None else None,
            cohorts,
            joined_levels=curves is not None,
        )
        if first["other"] is not None:
            terms = (pl.col("feature") == first["feature"]) & (pl.col("other") == first["other"])
            chart = draw_surface(part, look, _heights(peers[0].filter(terms)))
        else:
            in_panel = pl.col("feature") == first["feature"]
            if first["apart"] is not None and is_ice:
                in_panel &= pl.col("cohort") == first["apart"]
            chart = draw_curve(
                part,
                look,
                _heights(pl.concat(frame["y", "bulk"] for frame in lone)),
                None if curves is None else lone[1].filter(in_panel),
                None if table is None else nameless(table[first["feature"]]),
            )
        concealable(chart, partial(withheld_note, (first["feature"], first["other"])))
        if profile.by is not None and first["apart"] is not None:
            chart.title = heading(f"{profile.by} = {first['apart']}")
        panels.append(chart)
    return arrange(panels, columns=2 if len(panels) in (2, 4) else 3)
