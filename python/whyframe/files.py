"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory

from whyframe.errors import WhyframeError

_draft_folders: set[str] = set()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path` only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise WhyframeError(f"Can't write {str(path)!r}. Name a file in a folder that exists.")
    try:
        # In a private folder, which patterns such as *.parquet skip and other users cannot read.
        with TemporaryDirectory(prefix=".whyframe-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            _draft_folders.add(folder)
            try:
                yield draft
                with draft.open("rb+") as written:
                    os.fsync(written.fileno())
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                draft.replace(target)
            finally:
                _draft_folders.discard(folder)
    except OSError as error:
        raise WhyframeError(
            f"Can't write {str(path)!r}: {error.strerror or error}. Free some space, or choose "
            "another path."
        ) from error


def discard_drafts() -> None:
    """Tidy up for a process that is about to end in the middle of writing."""
    for folder in list(_draft_folders):
        rmtree(folder, ignore_errors=True)
