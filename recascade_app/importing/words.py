"""What shops and trackers call actions, orders that came to nothing, and visitors without a name."""

import re
from collections.abc import Mapping

from recascade_app.importing.columns import spelling

RETURNS = frozenset(("refund", "refunded", "return", "returned", "orderrefunded"))
"""Spellings of an action that takes a purchase back."""
NOBODY = ("guest", "anonymous", "undefined", "unknown", "none")
"""Taken for ids, these would make all such visitors one user."""

_ACTIONS = {
    "view": "viewed viewitem productview productviewed viewedproduct pageview detailpageview",
    "click": "clicked selectitem productclick productclicked",
    "like": "liked",
    "favorite": "favourite wishlist addtowishlist productaddedtowishlist",
    "share": "shared productshared",
    "cart": "addtocart addedtocart addtobasket productadded productaddedtocart",
    "purchase": "purchased buy bought order transaction ordercompleted orderedproduct",
}
_MEANT = {word: action for action, words in _ACTIONS.items() for word in (action, *words.split())}
_UNSOLD = re.compile(r"cancel+ed|refunded|returned|voided|failed|declined|rejected|expired|trash|draft|abandoned")


def action_code(name: str, codes: Mapping[str, int]) -> int | None:
    """An action that the config declares stands before another spelling of a built-in one."""
    return codes.get(name.strip().lower(), codes.get(_MEANT.get(spelling(name), "")))


def is_unsold(status: str) -> bool:
    """Whether an order with this status, in lower case, left the customer with nothing."""
    return bool(_UNSOLD.search(status)) and not re.search(r"\bpart|\bnot[ _-]", status)
