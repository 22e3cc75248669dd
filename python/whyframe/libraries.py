"""Which library an object comes from, told without importing any."""


def home_of(kind: type) -> str:
    """The top-level package that defines a class."""
    return kind.__module__.partition(".")[0]


def is_from(source: object, library: str) -> bool:
    """Whether an object's class, or one that it inherits from, is the library's."""
    return library in map(home_of, type(source).__mro__)
