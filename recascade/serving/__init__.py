"""What every serving process needs: batching, background work, keys, logs, metrics and RPC."""
