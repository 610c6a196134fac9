"""The candidate service's part of a model, kept up with the items that arrive or change after training."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from recascade.catalogue.item import Item
from recascade.catalogue.mirror import Catalogue
from recascade.kernels.key_table import SLOT, KeyTable, grown
from recascade.registry.array_file import ArrayFile, prefixed
from recascade_candidates.encoders.content import FEATURES, Content, describe
from recascade_candidates.encoders.content import WIDTH as CONTENT_WIDTH
from recascade_candidates.encoders.index import VectorIndex
from recascade_candidates.encoders.sentences import encoder_named
from recascade_candidates.encoders.towers import ORDERED, WIDTH, ItemTower, UserTower


class Vectors(NamedTuple):
    """What kernels read, by the space's own rows."""

    slots: np.ndarray
    keys: np.ndarray
    tokens: np.ndarray
    content: np.ndarray
    embedded: np.ndarray
    towers: np.ndarray


class Described(NamedTuple):
    """A catalogue's content at one version."""

    keys: np.ndarray
    content: Content
    frequencies: np.ndarray
    catalogue_version: int
    text_model: str


class Towers(NamedTuple):
    vectors: np.ndarray
    item: ItemTower
    user: UserTower


def describe_catalogue(catalogue: Catalogue, text_model: str) -> Described:
    count, frequencies = len(catalogue.ids), np.zeros(FEATURES, np.int32)
    items = map(catalogue.item, range(count))
    content = describe(items, frequencies, 0, np.ones(count, bool), encoder_named(text_model))
    return Described(catalogue.table.keys[:count].copy(), content, frequencies, catalogue.version, text_model)


def _no_towers(items: int) -> Towers:
    nothing = np.zeros((0, WIDTH), np.float32)
    user = UserTower(nothing, ORDERED, np.zeros(8, SLOT), nothing)
    return Towers(np.zeros((items, WIDTH), np.float32), ItemTower(np.zeros(0, np.int32), nothing, nothing), user)


def content_index_of(content: Content, exact_up_to: int) -> VectorIndex:
    return VectorIndex.build(content.vectors, np.flatnonzero(content.vectors.any(axis=1)), exact_up_to)


class EmbeddingStore:
    """One thread uses it."""

    def __init__(
        self, version: str, described: Described, towers: Towers, content_index: VectorIndex, tower_index: VectorIndex
    ) -> None:
        self.version, self._described, self._towers = version, described, towers
        self.catalogue_version, self.user_tower = described.catalogue_version, towers.user
        self.content_index, self.tower_index = content_index, tower_index
        self.trained = len(towers.user.mixer) > 0
        self.slow_decay = float(towers.user.decays[0])
        """What each step back in a history keeps, which training chose by how much order matters."""
        self._table, self._followed = KeyTable(described.keys), False
        self.vectors = Vectors(self._table.slots, self._table.keys, *described.content, towers.vectors)

    @classmethod
    def build(
        cls, version: str, described: Described, towers: Towers | None, content_index: VectorIndex, exact_up_to: int
    ) -> Self:
        towers = towers or _no_towers(len(described.keys))
        tower_index = VectorIndex.build(towers.vectors, np.flatnonzero(towers.vectors.any(axis=1)), exact_up_to)
        return cls(version, described, towers, content_index, tower_index)

    @classmethod
    def untrained(cls, catalogue: Catalogue, text_model: str, exact_up_to: int) -> Self:
        described = describe_catalogue(catalogue, text_model)
        return cls.build("", described, None, content_index_of(described.content, exact_up_to), exact_up_to)

    def bundle(self) -> ArrayFile:
        """This part of a model, as it was built."""
        keys, content, frequencies, catalogue_version, text_model = self._described
        arrays = {"keys": keys, "frequencies": frequencies, "towers": self._towers.vectors}
        for name, part in (("content", content), ("item_tower", self._towers.item), ("user_tower", self._towers.user)):
            arrays |= prefixed(name, part._asdict())
        arrays |= prefixed("content_index", self.content_index.arrays())
        arrays |= prefixed("tower_index", self.tower_index.arrays())
        return ArrayFile({"catalogue_version": catalogue_version, "text_model": text_model}, arrays)

    @classmethod
    def load(cls, version: str, model: ArrayFile, exact_up_to: int) -> Self:
        facts, arrays = model
        content = Content(**model.part("content"))
        described = Described(
            arrays["keys"], content, arrays["frequencies"], facts["catalogue_version"], facts["text_model"]
        )
        towers = Towers(arrays["towers"], ItemTower(**model.part("item_tower")), UserTower(**model.part("user_tower")))
        encoder_named(described.text_model)
        indexes = [VectorIndex.from_arrays(model.part(name)) for name in ("content_index", "tower_index")]
        if any(not index.exact and index.size <= exact_up_to for index in indexes):
            return cls.build(version, described, towers, content_index_of(content, exact_up_to), exact_up_to)
        return cls(version, described, towers, *indexes)

    def warm(self) -> None:
        """Compile what placing a new item needs."""
        self._towers.item.place(self._described.content, np.zeros(0, np.int32))

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """-1 for an item that it lacks."""
        return self._table.find(keys)

    def following(self, catalogue: Catalogue, items_at_once: int) -> Iterator[None]:
        """Take in the catalogue's new and edited items, a slice at a time. The catalogue may change in between."""
        version, keys = catalogue.version, catalogue.table.keys[: len(catalogue.ids)]
        changed = keys[catalogue.changed_since(self.catalogue_version)]
        if version < self.catalogue_version or not self._followed:
            # A restored store numbers its versions afresh, so they may not show what the model lacks.
            changed = np.union1d(changed, keys[self._table.find(keys) < 0])
        for start in range(0, len(changed), items_at_once):
            part = changed[start : start + items_at_once]
            rows = catalogue.table.find(part)
            self._take(part[rows >= 0], [catalogue.item(row) for row in rows[rows >= 0].tolist()])
            yield
        self.catalogue_version, self._followed = version, True

    def _take(self, keys: np.ndarray, items: list[Item]) -> None:
        known, described = len(self._table), self._described
        rows = self._table.add(keys)
        arrays = (grown(array, len(self._table)) for array in self.vectors[2:])
        self.vectors = vectors = Vectors(self._table.slots, self._table.keys, *arrays)
        was_blank = ~vectors.content[rows].any(axis=1)
        content = describe(items, described.frequencies, known, was_blank, encoder_named(described.text_model))
        # An edit of the stock or the price hardly moves a vector, and then the indexes are left alone.
        shift = np.abs(content.vectors.astype(np.int32) - vectors.content[rows]).sum(axis=1)
        moved = np.flatnonzero(shift > 4 * CONTENT_WIDTH).astype(np.int32)
        for array, fresh in zip(vectors[2:5], content, strict=True):
            array[rows[moved]] = fresh[moved]
        self.content_index.add(vectors.content, rows[moved[content.vectors[moved].any(axis=1)]])
        if self.trained:
            moved = moved[vectors.towers[rows[moved], -1] == 0]
            vectors.towers[rows[moved]] = placed = self._towers.item.place(content, moved)
            self.tower_index.add(vectors.towers, rows[moved[placed.any(axis=1)]])
