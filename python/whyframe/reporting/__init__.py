"""One self-contained page that explains a model to a colleague."""

import os
from pathlib import Path

from whyframe.errors import WhyframeError, import_extra
from whyframe.files import replacing
from whyframe.views.long_frame import Why


def report(
    why: Why,
    path: str | os.PathLike[str],
    *,
    title: str = "What drives the predictions",
    weight: str | None = None,
) -> Path:
    """Write an HTML page with the importance, beeswarm, dependence plots and three waterfalls.

    The page needs no network, and its size does not grow with the number of rows. It holds the
    values of the rows that it draws, so share it as you would share them.

    Args:
        why: A long frame. A LazyFrame is collected once.
        path: The file to write. It is replaced whole, or not at all.
        title: The page's heading.
        weight: A kept column that weighs rows.

    Returns:
        The page's absolute path.
    """
    import_extra("vl_convert", "plot")
    from whyframe.reporting.content import gather
    from whyframe.reporting.page import render

    if not isinstance(path, str | os.PathLike):
        raise WhyframeError(f"path= must name a file, such as 'report.html', not {path!r}.")
    with replacing(path) as draft:
        draft.write_text(render(gather(why, weight), title), encoding="utf-8")
    return Path(path).expanduser().resolve()
