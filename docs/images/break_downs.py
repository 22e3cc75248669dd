"""The pictures of break-downs.md, drawn by its own code: `python -m docs.images.break_downs`."""

import re
from pathlib import Path
from typing import Any

from docs.images.draw import save


def main() -> None:
    page = (Path(__file__).parents[1] / "break-downs.md").read_text("utf-8")
    made: dict[str, Any] = {}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), made)
    save("break-down-steps", made["steps"])
    save("break-down-orders", made["spreads"])


if __name__ == "__main__":
    main()
