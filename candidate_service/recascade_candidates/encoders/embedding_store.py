"""The candidate service's part of a model, kept up with the items that arrive or change after training."""

from typing import NamedTuple, Self

import numpy as np

from recascade.catalogue.item import StoredItem
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.features import EMBEDDING_WIDTH, SCHEMA_HASH, check_model_schema
from recascade.kernels.key_table import KeyTable, grown
from recascade.registry.array_file import ArrayFile, prefixed
from recascade.serving.background import Steps
from recascade_candidates.encoders.content import FEATURES, Content, describe
from recascade_candidates.encoders.content import WIDTH as CONTENT_WIDTH
from recascade_candidates.encoders.encoder import Encoder
from recascade_candidates.encoders.index import VectorIndex
from recascade_candidates.encoders.sentences import encoder_named
from recascade_candidates.encoders.towers import TwoTowers


class ItemEmbeddings(NamedTuple):
    """What kernels read, by the store's own rows."""

    slots: np.ndarray
    keys: np.ndarray
    tokens: np.ndarray
    content: np.ndarray
    embedded: np.ndarray
    encoded: np.ndarray
    """The encoder's vectors. All zero before the first training."""


class CatalogueContent(NamedTuple):
    """A catalogue's content at one version."""

    keys: np.ndarray
    content: Content
    frequencies: np.ndarray
    catalogue_version: int
    text_model: str


class Encoded(NamedTuple):
    """What training adds to the content."""

    encoder: Encoder
    vectors: np.ndarray
    ordered: bool
    """Whether the order of a user's events tells anything."""


def describe_catalogue(catalogue: Catalogue, text_model: str) -> CatalogueContent:
    count, frequencies = len(catalogue.ids), np.zeros(FEATURES, np.int32)
    items = map(catalogue.item, range(count))
    content = describe(items, frequencies, 0, np.ones(count, bool), encoder_named(text_model))
    return CatalogueContent(catalogue.table.keys[:count].copy(), content, frequencies, catalogue.version, text_model)


def index_of(vectors: np.ndarray, exact_up_to: int) -> VectorIndex:
    return VectorIndex.build(vectors, np.flatnonzero(vectors.any(axis=1)), exact_up_to)


def _no_vectors(items: int) -> np.ndarray:
    return np.zeros((items, EMBEDDING_WIDTH), np.float32)


