"""Long names, cut down to their ends and to the parts that tell them apart."""

from collections.abc import Iterable

#: Letters.
LONGEST = 56
_END, _WINDOW = 14, 16
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def shortened(texts: Iterable[str], longest: int = LONGEST) -> dict[str, str]:
    """A shorter form of each text that needs one. Different texts stay different."""
    distinct = sorted(set(texts))
    taken, short = set(distinct), {}
    for text in distinct:
        if len(text) > longest:
            forks = {_fork(text, other) for other in distinct if other != text}
            form = first = _cut(text, sorted(forks)[-2:], longest)
            if len(form) >= len(text):
                continue
            copy = 1
            while form in taken:
                copy += 1
                form = f"{first} ({copy})"
            taken.add(form)
            short[text] = form
    return short


def _fork(text: str, other: str) -> int:
    """Where two texts first differ."""
    pairs = enumerate(zip(text, other, strict=False))
    return next((at for at, (one, two) in pairs if one != two), min(len(text), len(other)))


def _cut(text: str, forks: list[int], longest: int) -> str:
    """Keep both ends, the words at each fork, and then as much of the start as fits."""
    end, window = min(_END, longest // 3), min(_WINDOW, longest // 3)
    kept = {*range(end), *range(len(text) - end, len(text))}
    for fork in forks:
        word = max(text.rfind(" ", 0, fork), text.rfind("_", 0, fork)) + 1
        start = word if fork - word < window // 2 else fork - window // 2
        kept.update(range(start, min(start + window, len(text))))
    for at in range(len(text)):
        if len(kept) >= longest - 2:
            break
        kept.add(at)
    return "".join(
        (_ELLIPSIS if at and at - 1 not in kept else "") + text[at] for at in sorted(kept)
    )
