"""The candidate service's settings."""

from typing import NamedTuple

from pydantic import Field

from recascade.contracts.settings import Section
from recascade.interactions.rules import Rules

MOST_CELLS = 8192
"""The most cells that one request reads."""


class NeighboursConfig(Section):
    alpha: float = Field(default=0.5, ge=0, le=1)
    """0.5 is cosine. 1 is P(q|p), which favours bestsellers; go below 0.5 to hold them back."""
    row_cap: int = Field(default=768, ge=8)
    """The most neighbours kept for one item."""
    memory_mb: float = Field(default=640, gt=0)
    """One budget for all rows, global and group. When it is spent, the cap is lowered."""
    pruning_delta: float = Field(default=0.05, ge=0, lt=1)
    """The chance that Hoeffding pruning may take of dropping a pair that belongs in a top list. 0 turns it off."""
    pruning_top: int = Field(default=100, ge=1)
    """The length of the top list that pruning protects."""


class ContentConfig(Section):
    text_model: str = ""
    """A sentence model for item text, by hub name (Xenova/all-MiniLM-L6-v2) or folder. Needs the `text` extra."""


class Quotas(Section):
    neighbours: float = Field(ge=0, le=1)
    """The share of the candidates that comes from this source. Hot lists take what the three leave."""
    towers: float = Field(ge=0, le=1)
    """Likewise. Before the first training, content has this share too."""
    content: float = Field(ge=0, le=1)
    """Likewise."""


class RetrievalConfig(Section):
    candidates: int = Field(default=128, ge=10, le=4000)
    """Candidates for a list of ten. A longer list gets up to twice as many, or three times its length."""
    sparse: Quotas = Quotas(neighbours=0.42, towers=0.16, content=0.08)
    dense: Quotas = Quotas(neighbours=0.53, towers=0.17, content=0.05)
    neighbour_cells: int = Field(default=3000, ge=100, le=MOST_CELLS)
    """How many neighbours a list of ten reads, over all the items of the history. Longer ones read up to twice that."""
    exact_up_to: int = Field(default=2000, ge=0)
    """Vector search is exact up to this many items, where it is also the faster, and approximate beyond."""


class TowersConfig(Section):
    epochs: int = Field(default=10, ge=1)
    """Passes over the events."""
    most_samples: int = Field(default=8_000_000, ge=1000)
    """A cap on the examples of one training, which bounds its time on a large log."""
    sharpness: float = Field(default=8, gt=0, le=50)
    """The softmax's scale on cosines."""
    learning_rate: float = Field(default=0.15, gt=0)
    """Adagrad's step for the items' vectors."""
    negatives: int = Field(default=1024, ge=1)
    """The most sampled items that a batch is compared with. It gets one for each 32 items, and at least 256."""
    dropout: float = Field(default=0.3, ge=0, lt=1)
    """The share of history items, and of entries of a user's vector, hidden in each example."""


class CandidateConfig(NamedTuple):
    rules: Rules
    neighbours: NeighboursConfig
    retrieval: RetrievalConfig
    content: ContentConfig
