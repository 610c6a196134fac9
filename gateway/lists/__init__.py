"""The routes that read: who is asking, what they ask for, and the cascade that answers."""
