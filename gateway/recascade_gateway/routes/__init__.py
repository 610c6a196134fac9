"""The routes that read: each decodes its request, runs the pipeline or reads the store, and encodes the answer."""
