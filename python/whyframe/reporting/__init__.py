"""One self-contained page that explains a model to a colleague."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from whyframe.errors import WhyframeError, import_extra
from whyframe.views.lines import Why


def report(
    why: Why, path: str | os.PathLike[str], *, title: str = "What drives the predictions"
) -> Path:
    """Write an HTML page with the importance, beeswarm, dependence plots and three waterfalls.

    The page needs no network, and its size does not grow with the number of rows. It holds the
    values of the rows that it draws, so share it as you would share them.

    Args:
        why: A long frame. A LazyFrame is collected once.
        path: The file to write. It is replaced whole, or not at all.
        title: The page's heading.

    Returns:
        The page's absolute path.
    """
    import_extra("vl_convert", "plot")
    from whyframe.reporting.content import gather
    from whyframe.reporting.page import render

    if not isinstance(path, str | os.PathLike):
        raise WhyframeError(f"path= must name a file, such as 'report.html', not {path!r}.")
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise WhyframeError(f"Can't write {str(path)!r}. Name a file in a folder that exists.")
    page = render(gather(why), title)
    try:
        with TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "report.html")
            draft.write_text(page, encoding="utf-8")
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise WhyframeError(
            f"Can't write {str(path)!r}: {error.strerror}. Choose another path."
        ) from error
    return target
