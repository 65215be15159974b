"""What the suites need of an engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from graphreplay.bench.social.queries import Params
from graphreplay.bench.suites.definitions import SuiteQuery

Ask = Callable[[Params], Any]
Rows = Sequence[Sequence[Any]]


class Engine(ABC):
    """An engine with the network loaded, in a process of its own."""

    version: str
    settings: Sequence[str] = ("defaults",)
    """The choices that may change its speed, the most promising first."""
    refusals: tuple[type[BaseException], ...] = ()
    """The errors with which it turns a query down. Any other is a crash."""
    forks: ClassVar[bool] = False
    """Whether to ask in a forked copy, which can be killed without losing the loaded data."""
    compile_seconds: ClassVar[float] = 0
    """How long a call may take beyond its limit, if the engine keeps that limit itself."""

    @abstractmethod
    def texts(self, query: SuiteQuery) -> Sequence[str]:
        """The forms of the query to try, the most promising first."""

    @abstractmethod
    def asker(self, text: str, settings: str, timeout: float) -> Ask:
        """The call to time, which fetches a whole answer in the form that suits the engine."""

    def rows(self, answer: Any, columns: Sequence[str]) -> Rows:
        """Such an answer as Python values. This is not timed."""
        return list(answer)
