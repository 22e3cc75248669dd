"""Progress of long calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

#: Called with the number of rows newly done, which may be fractional.
Advance = Callable[[float], None]


@contextmanager
def tracking(rows: int, progress: bool | None) -> Iterator[Advance | None]:
    """Show a bar for `rows` rows if `progress` asks for one."""
    if not progress:
        yield None
        return
    with tqdm(total=rows, unit=" rows", unit_scale=True) as bar:
        yield bar.update
