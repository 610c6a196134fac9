"""What an event is worth: action weights and the rating scale."""

import re
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from recascade.contracts.ids import short_hash
from recascade.contracts.settings import Section

_LOOKING = ("view", "click", "browse", "watch", "play", "read", "listen")
BUILT_IN = {
    **dict.fromkeys(_LOOKING, 1.0),
    **dict.fromkeys(("like", "favorite", "comment", "share"), 3.0),
    "cart": 4.0,
    "purchase": 5.0,
}
VIEW, CLICK, CART, PURCHASE = map(short_hash, ("view", "click", "cart", "purchase"))
DISLIKE, IMPRESSED = map(short_hash, ("dislike", "impression"))
RATING = short_hash("rating")
"""The action of a rating that came with none."""

BROWSING = tuple(map(short_hash, (*_LOOKING, "cart")))
"""What a page may write besides impressions, and all that a merged session keeps of its own."""

_UNWEIGHTED = ("dislike", "impression", "rating")
_OTHER_SPELLINGS = {
    "view": "viewed viewitem productview productviewed viewedproduct pageview detailpageview detailview pv "
    "articleviewed contentviewed",
    "click": "clicked selectitem productclick productclicked selectcontent",
    "watch": "watched",
    "play": "played",
    "listen": "listened",
    "like": "liked thumbsup upvote",
    "dislike": "disliked thumbsdown downvote",
    "favorite": "favourite favorited favourited fav star starred wishlist addtowishlist productaddedtowishlist",
    "share": "shared productshared",
    "cart": "addtocart addedtocart addtobasket productadded addedproduct productaddedtocart addcart "
    "wishlistproductaddedtocart",
    "purchase": "purchased buy bought order transaction ordercompleted completedorder orderedproduct ecommercepurchase",
    "impression": "impressions impressed productimpression viewitemlist productlistviewed productlistfiltered",
    "rating": "rate rated productrated",
}
"""What shops and trackers call the built-in actions, in letters and digits only."""
_MEANT = {word: action for action, words in _OTHER_SPELLINGS.items() for word in (action, *words.split())}

DEFAULT_SCALE = (1.0, 5.0)
LARGEST_RATING = 1000.0
"""Bounds a rating either way while the store has no scale."""

ACTION_WEIGHT = np.dtype([("action", "<u4"), ("weight", "<f4")])


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


class EventsConfig(Section):
    actions: dict[str, Annotated[float, Field(ge=0.05, le=100)]] = Field(default_factory=dict)
    """Your own actions and their weights, or new weights for the built-in ones. A view is 1 and a purchase 5."""
    rating_scale: tuple[float, float] | None = None
    """The lowest and highest rating. Unset, `import` and `train` infer it."""
    session_idle_days: float = Field(default=30, gt=0)
    """An anonymous session is deleted this long after its last write. Imported sessions are kept."""
    sessions_per_address: int = Field(default=3, ge=0)
    """How many page sessions from one address count for any one item in a day. Of any more, very few do."""
    retention_days: float | None = Field(default=None, gt=0)
    """Events older than this are deleted before each training. Unset, named users' events are kept for ever."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if reserved := {*_UNWEIGHTED, ""} & self.weights.keys():
            raise ValueError(f"the action {reserved.pop()!r} cannot be given a weight")
        if self.rating_scale and self.rating_scale[0] >= self.rating_scale[1]:
            raise ValueError("rating_scale must be [lowest, highest]")
        return self

    @cached_property
    def weights(self) -> dict[str, float]:
        return BUILT_IN | {name.lower(): weight for name, weight in self.actions.items()}

    @cached_property
    def codes(self) -> dict[str, int]:
        """The stored code of each action that may be named, in lower case."""
        return {name: short_hash(name) for name in (*self.weights, *_UNWEIGHTED)}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {_letters(name): name for name in self.weights if _letters(name)} | _MEANT

    def code_of(self, action: str) -> int | None:
        """The code of an action in any spelling, or its plural. A name that the config declares comes first."""
        name = action.strip().lower()
        for form in (name, name.removesuffix("s")):
            if code := self.codes.get(form) or self.codes.get(self._spellings.get(_letters(form), "")):
                return code
        return None

    @cached_property
    def event_weights(self) -> np.ndarray:
        """The weights as kernels read them."""
        return np.array([(short_hash(name), weight) for name, weight in self.weights.items()], ACTION_WEIGHT)


def infer_scale(lowest: float, highest: float) -> tuple[float, float]:
    """The usual scale that holds these ratings: 1 to 5 even if nobody gave a 1, and likewise to 10, 20, 100 or 1000.

    Ratings within 0 to 1 get that scale. A scale with negative ratings reaches as far below 0 as above.
    """
    reach = max(-lowest, highest)
    top = next((float(top) for top in (1, 5, 10, 20, 100, LARGEST_RATING) if reach <= top), reach)
    return -top if lowest < 0 else 0.0 if top == 1 else min(lowest, 1.0), top


def rating_bounds(scale: tuple[float, float] | None) -> tuple[float, float]:
    """The ratings that are accepted. An inferred scale may start above its true foot, so 0 always is."""
    return (min(scale[0], 0.0), scale[1]) if scale else (-LARGEST_RATING, LARGEST_RATING)
