"""The `recascade` command, which wires the services into processes."""
