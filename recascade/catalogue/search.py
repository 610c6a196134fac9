"""Orders the catalogue for paging: by key, or by how well titles and ids match a search.

Either order is the same on every replica and under any edits, so a page token is just a place in it.
"""

import asyncio
import re
import string
import unicodedata
from itertools import islice

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.ids import item_key

_SLICE = 1000
"""Items read between two turns of the event loop."""
_LONGEST = 0xFFFF
_VARIANT = "\n"
"""Ends a variant's text. No word holds it."""
_SPELLINGS = str.maketrans(
    dict.fromkeys(string.punctuation + "“”«»–—…、。", " ")
    | {"'": "", "’": "", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i"}
)
"""Letters whose accents Unicode does not separate, and what divides words."""
_ACCENTS = re.compile("[\u0300-\u036f]")


def words_of(text: str) -> list[str]:
    """In lower case, without accents or punctuation."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_SPELLINGS).split()


class ItemFinder:
    """Its copies of the keys and the titles are made on first use, and then follow the catalogue's changes."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._searching = catalogue, asyncio.Lock()
        self._table, self._sorted_keys = catalogue.table, np.zeros(0, np.int64)
        self._texts: dict[int, str] = {}
        """By key: the words of the title and then of the id, each between spaces."""
        self._version, self._epoch = 0, catalogue.epoch

    def keys_after(self, last: int, count: int) -> np.ndarray:
        """The next `count` keys of items in the catalogue, in rising order."""
        table = self._catalogue.table
        known = self._sorted_keys if table is self._table else self._sorted_keys[:0]
        if len(added := np.sort(table.keys[len(known) : len(table)])):
            known = np.insert(known, known.searchsorted(added), added)
        self._table, self._sorted_keys = table, known
        rest, span = known[known.searchsorted(last, "right") :], count
        while len(keys := rest[:span][self._are_held(rest[:span])]) < count and span < len(rest):
            span *= 4
        return keys[:count]

    def _are_held(self, keys: np.ndarray) -> np.ndarray:
        catalogue, rows = self._catalogue, self._catalogue.table.find(keys)
        held = rows >= 0
        held[held] = ~np.isin(catalogue.standings[rows[held]], catalogue.facts.absent_standings)
        return held

    async def search(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The ranks and keys of the items whose title and id hold all the words, in no order. A low rank is good.

        The item with that very id leads. Then come whole words, beginnings of words and other parts of words.
        Within each, variants follow other items, and shorter texts lead.
        """
        words, ranks = list(dict.fromkeys(words_of(text))), dict[int, int]()
        async with self._searching:
            await self._follow()
            entries = iter(self._texts.items())
            while words and (part := list(islice(entries, _SLICE))):
                for word in words:
                    part = [entry for entry in part if word in entry[1]]
                ranks.update((key, _rank(held, words)) for key, held in part)
                await asyncio.sleep(0)
        ranks[item_key(text)] = ranks[item_key(text.strip())] = 0
        keys = np.fromiter(ranks, np.int64)
        held = self._are_held(keys)
        return np.fromiter(ranks.values(), np.int64)[held], keys[held]

    async def _follow(self) -> None:
        catalogue = self._catalogue
        if self._epoch != catalogue.epoch or len(self._texts) > 2 * len(catalogue.ids):
            self._texts, self._version = {}, 0
        version, epoch = catalogue.version, catalogue.epoch
        changed = catalogue.table.keys[catalogue.changed_since(self._version)]
        for start in range(0, len(changed), _SLICE):
            keys = changed[start : start + _SLICE]
            for key, row in zip(keys.tolist(), catalogue.table.find(keys).tolist(), strict=True):
                if row >= 0:
                    item = catalogue.item(row)
                    words = " ".join(words_of(f"{item.title} {item.item_id}"))
                    self._texts[key] = f" {words} {_VARIANT if item.parent_id else ''}"
            await asyncio.sleep(0)
        self._version, self._epoch = version, epoch


def _rank(held: str, words: list[str]) -> int:
    """Lower is better, and 0 is kept for the exact id."""
    fit = max(1 if f" {word} " in held else 2 if f" {word}" in held else 3 for word in words)
    return (2 * fit + held.endswith(_VARIANT)) << 16 | min(len(held), _LONGEST)
