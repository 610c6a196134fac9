"""The catalogue: items, their attributes, and which of them a list may show."""
