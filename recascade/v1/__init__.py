"""Code generated from protos/recascade/v1 by `make protos`."""
