"""What a model must do to put users and items in one space. Nothing outside an encoder's own files reads its weights.

A vector has `EMBEDDING_WIDTH` entries. All but the last are of unit length together. The last is 1 for a user and a
small popularity term for an item, 0 if it had no events, so that one inner product gives the retrieval score.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, Self

import numpy as np

from recascade_candidates.encoders.content import Content


class Sequences(NamedTuple):
    """Each user's distinct items, as rows of the content, in order of first event."""

    items: np.ndarray
    times: np.ndarray
    bounds: np.ndarray
    groups: np.ndarray


class Encoder(Protocol):
    def encode_user(
        self, items: np.ndarray, rows: np.ndarray, history: np.ndarray, groups: np.ndarray, out: np.ndarray
    ) -> None:
        """Write the vector of a user whose history, newest first, has these `rows` of `items`; -1 is unknown."""

    def place_items(self, content: Content, rows: np.ndarray) -> np.ndarray:
        """The vectors of items that had no events, from their content. Zero for one whose content says nothing."""

    def arrays(self) -> dict[str, np.ndarray]: ...

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self: ...


class EncoderTrainer(Protocol):
    def fit(
        self, sequences: Sequences, wanted: np.ndarray, epochs: float, advance: Callable[[float], None]
    ) -> tuple[Encoder, np.ndarray]:
        """Go on learning, to predict the steps in the mask `wanted`. Returns the encoder and every item's vector.

        The same calls give the same result. `advance` gets the share of the work done.
        """
