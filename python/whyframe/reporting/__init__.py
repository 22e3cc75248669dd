"""One self-contained page that explains a model to a colleague or a validator."""

import os
from pathlib import Path
from typing import Any

from whyframe.arguments import as_list
from whyframe.errors import WhyframeError, import_extra
from whyframe.files import replacing
from whyframe.views.long_frame import By, Why

_MOST_BYTES = 5_000_000
#: Shares of the usual numbers of dots, plots and rows, tried until the page is small enough.
_DETAILS = (1.0, 0.4, 0.1)


def report(
    why: Why,
    path: str | os.PathLike[str],
    *,
    title: str = "What drives the predictions",
    by: By = (),
    rows: object = None,
    weight: str | None = None,
    explainer: Any = None,
    extras: Any = (),
    ids: bool = False,
) -> Path:
    """Write one HTML page of charts and tables, which a reader can explore with no network.

    The page stays under 5 MB. It holds the feature values of up to 3,000 rows, so share it as you
    would share them. Unless you ask, it holds no ids, nor the values of a feature that may be an id
    or that contributes to no row. It needs the `plot` extra.

    Args:
        why: A long frame. A LazyFrame is collected once.
        path: The file to write. It is replaced whole, or not at all.
        title: The page's heading.
        by: Kept columns that split the rows into cohorts, between which a reader can switch.
        rows: Up to 100 values of the `row` column to show singly, under their ids.
        weight: A kept column that weighs rows.
        explainer: The Explainer that made `why`, so that the page states the model and background.
        extras: Other results, charts or texts to add. A mapping gives each a heading.
        ids: Whether to name every row in the page by its id, and to show every feature's values.

    Returns:
        The page's absolute path.

    Examples:
        >>> few = why.filter(pl.col("row").is_in(["L7", "L8", "L9"]))
        >>> wf.report(few, "report.html", rows="L7", explainer=explainer).name
        'report.html'
    """
    import_extra("vl_convert", "plot")
    from altair.utils.schemapi import debug_mode

    from whyframe.explainer import Explainer
    from whyframe.reporting.content import gather, study
    from whyframe.reporting.examples import Naming
    from whyframe.reporting.extras import read_extras
    from whyframe.reporting.facts import state
    from whyframe.reporting.page import render

    if not isinstance(path, str | os.PathLike):
        raise WhyframeError(f"path= must name a file, such as 'report.html', not {path!r}.")
    if not isinstance(ids, bool):
        raise WhyframeError(f"ids= must be True or False, not {ids!r}. Name rows with rows=.")
    if not isinstance(explainer, Explainer | None):
        raise WhyframeError(
            f"explainer= must be the Explainer that made the frame, not {type(explainer).__name__}."
        )
    naming = Naming([] if rows is None else as_list(rows), ids)
    # Checking each of hundreds of charts against Altair's schema would take most of the time.
    with replacing(path) as draft, debug_mode(False):
        studied = study(why, by, weight, ids, None if explainer is None else explainer._subject)
        facts, added = state(studied, explainer), read_extras(extras, naming, studied)
        for detail in _DETAILS:
            page = render(title, facts, gather(studied, naming, detail), added).encode()
            if len(page) < _MOST_BYTES:
                break
        else:
            raise WhyframeError(
                f"The page would take {len(page) / 1e6:.1f} MB, and the most is 5. Pass fewer or "
                "smaller extras=, or shorten the longest names and levels."
            )
        draft.write_bytes(page)
    return Path(path).expanduser().resolve()
