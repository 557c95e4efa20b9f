"""An item's chain, as a list like any other."""

from relevo.access.callers import Caller
from relevo.base.paging import Page, PageRequest
from relevo.base.store import Store
from relevo.items.finding.listing import page_of_items
from relevo.items.finding.search import Search
from relevo.items.model import Item
from relevo.items.reading import queue_of_item


async def list_chain(store: Store, caller: Caller, item_id: int, page: PageRequest) -> Page[Item]:
    queue, key = await queue_of_item(store, caller, item_id, "items.view")
    return await page_of_items(store, Search([queue.id], [page.filter, f"key eq '{key}'"]), page, "oldest")
