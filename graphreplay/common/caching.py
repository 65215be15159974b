"""A `cached_property` that takes no lock."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property  # noqa: TID251
else:
    import functools
    from typing import Any

    class cached_property(functools.cached_property):  # noqa: N801, TID251
        """Python 3.11 computes under one lock for all instances, which a forked child may inherit
        held (python/cpython#87634). This can go with support for 3.11."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
