"""What a handler may know about its caller. The transports set these for each request.

A task copies them from whoever creates it, so work that several requests share must not read them.
"""

import math
import re
import time
from contextvars import ContextVar

from recascade.contracts.errors import PermissionDenied

from_page: ContextVar[bool] = ContextVar("from_page", default=False)
"""Whether the caller holds a page key. That key is public, so the caller may be anybody."""
address: ContextVar[str] = ContextVar("address", default="")
"""Set only for a page: its IPv4 address or its IPv6 /64 network, as seen through the trusted proxies."""
deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
"""When the answer stops being of use, by `time.monotonic`. A handler may bring it forward."""

_random_id = re.compile(r"(?:[0-9a-fA-F]-?){32,}").fullmatch


def will_wait(seconds: float) -> None:
    """Set the deadline from the caller's timeout, keeping a fifth of it for a fallback and the way back."""
    deadline.set(time.monotonic() + 0.8 * seconds)


def seconds_left() -> float:
    return deadline.get() - time.monotonic()


def check_page_visitor(user_id: str, session_id: str) -> None:
    """Refuse a visitor that a page may not name: any user, and any session whose id could be guessed."""
    if user_id:
        raise PermissionDenied("a page key may not name a user; do that from your back end, with a secret key")
    if session_id and not _random_id(session_id):
        raise PermissionDenied("a page key needs a random session_id of 32 or more hexadecimal digits, such as a UUID")
