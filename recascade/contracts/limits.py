"""The stated limits on input. Anything past one is refused before work is done on it."""

MESSAGE_BYTES = 32 * 1024 * 1024
LIST_REQUEST_BYTES = 2 * 1024 * 1024
"""Any request but a batch of events, items or users."""
PAGE_REQUEST_BYTES = 64 * 1024
"""Any request with a page key. Browsers allow the same for what a page sends as it unloads."""
BATCH_LENGTH = 10_000
"""Events, items or users in one write; items in one prediction."""
ID_BYTES = 512
LIST_LENGTH = 1_000
"""A list's `limit`; the items to rank; seeds; `recent_item_ids`."""
EXCLUSIONS = 100_000
PAGED_ITEMS = 5_000
"""Items that a chain of page tokens can carry."""
FILTERS = 32
"""Each of `filters`, `boosts` and `max_per`."""
FILTER_VALUES = 10_000
ATTRIBUTES = 500
"""Attributes of one item, user or context."""
ATTRIBUTE_VALUES = 1_000
"""Entries of one list of values, categories or tags."""
TEXT_BYTES = 1024 * 1024
"""One title, description or attribute value."""
EMBEDDING_WIDTH = 8_192
NESTING = 16
"""Levels of JSON."""
FUTURE_MS = 24 * 3600 * 1000
"""How far ahead an event's time may be."""