class EmbeddingStore:
    """Every item's content and encoder vectors, and an index of each. One thread uses it."""

    def __init__(
        self,
        version: str,
        described: CatalogueContent,
        encoded: Encoded | None,
        content_index: VectorIndex,
        encoder_index: VectorIndex,
    ) -> None:
        self.version, self._described, self.catalogue_version = version, described, described.catalogue_version
        self.content_index, self.encoder_index = content_index, encoder_index
        self.encoder: Encoder | None = encoded.encoder if encoded else None
        self.ordered = not encoded or encoded.ordered
        vectors = encoded.vectors if encoded else _no_vectors(len(described.keys))
        self._table, self._followed = KeyTable(described.keys), False
        self.items = ItemEmbeddings(self._table.slots, self._table.keys, *described.content, vectors)

    @classmethod
    def build(
        cls,
        version: str,
        described: CatalogueContent,
        encoded: Encoded | None,
        content_index: VectorIndex,
        exact_up_to: int,
    ) -> Self:
        return cls(
            version,
            described,
            encoded,
            content_index,
            index_of(encoded.vectors if encoded else _no_vectors(0), exact_up_to),
        )

    @classmethod
    def untrained(cls, catalogue: Catalogue, text_model: str, exact_up_to: int) -> Self:
        described = describe_catalogue(catalogue, text_model)
        return cls.build("", described, None, index_of(described.content.vectors, exact_up_to), exact_up_to)

    def bundle(self) -> ArrayFile:
        """This part of a model, as it was built."""
        keys, content, frequencies, catalogue_version, text_model = self._described
        arrays = {"keys": keys, "frequencies": frequencies} | prefixed("content", content._asdict())
        if self.encoder:
            arrays |= {"encoded": self.items.encoded[: len(keys)]} | prefixed("encoder", self.encoder.arrays())
        arrays |= prefixed("content_index", self.content_index.arrays())
        arrays |= prefixed("encoder_index", self.encoder_index.arrays())
        return ArrayFile(
            {
                "catalogue_version": catalogue_version,
                "text_model": text_model,
                "ordered": self.ordered,
                "schema": SCHEMA_HASH,
            },
            arrays,
        )

    @classmethod
    def load(cls, version: str, model: ArrayFile, exact_up_to: int) -> Self:
        facts, arrays = model
        check_model_schema(facts)
        content, encoded = Content(**model.part("content")), None
        described = CatalogueContent(
            arrays["keys"], content, arrays["frequencies"], facts["catalogue_version"], facts["text_model"]
        )
        if "encoded" in arrays:
            encoded = Encoded(TwoTowers.from_arrays(model.part("encoder")), arrays["encoded"], facts["ordered"])
        encoder_named(described.text_model)
        indexes = [VectorIndex.from_arrays(model.part(name)) for name in ("content_index", "encoder_index")]
        if any(not index.exact and index.size <= exact_up_to for index in indexes):
            return cls.build(version, described, encoded, index_of(content.vectors, exact_up_to), exact_up_to)
        return cls(version, described, encoded, *indexes)

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """-1 for an item that it lacks."""
        return self._table.find(keys)

    def following(self, catalogue: Catalogue, items_at_once: int) -> Steps:
        """Take in the catalogue's new and edited items, a slice at a time. The catalogue may change in between."""
        version, keys = catalogue.version, catalogue.table.keys[: len(catalogue.ids)]
        changed = keys[catalogue.changed_since(self.catalogue_version)]
        if version < self.catalogue_version or not self._followed:
            # A restored store numbers its versions afresh, so they may not show what the model lacks.
            changed = np.union1d(changed, keys[self._table.find(keys) < 0])
        if (needed := len(self._table) + int((self._table.find(changed) < 0).sum())) > len(self.items.content):
            larger: list[np.ndarray] = []
            yield lambda: larger.extend(grown(array, needed) for array in self.items[2:])
            self.items = ItemEmbeddings(self._table.slots, self._table.keys, *larger)
        for start in range(0, len(changed), items_at_once):
            part = changed[start : start + items_at_once]
            rows = catalogue.table.find(part)
            self._take(part[rows >= 0], [catalogue.item(row) for row in rows[rows >= 0].tolist()])
            yield None
        self.catalogue_version, self._followed = version, True

    def _take(self, keys: np.ndarray, items: list[StoredItem]) -> None:
        known, described = len(self._table), self._described
        rows = self._table.add(keys)
        self.items = vectors = self.items._replace(slots=self._table.slots, keys=self._table.keys)
        was_blank = ~vectors.content[rows].any(axis=1)
        content = describe(items, described.frequencies, known, was_blank, encoder_named(described.text_model))
        # An edit of the stock or the price hardly moves a vector, and then the indexes are left alone.
        shift = np.abs(content.vectors.astype(np.int32) - vectors.content[rows]).sum(axis=1)
        moved = np.flatnonzero(shift > 4 * CONTENT_WIDTH).astype(np.int32)
        for array, fresh in zip(vectors[2:5], content, strict=True):
            array[rows[moved]] = fresh[moved]
        self.content_index.add(vectors.content, rows[moved[content.vectors[moved].any(axis=1)]])
        if self.encoder:
            moved = moved[vectors.encoded[rows[moved], -1] == 0]
            vectors.encoded[rows[moved]] = placed = self.encoder.place_items(content, moved)
            self.encoder_index.add(vectors.encoded, rows[moved[placed.any(axis=1)]])
