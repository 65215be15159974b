"""How each of the engine's objects is shown. The engine reaches these through `common/hooks.py`."""

from __future__ import annotations

from typing import Any

from graphreplay.api.explain import Explanation
from graphreplay.api.graph import Graph, is_closed
from graphreplay.cache.control import CacheInfo
from graphreplay.common.drawing import Drawing, html_of
from graphreplay.common.markup import folded
from graphreplay.display import answers, widget
from graphreplay.display.overviews import cache_page, graph_page
from graphreplay.display.page import Page
from graphreplay.display.picture import PICTURE, draw_network
from graphreplay.display.plans import draw_profile, draw_steps, profile_text
from graphreplay.display.styling import Options
from graphreplay.results.batch import Results
from graphreplay.results.result import Result
from graphreplay.results.subgraph import Subgraph
from graphreplay.runtime.profiling.profile import Profile


def html(shown: object) -> str | None:
    match shown:
        case Explanation():
            return html_of(draw(shown)) + folded("As text", shown, is_open=shown.has_source)
        case Profile():
            return html_of(draw(shown))
        case Result(plan=Explanation() | Profile() as plan):
            return f"{html(plan)}{html(plan.result) if isinstance(plan, Profile) else ''}"
    return page.html() if (page := _page(shown)) else None


def text(shown: object) -> str:
    if isinstance(shown, Result) and (plan := shown.plan):
        return f"{text(plan)}\n\n{text(plan.result)}" if isinstance(plan, Profile) else text(plan)
    if isinstance(shown, Profile):
        return profile_text(shown)
    return page.text() if (page := _page(shown)) else str(shown)


def draw(shown: object, **options: Any) -> Drawing:
    match shown:
        case Explanation():
            return draw_steps(shown.steps)
        case Profile():
            return draw_profile(shown)
    assert isinstance(shown, Result | Subgraph)
    return draw_network(answers.network_of(shown, Options(**options), PICTURE))


def explore(shown: object, **options: Any) -> Any:
    assert isinstance(shown, Result | Subgraph)
    widget.check_installed()
    return widget.widget_of(answers.network_of(shown, Options(**options), widget.WIDGET))


def _page(shown: object) -> Page | None:
    match shown:
        case Graph() if not is_closed(shown):
            return graph_page(shown)
        case Result():
            return answers.result_page(shown)
        case Results():
            return answers.batch_page(shown)
        case Subgraph():
            return answers.subgraph_page(shown)
        case CacheInfo():
            return cache_page(shown)
    return None
