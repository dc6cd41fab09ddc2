"""Reads every page of a list from Azure, up to a limit on pages and items."""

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
    """Rejects a reply that is not a page of a list.

    The SDKs treat some malformed replies as an empty list, which would look as if the user had no such resources.
    """

    def on_response(
        self, request: PipelineRequest[HttpRequest], response: PipelineResponse[HttpRequest, HttpResponse]
    ) -> None:
        msgspec.json.decode(response.http_response.content, type=Page[msgspec.Raw])


def all_items(paged: ItemPaged[T]) -> list[T]:
    """Return the items of all pages. An empty page does not end the list, because it may link to another."""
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
    """Return all items of a list that no SDK covers. `read_page` takes a URL and returns the next link and items."""
    return all_items(ItemPaged(lambda link: link or first_url, read_page))
