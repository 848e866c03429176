"""A mapping that is cheap to copy and to compare with its copies, regardless of its size."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from itertools import zip_longest
from typing import Any

_PAGE_SIZE = 32
_EMPTY_PAGE: dict[Any, Any] = {}


class CopyOnWriteMap[Key, Item](MutableMapping[Key, Item]):
    """Entries are stored in pages, in order of first insertion. Values must not be None.

    Copies share a page until one of them writes to it.
    """

    __slots__ = ("_page_by_key", "_pages")

    def __init__(self) -> None:
        self._page_by_key: dict[Key, int] = {}
        """Shared by all copies."""
        self._pages: list[dict[Key, Item]] = [_EMPTY_PAGE]

    def copy(self) -> CopyOnWriteMap[Key, Item]:
        other: CopyOnWriteMap[Key, Item] = CopyOnWriteMap.__new__(CopyOnWriteMap)
        other._page_by_key, other._pages = self._page_by_key, self._pages[:]
        return other

    def get(self, key: Key, default: Item | None = None) -> Item | None:  # type: ignore[override]
        page, pages = self._page_by_key.get(key, 0), self._pages
        return pages[page].get(key, default) if page < len(pages) else default

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None

    def __getitem__(self, key: Key) -> Item:
        page = self._page_by_key[key]
        return (self._pages[page] if page < len(self._pages) else _EMPTY_PAGE)[key]

    def __setitem__(self, key: Key, item: Item) -> None:
        page, pages = self._page_by_key.setdefault(key, len(self._page_by_key) // _PAGE_SIZE), self._pages
        if page >= len(pages):
            pages += [_EMPTY_PAGE] * (page + 1 - len(pages))
        pages[page] = {**pages[page], key: item}

    def __delitem__(self, key: Key) -> None:
        if key not in self:
            raise KeyError(key)
        page = self._page_by_key[key]
        self._pages[page] = {other_key: item for other_key, item in self._pages[page].items() if other_key != key}

    def __iter__(self) -> Iterator[Key]:
        return (key for page in self._pages[:] for key in page)

    def __len__(self) -> int:
        return sum(map(len, self._pages))

    def list_items(self) -> list[tuple[Key, Item]]:
        return [pair for page in self._pages for pair in page.items()]

    def find_differences(self, other: CopyOnWriteMap[Key, Item]) -> list[tuple[Key, Item | None, Item | None]]:
        """Return the entries that are not identical in this map and its copy `other`. A missing value is None."""
        return [
            (key, own_page.get(key), other_page.get(key))
            for own_page, other_page in zip_longest(self._pages, other._pages, fillvalue=_EMPTY_PAGE)
            if own_page is not other_page
            for key in own_page | other_page
            if own_page.get(key) is not other_page.get(key)
        ]
