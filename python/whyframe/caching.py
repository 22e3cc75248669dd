"""`cached_property`, without the lock that Python 3.11 shares among all instances.

Polars calls us from its own threads, and a property may wait for those, so that lock can deadlock.
"""

import sys
from functools import cached_property as _standard
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(_standard):
        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
