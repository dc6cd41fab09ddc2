"""Following next links, within limits."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import msgspec
from azure.core.paging import ItemPaged
from azure.core.pipeline import PipelineRequest, PipelineResponse
from azure.core.pipeline.policies import SansIOHTTPPolicy
from azure.core.rest import HttpRequest, HttpResponse

from ptu_collectors.errors import CollectError

MAX_PAGES = 1_000
MAX_ITEMS = 100_000

T = TypeVar("T")


class Page(msgspec.Struct, Generic[T], rename="camel"):
    value: list[T]
    next_link: str | None = None


class RequirePage(SansIOHTTPPolicy[HttpRequest, HttpResponse]):
    """The SDKs read some replies that are no list at all as an empty one, which would look like owning nothing."""

    def on_response(
        self, request: PipelineRequest[HttpRequest], response: PipelineResponse[HttpRequest, HttpResponse]
    ) -> None:
        msgspec.json.decode(response.http_response.content, type=Page[msgspec.Raw])


def all_items(paged: ItemPaged[T]) -> list[T]:
    """Every item of every page. A page may be empty and still have a next one."""
    items: list[T] = []
    links: set[str] = set()
    pages: Any = paged.by_page()
    for page in pages:
        items.extend(page)
        if pages.continuation_token in links:
            raise CollectError("the list's pages go round in a circle; try again later")
        links.add(pages.continuation_token)
        if len(links) > MAX_PAGES or len(items) > MAX_ITEMS:
            raise CollectError(f"the list is over the limit of {MAX_PAGES:,} pages or {MAX_ITEMS:,} items")
    return items


def follow(first_url: str, read_page: Callable[[str], tuple[str | None, Iterable[T]]]) -> list[T]:
    """The same for a list that no SDK covers. `read_page` returns the next link and the items."""
    return all_items(ItemPaged(lambda link: link or first_url, read_page))
