"""The routes that write events, items and users."""
