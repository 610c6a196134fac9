"""The `recascade` command."""
