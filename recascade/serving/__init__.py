"""What every serving process needs: batching, background work, keys, field errors, logs, metrics and RPC."""
